"""Bulk work beside other clients than the usual ones: readers, hardly any, or one that waits for its lock."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from bench import page_cache, pgbench, volumes
from bench.bulk import Table, backup, dump, update
from bench.cluster import Cluster
from bench.day import Day, Phase
from bench.harness import Bench
from bench.results import Target
from bench.slow_device import Volume
from bench.system import run, wait_until
from bench.workloads.day import report, workload

DISK = Volume(150, 125, service_ms=0.7)
ROOMY = Volume(20_000, 1000, service_ms=0.2, burst_ms=50)

# Stock's settings do not slow any of this work, and no flusher's visit is waited for.
BRIEF = Day(seconds=0, lead_in=5, aftermath=2, phases=[Phase({})] * 3, has_tuned_side=False)

AS_FAST = {"time": Target("ratio", "≤", 1.05)}
NEARLY_AS_FAST = {"time": Target("ratio", "≤", 1.25)}

READERS_SCALE = 50
RESTORED_TABLES = 4


def beside_readers(work: Callable[[Cluster], None], volume: Volume, bench: Bench) -> None:
    """Each of 50 transactions a second fetches a row whose page the kernel is unlikely to have."""
    table = Table(bench)

    def chill(cluster: Cluster) -> None:
        page_cache.evict(cluster.files_of("big", pgbench.ACCOUNTS))

    load = ("--select-only", "--client=16", "--rate=50")
    chosen = replace(BRIEF, volume=volume, scale=READERS_SCALE, load=load, lead_in=16, before_run=chill)
    report(bench, replace(chosen, work=work, prepare=table.load), {"p99 over calm": Target("value", "≤", 3)})


def with_room(bench: Bench) -> None:
    table = Table(bench)
    report(bench, replace(BRIEF, work=table.copy, prepare=table.create, volume=ROOMY), AS_FAST, control=True)


def beside_heartbeat(bench: Bench) -> None:
    table = Table(bench)
    # A quick run is over within a second.
    load = ("--skip-some-updates", "--client=1", f"--rate={bench.pick(1, 100)}")
    report(bench, replace(BRIEF, work=table.copy, prepare=table.create, load=load), NEARLY_AS_FAST)


def with_waiter(bench: Bench) -> None:
    def change_one_row(cluster: Cluster) -> None:
        is_reached = "SELECT xmax <> 0 OR ctid > '(1,0)' FROM big WHERE id = 3"
        with cluster.connect() as session:
            wait_until(lambda: session.value(is_reached), "the UPDATE")
            session.run("UPDATE big SET tag = '' WHERE id = 3")

    def work(cluster: Cluster) -> None:
        with ThreadPoolExecutor() as pool:
            waiter = pool.submit(change_one_row, cluster)
            update(cluster)
            waiter.result()

    report(bench, replace(BRIEF, work=work, prepare=Table(bench).load), NEARLY_AS_FAST)


def restore_alone(bench: Bench) -> None:
    table = Table(bench)
    archive = bench.folder / "archive"

    def tool(cluster: Cluster, name: str, *options: str) -> None:
        run(*cluster.installation.command(name), *options, f"--dbname={cluster.address()}")

    def prepare(cluster: Cluster) -> None:
        table.load(cluster)
        for part in range(RESTORED_TABLES):
            rows = f"SELECT * FROM big WHERE id % {RESTORED_TABLES} = {part}"
            cluster.sql.run(f"CREATE TABLE part_{part} AS {rows}")
            cluster.sql.run(f"ALTER TABLE part_{part} ADD PRIMARY KEY (id)")
        tool(cluster, "pg_dump", "--table=part_*", "--format=custom", "--compress=0", f"--file={archive}")

    def work(cluster: Cluster) -> None:
        tool(cluster, "pg_restore", "--jobs=2", str(archive))

    # On a cluster of its own, so that no side has WAL files left over from it.
    source = bench.cluster({})
    prepare(source)
    source.stop("immediate")
    report(bench, replace(BRIEF, work=work, load=None, lead_in=1, aftermath=0), AS_FAST, control=True)


WORKLOADS = (
    *(
        workload(
            f"{work.__name__}-readers-{volume.iops:.0f}",
            partial(beside_readers, work, volume),
            seconds,
            f"a {work.__name__} beside clients that read cold pages, on {volume.iops:,.0f} IOPS",
        )
        for work in (dump, backup)
        for volume, seconds in ((DISK, 700), (volumes.COMMON, 300))
    ),
    workload("room", with_room, 130, "COPY beside clients, on a disk that has room for both"),
    workload("heartbeat", beside_heartbeat, 110, "COPY beside one commit a second"),
    workload("waiter", with_waiter, 160, "an UPDATE for one of whose rows another session waits"),
    workload("restore", restore_alone, 130, "pg_restore with two jobs and no clients"),
)
