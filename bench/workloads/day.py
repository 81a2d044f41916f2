"""A production day: each kind of bulk work beside clients, with the kernel's flusher at its defaults."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from bench import day, volumes
from bench.bulk import Table, autovacuum, backup, command, dump, index, rewrite, update, vacuum
from bench.cluster import Cluster
from bench.day import Day, Phase
from bench.harness import Bench, Workload
from bench.results import Chart, Target

METRICS = {
    "p99": ("p99", "ms"),
    "p99.9": ("p99.9", "ms"),
    "worst": ("worst transaction", "ms"),
    "worst after": ("worst transaction after the work", "ms"),
    "p99 over calm": ("p99 over its calm level", "times"),
    "throughput": ("throughput", "tps"),
    "time": ("the work's time", "s"),
    "requests": ("writes to the device", ""),
    "written": ("written to the device", "MiB"),
}

GIVES_WAY = {
    "p99": Target("value", "≤", 25),
    "worst": Target("value", "≤", 150),
    "worst after": Target("value", "≤", 50),
    "time": Target("ratio", "≤", 3),
}
FLAT_OUT = ("--skip-some-updates", "--client=16")
AS_STOCK = {"throughput": Target("ratio", "≥", 0.95)}

# Under the default checkpoint_timeout, the mixed day's checkpoint runs from the fifth minute into the tenth.
MIXED_SECONDS = 620
MIXED_PAUSE_SECONDS = 50


def report(
    bench: Bench, chosen: Day, targets: Mapping[str, Target], control: bool = False
) -> Mapping[str, day.Run]:
    trials, runs = day.compare(bench, chosen, control)
    for metric, title in METRICS.items():
        is_about_work = metric in ("time", "worst after")
        is_measured = all(metric in sample for samples in trials.values() for sample in samples)
        if not is_measured or (is_about_work and chosen.work is None):
            continue
        if metric not in ("throughput", "p99 over calm") or metric in targets:
            bench.report(trials, metric, title, targets.get(metric))
            if "tuned" in trials:
                bench.report(trials, metric, title, sides=("tuned", "ours"))
            if control and metric in targets:
                bench.report(trials, metric, title, sides=("stock", "control"))
    return runs


def _plot(bench: Bench, name: str, title: str, runs: Mapping[str, day.Run]) -> None:
    names = {"stock": "stock", "tuned": "stock, tuned", "ours": "bulk_io_elevator"}
    curves = {label: runs[side].log.slowest_ms(runs[side].start) for side, label in names.items()}
    bench.plot(Chart(name, "seconds from the start of the work", "slowest transaction, ms", {title: curves}))


def no_bulk_work(bench: Bench) -> None:
    load = (*FLAT_OUT, "--rate=600")
    chosen = Day(scale=50, load=load, seconds=180, phases=[Phase({"checkpoint_timeout": "90s"})] * 3)
    more = Target("ratio", "≤", 1.25)
    report(bench, chosen, {"p99": Target("value", "≤", 20), "requests": more, "written": more})


def of_copy(bench: Bench) -> None:
    table = Table(bench)
    runs = report(bench, Day(table.copy, table.create), GIVES_WAY)
    _plot(bench, "copy", "a COPY of 330 MB beside 200 transactions a second", runs)


def of_loaded(work: Callable[[Cluster], None], bench: Bench) -> None:
    report(bench, Day(work, Table(bench).load), GIVES_WAY)


def of_vacuum(bench: Bench) -> None:
    report(bench, Day(vacuum, Table(bench).load_and_thin), GIVES_WAY)


def of_autovacuum(bench: Bench) -> None:
    chosen = Day(autovacuum, Table(bench).load_for_autovacuum, {"autovacuum_naptime": "2s"})
    report(bench, chosen, GIVES_WAY)


def young_cluster(bench: Bench) -> None:
    """Each page's first change logs its image, so WAL soon outgrows the few files that there are."""

    def checkpoints(cluster: Cluster) -> None:
        for _ in range(bench.pick(4, 1)):
            cluster.sql.run("CHECKPOINT")
            time.sleep(bench.pick(5, 0))

    def prepare(cluster: Cluster) -> None:
        cluster.sql.run("CHECKPOINT")
        cluster.use_up_wal()

    load = volumes.LOAD
    chosen = Day(
        checkpoints, prepare, {"shared_buffers": "512MB"}, scale=10, load=load, seconds=0, aftermath=1
    )
    report(bench, replace(chosen, phases=[Phase({})] * 3), {"worst": Target("value", "≤", 50)})


def flat_out(chosen: Day, bench: Bench) -> None:
    report(
        bench,
        replace(chosen, scale=50, load=FLAT_OUT, seconds=78, phases=[Phase({})] * 3),
        AS_STOCK,
        control=True,
    )


def idle(bench: Bench) -> None:
    table = Table(bench)
    chosen = Day(
        table.copy, table.create, load=None, seconds=0, lead_in=1, aftermath=0, phases=[Phase({})] * 3
    )
    report(bench, chosen, {"time": Target("ratio", "≤", 1.05)}, control=True)


def mixed(bench: Bench) -> None:
    table = Table(bench)
    key = command("CREATE UNIQUE INDEX CONCURRENTLY ON big (id)")

    def work(cluster: Cluster) -> None:
        for step in (table.copy, key, update, autovacuum, dump, index, update, vacuum, rewrite):
            step(cluster)
            time.sleep(bench.pick(MIXED_PAUSE_SECONDS, 0))

    chosen = Day(
        work, table.create, {"autovacuum_naptime": "2s"}, scale=50, seconds=MIXED_SECONDS, aftermath=1
    )
    runs = report(bench, replace(chosen, phases=[Phase({})]), {})
    _plot(bench, "day", "a load, index builds, updates, vacuums, a dump and a rewrite", runs)


def workload(name: str, measure: Callable[[Bench], None], seconds: int, summary: str) -> Workload:
    return Workload(f"day-{name}", measure, seconds, summary, by_default=False, unpatched=True)


WORKLOADS = (
    workload("none", no_bulk_work, 1700, "clients alone, on data that is larger than the pool"),
    workload("copy", of_copy, 600, "COPY beside clients"),
    workload("update", partial(of_loaded, update), 650, "UPDATE of a third of a table"),
    workload("vacuum", of_vacuum, 680, "VACUUM of a tenth of a table"),
    workload("autovacuum", of_autovacuum, 800, "autovacuum of a cold table with three indexes"),
    workload("rewrite", partial(of_loaded, rewrite), 650, "VACUUM FULL"),
    workload("index", partial(of_loaded, index), 650, "CREATE INDEX CONCURRENTLY"),
    workload("dump", partial(of_loaded, dump), 650, "pg_dump"),
    workload("backup", partial(of_loaded, backup), 650, "a base backup"),
    workload("young", young_cluster, 340, "CHECKPOINT on a cluster that has no WAL files to recycle"),
    workload("saturated", partial(flat_out, Day()), 1100, "clients flat out on a cloud volume"),
    workload("fast", partial(flat_out, Day(volume=volumes.FAST)), 1100, "clients flat out on a fast volume"),
    workload("idle", idle, 130, "COPY with no clients"),
    workload(
        "mixed", mixed, 1950, "ten minutes with each kind of work, under the default checkpoint_timeout"
    ),
)
