"""Reads from a cold cache, with the adaptive policy against the kernel's own."""

import random
from functools import partial
from typing import NamedTuple

from bench import page_cache, pgbench
from bench.cluster import Cluster, Settings
from bench.errors import verify
from bench.harness import Bench, Workload, each
from bench.pgbench import ACCOUNTS, ACCOUNTS_PER_SCALE
from bench.results import Chart, Points, Sample, Target
from bench.slow_device import SlowDevice, of_bandwidth
from bench.system import MIB, device_counts, timed, wait_until

INDEX = f"{ACCOUNTS}_pkey"
RANGE_ROWS = 200
RANGE_QUERY = f"SELECT sum(abalance) FROM {ACCOUNTS} WHERE aid BETWEEN {{0}} AND {{0}} + {RANGE_ROWS - 1}"
POLICIES = ("os", "adaptive", "random", "sequential")
DEVICE_SPEED = of_bandwidth(40 * MIB)
FULL_SPEED = Target("gain", "≥", 0.97)


class Scan(NamedTuple):
    statement: str
    plan: str = ""
    disabled: tuple[str, ...] = ()


IN_ORDER = f"SELECT sum(abalance) FROM (SELECT abalance FROM {ACCOUNTS} WHERE aid % 3 < 3 ORDER BY aid {{}})"
SCANS = {
    "sequential scan": Scan(f"SELECT sum(abalance) FROM {ACCOUNTS}", "Seq Scan"),
    "index scan": Scan(IN_ORDER.format("ASC"), "Index Scan using", ("seqscan", "sort")),
    "backward index scan": Scan(IN_ORDER.format("DESC"), "Index Scan Backward", ("seqscan", "sort")),
    "index-only scan": Scan(f"SELECT sum(aid) FROM {ACCOUNTS}", "Index Only Scan", ("seqscan",)),
    "bitmap scan": Scan(
        f"SELECT sum(abalance) FROM {ACCOUNTS} WHERE aid = ANY (ARRAY(SELECT aid FROM picks))",
        "Bitmap Heap Scan",
        ("indexscan",),
    ),
    "VACUUM": Scan(f"VACUUM (DISABLE_PAGE_SKIPPING) {ACCOUNTS}"),
    "ANALYZE": Scan(f"ANALYZE {ACCOUNTS}"),
    "hash join": Scan(
        f"SELECT bid, sum(abalance) FROM {ACCOUNTS} JOIN pgbench_branches USING (bid) GROUP BY bid",
        "Hash Join",
        ("mergejoin", "nestloop"),
    ),
    "merge join": Scan(
        f"SELECT sum(abalance) FROM {ACCOUNTS} JOIN picks USING (aid)", "Merge Join", ("hashjoin", "nestloop")
    ),
    "nested loop": Scan(
        f"SELECT sum(abalance) FROM {ACCOUNTS} JOIN picks USING (aid)",
        "Nested Loop",
        ("hashjoin", "mergejoin"),
    ),
}


def _scale(bench: Bench) -> int:
    return bench.pick(20, 2)


def _accounts(bench: Bench, settings: Settings) -> Cluster:
    bench.say("loading")
    cluster = bench.cluster(settings)
    pgbench.initialize(cluster, _scale(bench))
    return cluster


def _sides(bench: Bench, settings: Settings) -> dict[str, Settings]:
    return {"stock": settings, "ours": bench.ours({**settings, "bulk_io.readahead": "adaptive"})}


def _make_cold(cluster: Cluster) -> None:
    for relation in (ACCOUNTS, INDEX):
        cluster.sql.run(f"SELECT pg_buffercache_evict_relation('{relation}')")
    page_cache.evict(cluster.files_of(ACCOUNTS, INDEX))


def _verify_policy_ran(cluster: Cluster) -> None:
    if cluster.has_extension and cluster.settings["bulk_io.readahead"] != "os":
        query = "SELECT sum(reads) FROM bulk_io_readahead"
        wait_until(lambda: cluster.sql.value(query), "bulk_io_readahead to count a read", timeout=5)


def _range_script(bench: Bench) -> str:
    script = bench.folder / "ranges.sql"
    last = _scale(bench) * ACCOUNTS_PER_SCALE - RANGE_ROWS
    script.write_text(f"\\set first random(1, {last})\n{RANGE_QUERY.format(':first')};\n")
    return f"--file={script}"


def short_ranges(bench: Bench) -> None:
    cluster = _accounts(bench, {})
    rows = _scale(bench) * ACCOUNTS_PER_SCALE
    # Few enough that what the kernel reads ahead is seldom wanted by a later range.
    firsts = random.Random(0).sample(range(1, rows - RANGE_ROWS), rows // 5000)
    queries = ";".join(RANGE_QUERY.format(first) for first in firsts)

    def measure(settings: Settings) -> Sample:
        cluster.start(settings)
        with cluster.connect() as session:
            # Read the catalogs first: they would count as requests, but come from the cache.
            session.run(RANGE_QUERY.format(1))
            session.own_io("read_bytes", "true")
            _make_cold(cluster)
            asked = session.own_io("read_bytes", "object = 'relation'")
            before = device_counts(cluster.data)
            elapsed = timed(session.run, queries)
            read = device_counts(cluster.data).since(before).read_bytes
            asked = session.own_io("read_bytes", "object = 'relation'") - asked
        verify(read >= 0.9 * asked > 0, "the reads did not reach the device")
        _verify_policy_ran(cluster)
        return {"excess": read / asked, "time": elapsed}

    trials = bench.alternate(5, each(_sides(bench, {}), measure))
    bench.report(trials, "excess", ("device bytes / bytes requested", ""), Target("value", "≤", 1.15))
    bench.report(trials, "time", ("time", "s"))


def slow_reads(bench: Bench) -> None:
    device = SlowDevice(bench, _scale(bench) * 16 * MIB)
    pool: Settings = {"shared_buffers": bench.pick("16MB", "2MB")}
    cluster = _accounts(bench, pool)
    cluster.add_tablespace("slow", device.path)
    cluster.sql.run(f"ALTER TABLE {ACCOUNTS} SET TABLESPACE slow; ALTER INDEX {INDEX} SET TABLESPACE slow")
    files = cluster.files_of(ACCOUNTS, INDEX)
    cache = sum(file.stat().st_size for file in files) // 6
    script = _range_script(bench)

    def measure(settings: Settings) -> Sample:
        cluster.start(settings)
        _make_cold(cluster)
        with page_cache.capped(files, cache), device.limited(DEVICE_SPEED):
            # Long enough for the device to fill the cache.
            pgbench.run_for(cluster, bench.pick(2, 0.3), script, seed=1)
            log = pgbench.run_for(cluster, bench.pick(3, 1), script, seed=2)
        _verify_policy_ran(cluster)
        return {"tps": log.tps()}

    trials = bench.alternate(3, each(_sides(bench, pool), measure))
    bench.report(trials, "tps", ("simulated device and cache: throughput", "tps"), Target("ratio", "≥", 1.3))


def _cold_scan(cluster: Cluster, name: str, scan: Scan) -> Sample:
    with cluster.session_with({f"enable_{method}": "off" for method in scan.disabled}) as session:
        if scan.plan:
            plan = str(session.rows(f"EXPLAIN {scan.statement}"))
            verify(scan.plan in plan, f"the plan of the {name} has no {scan.plan}: {plan}")
        _make_cold(cluster)
        before = device_counts(cluster.data)
        elapsed = timed(session.run, scan.statement)
        requests = device_counts(cluster.data).since(before).reads
    verify(requests > 0, f"the {name} read nothing from the device")
    return {name: elapsed, f"{name} requests": requests}


def scans(bench: Bench) -> None:
    # Compiling a plan whose alternatives are disabled would be timed as reading.
    settings: Settings = {"jit": "off"}
    cluster = _accounts(bench, settings)
    cluster.sql.run(
        f"CREATE TABLE picks AS SELECT aid FROM {ACCOUNTS} "
        "WHERE hashint4(aid) % 500 = 0 ORDER BY hashint4(-aid)"
    )
    cluster.sql.run("VACUUM (FREEZE, ANALYZE) picks")

    def measure(chosen: Settings) -> Sample:
        cluster.start(chosen)
        sample: Sample = {}
        for name, scan in SCANS.items():
            sample |= _cold_scan(cluster, name, scan)
        _verify_policy_ran(cluster)
        return sample

    trials = bench.alternate(5, each(_sides(bench, settings), measure))
    for name in SCANS:
        speed = Target("gain", ">", 1) if name.startswith("backward") else FULL_SPEED
        bench.report(trials, name, (f"{name}: time", "s"), speed)
        bench.report(trials, f"{name} requests", (f"{name}: device requests", ""), Target("ratio", "≤", 1.25))


def cached_reads(bench: Bench) -> None:
    pool: Settings = {"shared_buffers": bench.pick("16MB", "2MB")}
    cluster = _accounts(bench, pool)
    files = cluster.files_of(ACCOUNTS, INDEX)

    def measure(settings: Settings) -> Sample:
        cluster.start(settings)
        cluster.sql.run(f"SELECT pg_prewarm('{ACCOUNTS}', 'read'), pg_prewarm('{INDEX}', 'read')")
        size = sum(file.stat().st_size for file in files)
        verify(page_cache.cached_bytes(files) >= 0.99 * size, "the data is not in the page cache")
        log = pgbench.run_for(cluster, bench.pick(1.5, 0.5), "--select-only")
        _verify_policy_ran(cluster)
        return {"tps": log.tps()}

    trials = bench.alternate(7, each(_sides(bench, pool), measure))
    bench.report(trials, "tps", ("pgbench -S", "tps"), Target("ratio", "≥", 0.98))


def _whole_table_reads(cluster: Cluster, settings: Settings) -> Sample:
    cluster.start(settings)
    sql = cluster.sql

    def cold(statement: str, *, asynchronous: bool = False) -> float:
        _make_cold(cluster)
        # Leave whatever advice a short read leaves, for the statement to inherit.
        sql.run(RANGE_QUERY.format(1000))
        table = cluster.files_of(ACCOUNTS)[:1]
        size = table[0].stat().st_size
        elapsed = timed(sql.run, statement)
        if asynchronous:
            elapsed += timed(wait_until, lambda: page_cache.cached_bytes(table) >= size, "the prefetch")
        return elapsed

    sample = {
        f"pg_prewarm {mode}": cold(
            f"SELECT pg_prewarm('{ACCOUNTS}', '{mode}')", asynchronous=mode == "prefetch"
        )
        for mode in ("prefetch", "read", "buffer")
    }
    # Rolling back keeps the same files for the next side.
    sql.run("BEGIN")
    sample["SET TABLESPACE"] = cold(f"ALTER TABLE {ACCOUNTS} SET TABLESPACE second")
    sql.run("ROLLBACK")
    return sample


def prewarm(bench: Bench) -> None:
    settings: Settings = {"shared_buffers": "512MB", "wal_level": "minimal", "max_wal_senders": 0}
    cluster = _accounts(bench, settings)
    cluster.add_tablespace("second", bench.second_folder)
    ours: dict[str, Settings] = {
        policy: {**bench.ours(settings), "bulk_io.readahead": policy} for policy in POLICIES
    }
    trials = bench.alternate(3, each({"stock": settings, **ours}, partial(_whole_table_reads, cluster)))
    for name in trials["stock"][0]:
        for policy in POLICIES:
            bench.report(trials, name, (name, "s"), FULL_SPEED, ("stock", policy))


def warm_up(bench: Bench) -> None:
    pool: Settings = {"shared_buffers": "512MB"}
    cluster = _accounts(bench, pool)
    script = _range_script(bench)
    sides = _sides(bench, pool)
    curves: dict[str, Points] = {}

    def measure(side: str) -> Sample:
        cluster.start(sides[side])
        _make_cold(cluster)
        log = pgbench.run_for(cluster, bench.pick(3, 0.6), script)
        curves["adaptive" if side == "ours" else side] = log.rate_over_time(0.1)
        return {"tps": log.tps()}

    trials = bench.alternate(2, each({side: side for side in sides}, measure))
    bench.report(trials, "tps", ("throughput while warming", "tps"))
    bench.plot(Chart("warm-up", "seconds", "transactions a second", {"short ranges from cold": curves}))


WORKLOADS = (
    Workload("short-ranges", short_ranges, 12, "bytes read for cold 200-row index ranges"),
    Workload("slow-reads", slow_reads, 40, "those ranges on a simulated slow device and small cache"),
    Workload("scans", scans, 75, "cold scans, joins, VACUUM and ANALYZE"),
    Workload("cached-reads", cached_reads, 32, "pgbench -S from the page cache"),
    Workload("prewarm", prewarm, 35, "pg_prewarm and SET TABLESPACE under each readahead policy"),
    Workload("warm-up", warm_up, 18, "throughput while a cold cache fills"),
)
