"""A production day: each kind of bulk work beside clients, with the kernel's flusher at its defaults."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from bench import day, volumes
from bench.cluster import Cluster
from bench.day import Day, Phase
from bench.harness import Bench, Workload
from bench.results import Chart, Target
from bench.system import run, wait_until

ROWS = 1_500_000
QUICK_ROWS = 20_000

METRICS = {
    "p99": ("p99", "ms"),
    "p99.9": ("p99.9", "ms"),
    "worst": ("worst transaction", "ms"),
    "worst after": ("worst transaction after the work", "ms"),
    "throughput": ("throughput", "tps"),
    "time": ("the work's time", "s"),
    "requests": ("writes to the device", ""),
    "written": ("written to the device", "MiB"),
}

CALM_AFTERWARDS = {"worst after": Target("value", "≤", 50)}
FLAT_OUT = ("--skip-some-updates", "--client=16")
AS_STOCK = {"throughput": Target("ratio", "≥", 0.95)}

# Under the default checkpoint_timeout, the mixed day's checkpoint runs from the fifth minute into the tenth.
MIXED_SECONDS = 620
MIXED_PAUSE_SECONDS = 50


class Table:
    """About 330 MB, which only the work touches."""

    def __init__(self, bench: Bench) -> None:
        self._rows = bench.pick(ROWS, QUICK_ROWS)
        self._file = bench.folder / "rows"
        with self._file.open("w") as file:
            file.writelines(
                f"{row}\t{row * 7919 % self._rows}\t{row:032x}\t{'x' * 150}\n" for row in range(self._rows)
            )

    def create(self, cluster: Cluster) -> None:
        cluster.sql.run(
            "CREATE TABLE big (id int, shuffled int, tag text, pad text) WITH (autovacuum_enabled = off)"
        )

    def copy(self, cluster: Cluster) -> None:
        cluster.sql.run(f"COPY big FROM '{self._file}'")

    def load(self, cluster: Cluster) -> None:
        self.create(cluster)
        self.copy(cluster)
        cluster.sql.run("ALTER TABLE big ADD PRIMARY KEY (id)")
        cluster.sql.run("VACUUM (ANALYZE) big")

    def load_and_thin(self, cluster: Cluster) -> None:
        self.load(cluster)
        cluster.sql.run("DELETE FROM big WHERE id % 10 = 0")

    def load_for_autovacuum(self, cluster: Cluster) -> None:
        self.load_and_thin(cluster)
        cluster.sql.run("CREATE INDEX ON big (shuffled); CREATE INDEX ON big (tag)")


def _command(sql: str) -> Callable[[Cluster], None]:
    return lambda cluster: cluster.sql.run(sql)


update = _command("UPDATE big SET shuffled = shuffled + 1 WHERE id % 3 = 0")
vacuum = _command("VACUUM big")
rewrite = _command("VACUUM FULL big")
index = _command("CREATE INDEX CONCURRENTLY ON big (tag)")


def autovacuum(cluster: Cluster) -> None:
    count = "SELECT autovacuum_count FROM pg_stat_user_tables WHERE relname = 'big'"
    before = cluster.sql.value(count)
    cluster.sql.run("ALTER TABLE big SET (autovacuum_enabled = on, autovacuum_vacuum_scale_factor = 0.01)")
    wait_until(lambda: cluster.sql.value(count) > before, "autovacuum", timeout=600, pause=0.1)
    cluster.sql.run("ALTER TABLE big SET (autovacuum_enabled = off)")


def dump(cluster: Cluster) -> None:
    run(*cluster.installation.command("pg_dump"), "--file=/dev/null", "--no-sync", cluster.address())


def backup(cluster: Cluster) -> None:
    options = ("--pgdata=-", "--format=tar", "--wal-method=none", "--checkpoint=fast")
    command = (*cluster.installation.command("pg_basebackup"), *options, f"--dbname={cluster.address()}")
    run("sh", "-c", '"$@" > /dev/null', "sh", *command)


def _report(
    bench: Bench, chosen: Day, targets: Mapping[str, Target], control: bool = False
) -> Mapping[str, day.Run]:
    trials, runs = day.compare(bench, chosen, control)
    for metric, title in METRICS.items():
        is_about_work = metric in ("time", "worst after")
        if metric not in trials["ours"][0] or (is_about_work and chosen.work is None):
            continue
        if metric != "throughput" or metric in targets:
            bench.report(trials, metric, title, targets.get(metric))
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
    chosen = Day(scale=50, load=load, seconds=180, phases=[Phase({"checkpoint_timeout": "90s"})])
    more = Target("ratio", "≤", 1.25)
    _report(bench, chosen, {"p99": Target("value", "≤", 20), "requests": more, "written": more})


def of_copy(bench: Bench) -> None:
    table = Table(bench)
    _report(bench, Day(table.copy, table.create), CALM_AFTERWARDS)


def of_loaded(work: Callable[[Cluster], None], targets: Mapping[str, Target], bench: Bench) -> None:
    _report(bench, Day(work, Table(bench).load), targets)


def of_vacuum(bench: Bench) -> None:
    _report(bench, Day(vacuum, Table(bench).load_and_thin), CALM_AFTERWARDS)


def of_autovacuum(bench: Bench) -> None:
    chosen = Day(autovacuum, Table(bench).load_for_autovacuum, {"autovacuum_naptime": "2s"})
    runs = _report(bench, chosen, {"p99": Target("value", "≤", 25)})
    _plot(bench, "autovacuum", "autovacuum beside 200 transactions a second", runs)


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
    _report(bench, replace(chosen, phases=[Phase({})] * 3), {"worst": Target("value", "≤", 50)})


def flat_out(chosen: Day, bench: Bench) -> None:
    _report(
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
    _report(bench, chosen, {"time": Target("ratio", "≤", 1.05)}, control=True)


def mixed(bench: Bench) -> None:
    table = Table(bench)
    key = _command("CREATE UNIQUE INDEX CONCURRENTLY ON big (id)")

    def work(cluster: Cluster) -> None:
        for step in (table.copy, key, update, autovacuum, dump, index, update, vacuum, rewrite):
            step(cluster)
            time.sleep(bench.pick(MIXED_PAUSE_SECONDS, 0))

    chosen = Day(
        work, table.create, {"autovacuum_naptime": "2s"}, scale=50, seconds=MIXED_SECONDS, aftermath=1
    )
    runs = _report(bench, replace(chosen, phases=[Phase({})]), {})
    _plot(bench, "day", "a load, index builds, updates, vacuums, a dump and a rewrite", runs)


def _workload(name: str, measure: Callable[[Bench], None], seconds: int, summary: str) -> Workload:
    return Workload(f"day-{name}", measure, seconds, summary, by_default=False, unpatched=True)


WORKLOADS = (
    _workload("none", no_bulk_work, 620, "clients alone, on data that is larger than the pool"),
    _workload("copy", of_copy, 600, "COPY beside clients"),
    _workload("update", partial(of_loaded, update, CALM_AFTERWARDS), 650, "UPDATE of a third of a table"),
    _workload("vacuum", of_vacuum, 680, "VACUUM of a tenth of a table"),
    _workload("autovacuum", of_autovacuum, 800, "autovacuum of a cold table with three indexes"),
    _workload("rewrite", partial(of_loaded, rewrite, {}), 650, "VACUUM FULL"),
    _workload("index", partial(of_loaded, index, {}), 650, "CREATE INDEX CONCURRENTLY"),
    _workload("dump", partial(of_loaded, dump, {}), 650, "pg_dump"),
    _workload("backup", partial(of_loaded, backup, {}), 650, "a base backup"),
    _workload("young", young_cluster, 340, "CHECKPOINT on a cluster that has no WAL files to recycle"),
    _workload("saturated", partial(flat_out, Day()), 1100, "clients flat out on a cloud volume"),
    _workload("fast", partial(flat_out, Day(volume=volumes.FAST)), 1100, "clients flat out on a fast volume"),
    _workload("idle", idle, 130, "COPY with no clients"),
    _workload(
        "mixed", mixed, 1950, "ten minutes with each kind of work, under the default checkpoint_timeout"
    ),
)
