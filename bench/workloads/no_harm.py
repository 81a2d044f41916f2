"""Cases in which the extension has nothing to gain, or in which one session could cost the others."""

import os
import random
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from bench import page_cache, pgbench, tables
from bench.cluster import DIRECT, WORKER, Cluster, Settings
from bench.harness import Bench, Workload, each
from bench.pgbench import ACCOUNTS, ACCOUNTS_PER_SCALE
from bench.results import Sample, Target
from bench.system import MIB, cpu_seconds, device_counts, run, timed
from bench.workloads.readahead import INDEX, RANGE_QUERY, RANGE_ROWS

MARGIN = 1.1
ROUNDS = 7
FIRST_IDLE_FILE = 900_000_000
CRAWL = "bulk_io.max_write_rate = '1kB'"


def _compare(
    bench: Bench,
    settings: Settings,
    load: Callable[[Cluster], object],
    measure: Callable[[Cluster], Sample],
    titles: dict[str, tuple[str, str]],
) -> None:
    """Ours may be 10% above stock, or as far off as a second stock cluster ever is."""
    clusters = bench.twins(settings, load, control=True)
    trials = bench.alternate(ROUNDS, each(clusters, measure))
    for metric, title in titles.items():
        pairs = [
            sorted((a[metric], b[metric])) for a, b in zip(trials["stock"], trials["control"], strict=True)
        ]
        spread = max(high / low for low, high in pairs)
        bench.report(trials, metric, title, Target("ratio", "≤", max(MARGIN, spread)))
        bench.report(trials, metric, title, sides=("stock", "control"))
    for cluster in clusters.values():
        cluster.stop("immediate")


def ceilings(bench: Bench) -> None:
    pages = bench.pages(128)
    waiters = {
        "CHECKPOINT": "CHECKPOINT",
        "a fast backup": "SELECT pg_backup_start('bench', true)",
        "DROP DATABASE": "DROP DATABASE doomed",
    }

    def load(cluster: Cluster) -> None:
        tables.load(cluster.sql, "t", pages)
        cluster.sql.run("CREATE ROLE tenant")
        cluster.sql.run("CREATE DATABASE rented OWNER tenant")
        cluster.sql.run(f"ALTER DATABASE rented SET {CRAWL}")

    def behind_crawler(cluster: Cluster, statement: str) -> float:
        """From the slow command's start, since stock's is over sooner."""
        tables.dirty(cluster.sql, "t")
        with cluster.connect() as crawler, cluster.connect() as waiter, ThreadPoolExecutor() as pool:
            crawler.run(f"SET {CRAWL}")
            pool.submit(crawler.run, "CHECKPOINT")
            return timed(time.sleep, 0.01) + timed(waiter.run, statement)

    def measure(cluster: Cluster) -> Sample:
        cluster.sql.run("CREATE DATABASE doomed")
        cluster.sql.run("CHECKPOINT")
        tables.dirty(cluster.sql, "t")
        with cluster.connect("rented") as session:
            sample = {"owner": timed(session.run, "CHECKPOINT")}
        return sample | {name: behind_crawler(cluster, statement) for name, statement in waiters.items()}

    titles = {name: (f"{name} behind a session's ceiling", "s") for name in waiters}
    _compare(
        bench,
        tables.pool_for(pages),
        load,
        measure,
        {"owner": ("CHECKPOINT under an owner's ceiling", "s"), **titles},
    )


def crowd(bench: Bench) -> None:
    script = bench.folder / "checkpoint.sql"
    script.write_text("CHECKPOINT")

    def fifty(cluster: Cluster) -> float:
        command = cluster.installation.command("pgbench")
        return timed(run, *command, "-n", "-c50", "-t1", f"--file={script}", cluster.address())

    def measure(cluster: Cluster) -> Sample:
        sample = {"idle": fifty(cluster)}
        with pgbench.running(cluster, "--skip-some-updates", "--rate=1000"):
            time.sleep(0.5)
            return {**sample, "load": fifty(cluster)}

    titles = {"idle": ("50 CHECKPOINTs at once", "s"), "load": ("50 CHECKPOINTs at once, under load", "s")}
    _compare(bench, {}, lambda cluster: pgbench.initialize(cluster, 2), measure, titles)


def sequences(bench: Bench) -> None:
    numbers = range(bench.pick(1000, 50))

    def measure(cluster: Cluster) -> Sample:
        pid = cluster.sql.value("SELECT pg_backend_pid()")
        cpu = cpu_seconds(pid)
        cluster.sql.run(";".join(f"CREATE UNLOGGED SEQUENCE s{number}" for number in numbers))
        cpu = cpu_seconds(pid) - cpu
        cluster.sql.run("DROP SEQUENCE " + ",".join(f"s{number}" for number in numbers))
        return {"cpu": cpu}

    pool: Settings = {"shared_buffers": bench.pick("2GB", "128MB")}
    _compare(bench, pool, lambda _: None, measure, {"cpu": ("1,000 unlogged sequences: CPU", "s")})


def reads(bench: Bench) -> None:
    scale = bench.pick(20, 2)
    rows = scale * ACCOUNTS_PER_SCALE
    firsts = random.Random(0).sample(range(1, rows - RANGE_ROWS), rows // 5000)
    ranges = ";".join(RANGE_QUERY.format(first) for first in firsts)
    lookups = ";".join(f"SELECT abalance FROM {ACCOUNTS} WHERE aid = {first}" for first in firsts[:200])

    def cold(cluster: Cluster, policy: str, queries: str) -> tuple[float, float]:
        with cluster.session_with({"bulk_io.readahead": policy}) as session:
            session.run(RANGE_QUERY.format(1))
            for relation in (ACCOUNTS, INDEX):
                session.run(f"SELECT pg_buffercache_evict_relation('{relation}')")
            page_cache.evict(cluster.files_of(ACCOUNTS, INDEX))
            before = device_counts(cluster.data)
            return timed(session.run, queries), device_counts(cluster.data).since(before).read_bytes / MIB

    def measure(cluster: Cluster) -> Sample:
        return {
            "ranges": cold(cluster, "adaptive", ranges)[0],
            "lookups": cold(cluster, "sequential", lookups)[1],
        }

    titles = {
        "ranges": ("cold short ranges under adaptive", "s"),
        "lookups": ("cold point lookups under sequential: read", "MB"),
    }
    _compare(bench, {}, lambda cluster: pgbench.initialize(cluster, scale), measure, titles)


def aio_slots(bench: Bench) -> None:
    cluster = bench.cluster(bench.ours(DIRECT))
    tables.load(cluster.sql, "t", 100)

    def taken() -> int:
        return int(Path("/proc/sys/fs/aio-nr").read_text())

    def measure() -> Sample:
        before = taken()
        with ExitStack() as sessions:
            for _ in range(10):
                session = sessions.enter_context(cluster.session_with({"bulk_io.queue_depth": 256}))
                session.run("CREATE UNLOGGED TABLE numbered (id serial); DROP TABLE numbered")
                session.run(f"{tables.dirtying_sql('t')}; SELECT bulk_io_flush('t')")
            slots = taken() - before
        return {"slots": slots}

    trials = bench.alternate(1, {"ours": measure})
    bench.report(trials, "slots", ("AIO slots that ten idle sessions keep", ""), Target("value", "≤", 0))


def sync_queue(bench: Bench) -> None:
    """The queue has a place for each buffer, and the client's evictions name more files than that."""
    numbers = range(bench.pick(2000, 200))
    inserts = ";".join(f"INSERT INTO f{number} VALUES (1)" for number in numbers)

    def load(cluster: Cluster) -> None:
        for number in numbers:
            cluster.sql.run(f"CREATE TABLE f{number} AS SELECT 1 AS n")
        cluster.sql.run(inserts)

    def measure(cluster: Cluster) -> Sample:
        cluster.sql.run(inserts)
        with cluster.connect() as session, ThreadPoolExecutor() as pool:
            pool.submit(session.run, "CHECKPOINT")
            return {"time": timed(cluster.sql.run, inserts)}

    settings: Settings = {"shared_buffers": "2MB", "max_locks_per_transaction": 256}
    _compare(bench, settings, load, measure, {"time": ("a client that fills the sync queue", "s")})


def sparse(bench: Bench) -> None:
    """Run it with --without cachestat too, and with --without cachestat,preadv2."""
    names = [f"s{number}" for number in range(bench.pick(200, 10))]
    changes = ";".join(f"UPDATE {name} SET n = n + 1 WHERE ctid < '(1,0)'" for name in names)

    def load(cluster: Cluster) -> None:
        pgbench.initialize(cluster, 1)
        for name in names:
            cluster.sql.run(f"CREATE TABLE {name} AS SELECT 1 AS n")
        cluster.sql.run("CHECKPOINT")
        for name in names:
            os.truncate(
                cluster.data / cluster.sql.value(f"SELECT pg_relation_filepath('{name}')"), 1024 * MIB
            )

    def measure(cluster: Cluster) -> Sample:
        with pgbench.running(cluster, "--skip-some-updates", "--rate=100"):
            time.sleep(1)
            cluster.sql.run(changes)
            return {"time": timed(cluster.sql.run, "CHECKPOINT")}

    trials = bench.alternate(ROUNDS, each(bench.twins({}, load), measure))
    bound = 2 * statistics.median(sample["time"] for sample in trials["stock"]) + 0.3
    title = ("CHECKPOINT of one row in each of 200 sparse segments", "s")
    bench.report(trials, "time", title, Target("value", "≤", round(bound, 2)))


def idle_files(bench: Bench) -> None:
    """The idle files are empty, and belong to no relation: nothing but a listing ever meets them."""
    files = bench.pick(200_000, 5000)
    limits: Settings = {"bulk_io.max_shutdown_time": "10s", "bulk_io.max_recovery_time": "1min"}

    def load(cluster: Cluster) -> None:
        pgbench.initialize(cluster, 1)
        folder = cluster.files_of(ACCOUNTS)[0].parent
        cluster.stop()
        for number in range(FIRST_IDLE_FILE, FIRST_IDLE_FILE + files):
            (folder / str(number)).touch()
            os.utime(folder / str(number), (0, 0))
        cluster.start(cluster.settings)

    def measure(cluster: Cluster) -> Sample:
        with pgbench.running(cluster, "--skip-some-updates", "--rate=100"):
            time.sleep(2)
            return {"time": timed(cluster.sql.run, "CHECKPOINT")}

    def idle() -> Sample:
        seconds = bench.pick(20, 2)
        before = cpu_seconds(worker)
        time.sleep(seconds)
        return {"cpu": 100 * (cpu_seconds(worker) - before) / seconds}

    clusters = bench.twins({"recovery_init_sync_method": "syncfs"}, load)
    trials = bench.alternate(ROUNDS, each(clusters, measure))
    bound = 2 * statistics.median(sample["time"] for sample in trials["stock"]) + 0.1
    title = ("CHECKPOINT beside 200,000 idle files", "s")
    bench.report(trials, "time", title, Target("value", "≤", round(bound, 2)))

    clusters["ours"].reload(limits)
    worker = clusters["ours"].pid_of(WORKER)
    title = ("the idle worker with both limits set: share of a core", "%")
    bench.report(bench.alternate(3, {"ours": idle}), "cpu", title, Target("value", "≤", 0.5))


def no_harm(bench: Bench) -> None:
    for case in (ceilings, crowd, sequences, reads, aio_slots, sync_queue):
        case(bench)


WORKLOADS = (
    Workload("no-harm", no_harm, 150, "cases that must cost no more than stock"),
    Workload("sparse", sparse, 30, "a checkpoint of few changes to large files", unpatched=True),
    Workload(
        "idle-files", idle_files, 150, "a checkpoint and an idle server with many files", unpatched=True
    ),
)
