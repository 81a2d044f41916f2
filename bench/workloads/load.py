"""What clients feel of a checkpoint."""

import time
from collections import defaultdict

from bench import pgbench, tables
from bench.cluster import Cluster
from bench.cycles import CHECKPOINT_TIMEOUT, wait_until_due
from bench.errors import verify
from bench.harness import Bench, Workload, each
from bench.results import Chart, Sample, Target
from bench.system import wait_until

# Past checkpoint_completion_target, and short of the next checkpoint.
CYCLE_SECONDS = 29

Logs = dict[Cluster, list[pgbench.Log]]


def _timed_cycle(bench: Bench, cluster: Cluster, rate: str, logs: Logs) -> Sample:
    """One checkpoint interval.  Between its turns a server stands still, with its dirty pages."""
    wait_until_due(cluster)
    finished = len(cluster.logged_checkpoints())
    # Scaling the target, and not the timeout, is the only way to a shorter cycle.
    spread = bench.pick("0.9", "0.05")
    with pgbench.running(cluster, rate, seed=len(logs[cluster]) + 2) as log:
        cluster.reload({"checkpoint_timeout": CHECKPOINT_TIMEOUT, "checkpoint_completion_target": spread})
        time.sleep(bench.pick(CYCLE_SECONDS, 3))
        cluster.reload({"checkpoint_timeout": "1d", "checkpoint_completion_target": 0})
    wait_until(lambda: len(cluster.logged_checkpoints()) > finished, "the timed checkpoint")
    verify(cluster.log().rsplit("checkpoint starting: ", 1)[1].startswith("time"), "no timed checkpoint ran")
    logs[cluster].append(log)
    return {"tps": log.tps(), "p99": log.p99_ms(), "buffers": cluster.logged_checkpoints()[-1].buffers}


def _immediate(cluster: Cluster, rate: str, logs: Logs) -> Sample:
    # A page holds 61 accounts, so this reaches every one.
    tables.dirty(cluster.sql, f"{pgbench.ACCOUNTS} WHERE aid % 50 = 0")
    with pgbench.running(cluster, rate, seed=len(logs[cluster]) + 100) as log:
        time.sleep(0.5)
        start = time.time()
        sample = cluster.timed_checkpoint()
        end = time.time()
        # Let the transactions that were held up finish.
        time.sleep(1)
    pages = cluster.sql.value(f"SELECT relpages FROM pg_class WHERE relname = '{pgbench.ACCOUNTS}'")
    verify(sample["buffers"] >= 0.95 * pages, "the checkpoint did not write the whole table")
    logs[cluster].append(log.due_between(start, end))
    return {"p99": logs[cluster][-1].p99_ms(), **sample}


def under_load(bench: Bench) -> None:
    def load(cluster: Cluster) -> None:
        pgbench.initialize(cluster, bench.pick(50, 2))
        tables.prewarm(cluster.sql, pgbench.ACCOUNTS)

    twins = bench.twins({"shared_buffers": bench.pick("1GB", "128MB")}, load)
    # Both run flat out, to start with equally many dirty pages; stock sets the rate.
    capacity = {side: pgbench.run_for(twin, bench.pick(8, 1)).tps() for side, twin in twins.items()}
    rate = pgbench.steady_rate(capacity["stock"])
    bench.say(f"stock's capacity is {capacity['stock']:.0f} tps; running at {rate}")

    timed: Logs = defaultdict(list)
    trials = bench.alternate(3, each(twins, lambda twin: _timed_cycle(bench, twin, rate, timed)))
    bench.verify_engine(twins["ours"], "vectored")
    # At a fixed rate, two servers that keep up differ by the last transactions only.
    bench.report(trials, "tps", ("timed checkpoints: throughput", "tps"), Target("ratio", "≥", 0.99))
    bench.report(trials, "p99", ("timed checkpoints: p99", "ms"), Target("ratio", "≤", 1))

    immediate: Logs = defaultdict(list)
    trials = bench.alternate(3, each(twins, lambda twin: _immediate(twin, rate, immediate)))
    bench.report(trials, "p99", ("immediate checkpoint: p99", "ms"))
    bench.report(trials, "time", ("immediate checkpoint: time", "s"))

    tails = {
        title: {side: pgbench.tail(logs[twin]) for side, twin in twins.items()}
        for title, logs in (("timed checkpoints", timed), ("immediate checkpoint", immediate))
    }
    rates = {side: timed[twin][-1].rate_over_time(0.5) for side, twin in twins.items()}
    bench.plot(Chart("latency", "latency, ms", "share of transactions slower", tails, "log-log"))
    bench.plot(Chart("rate", "seconds", "transactions a second", {"through a timed checkpoint": rates}))


WORKLOADS = (Workload("pgbench", under_load, 250, "70% load through timed and immediate checkpoints"),)
