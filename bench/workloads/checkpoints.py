"""Immediate checkpoints on an otherwise idle server."""

from collections.abc import Sequence
from functools import partial

from bench import fio, tables
from bench.cluster import DIRECT, Cluster, Settings
from bench.errors import verify, verify_about
from bench.harness import Bench, Trials, Workload, each
from bench.results import FIO, Sample, Target
from bench.system import MIB, PAGE, PROJECT, device_counts, run

CLONES = 8
SWEEP_DEPTHS = (4, 16, 32, 64, 128)
SWEEP_LIMITS = ("32kB", "128kB", "256kB", "512kB", "1MB")


def _one_table(bench: Bench, pairs: int, *, direct: bool, blocks: Sequence[int] | None = None) -> Trials:
    pages = bench.pages(1024)
    settings = {**tables.pool_for(pages), **(DIRECT if direct else {})}
    twins = bench.twins(settings, lambda cluster: tables.load(cluster.sql, "t", pages))

    def measure(cluster: Cluster) -> Sample:
        tables.dirty(cluster.sql, "t", blocks)
        sample = tables.checkpoint(cluster, pages if blocks is None else len(blocks))
        bench.verify_engine(cluster, "libaio" if direct else "vectored")
        return sample

    by_fio = fio.one_file(bench.folder, pages, direct=direct, blocks=blocks)
    sides = {**each(twins, measure), FIO: by_fio}

    def without_yielding() -> Sample:
        twins["ours"].sql.run("SET bulk_io.yield = off")
        sample = measure(twins["ours"])
        twins["ours"].sql.run("RESET bulk_io.yield")
        return sample

    return bench.alternate(pairs, sides if direct else {**sides, "yield off": without_yielding})


def dense(bench: Bench) -> None:
    trials = _one_table(bench, 9, direct=False)
    # Either of the first two will do.
    bench.report(trials, "time", ("checkpoint", "s"), Target("gain", "≥", 2))
    bench.report(trials, "time", ("checkpoint", "s"), Target("ratio", "≤", 1.2), (FIO, "ours"))
    bench.report(trials, "time", ("checkpoint", "s"), Target("ratio", "≤", 1.05), ("yield off", "ours"))
    bench.report(trials, "cpu", ("checkpointer CPU", "s"), Target("ratio", "≤", 0.6))


def overlap(bench: Bench) -> None:
    pages = bench.pages(1024)
    program, file = bench.folder / "overlap", bench.folder / "table"
    run(
        "cc",
        "-O2",
        "-Wall",
        "-Werror",
        "-D_GNU_SOURCE",
        "-pthread",
        "-o",
        program,
        PROJECT / "bench/overlap.c",
    )
    # Page by page, as a table grows, so that the kernel's cache has folios of that size.
    run("dd", "if=/dev/zero", f"of={file}", f"bs={PAGE}", f"count={pages}", "conv=fsync")

    def measure(stages: int) -> Sample:
        seconds = run(program, file, str(pages * PAGE // MIB), str(stages)).split()
        return dict(zip(("copy", "write", "start", "fsync", "time"), map(float, seconds), strict=True))

    alone = "one thread"
    others = {"control": 0, "a second starts writeback": 1, "a second writes too": 2}
    trials = bench.alternate(9, each({alone: 0, **others}, measure))
    for metric, title in (
        ("copy", "copying"),
        ("write", "writing"),
        ("start", "starting writeback"),
        ("fsync", "waiting for the disk in the fsync"),
    ):
        bench.report(trials, metric, (title, "s"), sides=("", alone))
    for side in others:
        bench.report(trials, "time", ("in all", "s"), sides=(alone, side))


def dense_direct(bench: Bench) -> None:
    trials = _one_table(bench, 3, direct=True)
    bench.report(trials, "time", ("checkpoint", "s"), Target("gain", "≥", 3.5))
    bench.report(trials, "cpu", ("checkpointer CPU", "s"))


def scattered_direct(bench: Bench) -> None:
    trials = _one_table(bench, 5, direct=True, blocks=tables.random_quarter(bench.pages(1024)))
    bench.report(trials, "time", ("checkpoint", "s"), Target("gain", "≥", 3))


def clones(bench: Bench) -> None:
    pages = bench.pages(128)
    names = [f"clone{index}" for index in range(CLONES)]

    def dirty_all(cluster: Cluster) -> None:
        for name in names:
            with cluster.connect(name) as session:
                tables.dirty(session, "t")

    def load(cluster: Cluster) -> None:
        cluster.sql.run("CREATE DATABASE original")
        with cluster.connect("original") as session:
            session.run("CREATE EXTENSION pg_prewarm")
            tables.load(session, "t", pages)
        for name in names:
            cluster.sql.run(f"CREATE DATABASE {name} TEMPLATE original STRATEGY file_copy")
            with cluster.connect(name) as session:
                tables.prewarm(session, "t")
        dirty_all(cluster)

    def measure(cluster: Cluster) -> Sample:
        dirty_all(cluster)
        before = device_counts(cluster.data)
        sample = tables.checkpoint(cluster, CLONES * pages)
        requests = device_counts(cluster.data).since(before).writes
        bench.verify_engine(cluster, "vectored")
        return {"requests": requests, **sample}

    twins = bench.twins(tables.pool_for((CLONES + 1) * pages), load)
    trials = bench.alternate(3, each(twins, measure))
    bench.report(trials, "requests", ("device write requests", ""), Target("gain", "≥", 6))
    bench.report(trials, "time", ("checkpoint", "s"))


def many_files(bench: Bench) -> None:
    files = bench.pick(3000, 300)

    def load(cluster: Cluster) -> None:
        cluster.sql.run("CREATE TABLE t (id int) PARTITION BY LIST (id)")
        partitions = (f"CREATE TABLE t{n} PARTITION OF t FOR VALUES IN ({n})" for n in range(files))
        cluster.sql.run(";".join(partitions))
        cluster.sql.run(f"INSERT INTO t SELECT generate_series(0, {files - 1})")
        tables.dirty(cluster.sql, "t")

    def measure(cluster: Cluster) -> Sample:
        tables.dirty(cluster.sql, "t")
        sample = tables.checkpoint(cluster, files)
        verify_about("files synced", sample["files"], files)
        bench.verify_engine(cluster, "vectored")
        if cluster.has_extension and not bench.options.settings:
            verify(cluster.last_checkpoint()["sync_engine"] == "libaio", "the syncs did not overlap")
        return sample

    twins = bench.twins({"shared_buffers": "256MB", "max_locks_per_transaction": 256}, load)
    trials = bench.alternate(9, {**each(twins, measure), FIO: fio.many_files(bench.folder, files)})
    bench.report(trials, "sync", ("sync phase", "s"), Target("gain", "≥", 2))
    bench.report(trials, "write+sync", ("write and sync", "s"), Target("gain", "≥", 1.5))


def _sweep(bench: Bench, mode: str, cases: Sequence[tuple[str, str, Sequence[str | int]]]) -> None:
    pages = bench.pages(512)
    cluster = bench.cluster(bench.ours({**tables.pool_for(pages), **(DIRECT if mode == "direct" else {})}))
    tables.load(cluster.sql, "t", pages)
    cluster.sql.run("CHECKPOINT")

    def measure(blocks: Sequence[int] | None, settings: Settings) -> Sample:
        cluster.sql.run("RESET ALL")
        for name, value in settings.items():
            cluster.sql.run(f"SET bulk_io.{name} = '{value}'")
        tables.dirty(cluster.sql, "t", blocks)
        sample = tables.checkpoint(cluster, pages if blocks is None else len(blocks))
        bench.verify_engine(cluster, "libaio" if mode == "direct" else "vectored")
        return sample

    for pattern, setting, values in cases:
        blocks = tables.random_quarter(pages) if pattern == "scattered" else None
        choices: dict[str, Settings] = {str(value): {setting: value} for value in values}
        sides: dict[str, Settings] = {"default": {}}
        trials = bench.alternate(3, each(sides | choices, partial(measure, blocks)))
        for side in choices:
            bench.report(trials, "time", (f"{pattern}, {mode}, {setting}", "s"), sides=("default", side))
    cluster.stop()


def sweep(bench: Bench) -> None:
    limits = ("dense", "combine_limit", SWEEP_LIMITS)
    depths = [(pattern, "queue_depth", SWEEP_DEPTHS) for pattern in ("dense", "scattered")]
    _sweep(bench, "buffered", [limits])
    _sweep(bench, "direct", [limits, *depths])


WORKLOADS = (
    Workload("dense", dense, 70, "checkpoint of a fully dirty 1 GiB table"),
    Workload("dense-direct", dense_direct, 50, "the same under direct I/O"),
    Workload("scattered-direct", scattered_direct, 40, "a random quarter of it dirty, under direct I/O"),
    Workload("clones", clones, 35, "8 databases from one template, 128 MiB dirty in each", unpatched=True),
    Workload("many-files", many_files, 25, "3,000 dirty partitions"),
    Workload("overlap", overlap, 80, "the stages of a dense checkpoint on two cores", by_default=False),
    Workload("sweep", sweep, 90, "values of queue_depth and combine_limit", by_default=False),
)
