"""The cleaner against the background writer, as it comes and as tuned by hand."""

import time
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from bench import pgbench
from bench.cluster import WORKER, Cluster, Settings
from bench.errors import verify
from bench.harness import Bench, Workload, each
from bench.results import Sample, Target
from bench.system import PAGE, wait_until

TUNED: Settings = {"bgwriter_delay": "10ms", "bgwriter_lru_maxpages": 1000, "bgwriter_lru_multiplier": 4}
SCRIPT = "--skip-some-updates"
# Longer than bgwriter_delay, after which the background writer reports its counts.
REPORT_SECONDS = 0.25


class Written(NamedTuple):
    by_backends: float
    in_all: float


def _written(cluster: Cluster) -> Written:
    """Pages written to free buffers, so far."""
    others = "SELECT FROM pg_stat_activity WHERE application_name = 'pgbench'"
    wait_until(lambda: not cluster.sql.rows(others), "pgbench's sessions to end")
    time.sleep(REPORT_SECONDS)
    query = "SELECT sum(write_bytes) FROM pg_stat_io WHERE object = 'relation' AND backend_type = '{}'"
    backends, background = (
        float(cluster.sql.value(query.format(kind))) / PAGE
        for kind in ("client backend", "background writer")
    )
    if cluster.has_extension:
        background += float(cluster.sql.value("SELECT pages_written FROM bulk_io_cleaner"))
    return Written(backends, backends + background)


def _backend_share(before: Written, after: Written) -> float:
    verify(after.in_all > before.in_all, "the load evicted no dirty pages")
    return 100 * (after.by_backends - before.by_backends) / (after.in_all - before.in_all)


def _phases(bench: Bench, cluster: Cluster, rate: str, seeds: Iterator[int]) -> Sample:
    # Fill the pool with dirty pages, so that every phase evicts.
    pgbench.run_for(cluster, bench.pick(2, 0.5), SCRIPT, seed=next(seeds))
    saturated = pgbench.run_for(cluster, bench.pick(4, 0.5), SCRIPT, seed=next(seeds))

    start = _written(cluster)
    steady = pgbench.run_for(cluster, bench.pick(5, 1), SCRIPT, rate, seed=next(seeds))
    middle = _written(cluster)
    for _ in range(bench.pick(2, 1)):
        time.sleep(bench.pick(1.5, 0.5))
        pgbench.run_for(cluster, 1, SCRIPT, seed=next(seeds))
    return {
        "steady": _backend_share(start, middle),
        "bursts": _backend_share(middle, _written(cluster)),
        "writes": (middle.in_all - start.in_all) / len(steady.transactions),
        "p99": steady.p99_ms(),
        "tps": saturated.tps(),
    }


def cleaner(bench: Bench) -> None:
    stock: Settings = {"shared_buffers": bench.pick("128MB", "8MB")}
    ours = bench.ours({**stock, "bulk_io.cleaner": "on"})
    cluster = bench.cluster(stock)
    bench.say("loading")
    # With room on each page, a row's first update costs the same as its later ones.
    pgbench.initialize(cluster, bench.pick(100, 3), "--fillfactor=90")
    # A repeated seed would find its rows where the last run left them.
    seeds = count(1)
    cluster.sql.run("CHECKPOINT")
    rate = pgbench.steady_rate(pgbench.run_for(cluster, bench.pick(5, 1), SCRIPT, seed=next(seeds)).tps())
    bench.say(f"running at {rate}")

    def measure(settings: Settings) -> Sample:
        cluster.start(settings)
        if cluster.has_extension:
            cluster.pid_of(WORKER)
        return _phases(bench, cluster, rate, seeds)

    trials = bench.alternate(5, each({"stock": stock, "tuned": {**stock, **TUNED}, "ours": ours}, measure))
    for metric, title, target in (
        ("steady", ("70% load: writes left to backends", "%"), Target("value", "<", 1)),
        ("bursts", ("bursts: writes left to backends", "%"), Target("value", "<", 5)),
        ("writes", ("70% load: page writes a transaction", ""), Target("ratio", "≤", 1.1)),
        ("p99", ("70% load: p99", "ms"), Target("ratio", "≤", 1)),
        ("tps", ("saturation: throughput", "tps"), Target("ratio", "≥", 0.98)),
    ):
        bench.report(trials, metric, title)
        bench.report(trials, metric, title, target, ("tuned", "ours"))


WORKLOADS = (Workload("cleaner", cleaner, 300, "eviction writes: steady, in bursts and saturated"),)
