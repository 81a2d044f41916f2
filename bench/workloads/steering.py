"""Pacing, ceilings, estimates and the drain."""

import time
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial

from bench import pgbench, tables
from bench.cluster import Cluster, Settings
from bench.errors import verify, verify_about
from bench.harness import Bench, Workload, each
from bench.results import Chart, Points, Sample, Target
from bench.system import MIB, PAGE, proc_number, sampling, timed

WINDOW_SECONDS = 2
POLLED_VIEWS = (
    "progress",
    "backlog",
    "totals",
    "checkpoints",
    "checkpoint_tablespaces",
    "checkpoint_relations",
    "last_writes",
)


def _loaded_cluster(bench: Bench, pages: int) -> Cluster:
    cluster = bench.cluster(bench.ours(tables.pool_for(pages)))
    tables.load(cluster.sql, "t", pages)
    cluster.sql.run("CHECKPOINT")
    return cluster


def _spread_checkpoint(cluster: Cluster, pages: int) -> Sample:
    elapsed = timed(cluster.sql.run, "SELECT pg_backup_start('bench', fast => false)")
    cluster.sql.run("SELECT pg_backup_stop(wait_for_archive => false)")
    verify_about("buffers written by the checkpoint", cluster.last_buffers(), pages)
    return {"time": elapsed}


def backup_start(bench: Bench) -> None:
    pages = bench.pick(200, 20)
    twins = bench.twins({"checkpoint_timeout": "5min"}, lambda cluster: tables.load(cluster.sql, "t", pages))

    def measure(cluster: Cluster) -> Sample:
        tables.dirty(cluster.sql, "t")
        return _spread_checkpoint(cluster, pages)

    trials = bench.alternate(1, each(twins, measure))
    bench.report(trials, "time", ("pg_backup_start", "s"), Target("value", "<", 4))


def _window_rates(readings: Sequence[tuple[float, int]]) -> Points:
    """The rate in each window that lies wholly between the first write and the last."""
    times = [at for at, _ in readings]
    counts = [count for _, count in readings]
    first = max(counts.count(counts[0]) - 1, 0)
    last = bisect_left(counts, counts[0] + 0.99 * (counts[-1] - counts[0]))
    rates = []
    for start in range(first, last):
        end = bisect_left(times, times[start] + WINDOW_SECONDS)
        if end <= last:
            rate = (counts[end] - counts[start]) / (times[end] - times[start])
            rates.append((times[end] - times[first], rate))
    verify(len(rates) > 0, "the checkpoint was shorter than one window")
    return rates


def ceilings(bench: Bench) -> None:
    pages = bench.pages(256)
    seconds = bench.pick(6, 3)
    cluster = _loaded_cluster(bench, pages)
    counters = f"{cluster.pid_of('checkpointer')}/io"
    curves: dict[str, Points] = {}

    def measure(setting: str, counter: str, ceiling: int, blocks: range) -> Sample:
        tables.dirty(cluster.sql, "t", blocks)
        unit = "B" if counter == "wchar" else ""
        cluster.sql.run(f"RESET ALL; SET bulk_io.{setting} = '{ceiling}{unit}'")
        # The kernel's count of the checkpointer's writes, not the extension's own.
        with sampling(partial(proc_number, counters, counter)) as readings:
            tables.checkpoint(cluster, len(blocks))
        bench.verify_engine(cluster, "vectored")
        curves[setting] = [(at, 100 * rate / ceiling) for at, rate in _window_rates(readings)]
        shares = [share for _, share in curves[setting]]
        return {"highest": max(shares), "lowest": min(shares)}

    apart = range(0, pages, 4)
    for setting, counter, ceiling, blocks in (
        ("max_write_rate", "wchar", pages // seconds * PAGE, range(pages)),
        ("max_iops", "syscw", len(apart) // seconds, apart),
    ):
        trials = bench.alternate(1, {"ours": partial(measure, setting, counter, ceiling, blocks)})
        bench.report(trials, "highest", (f"{setting}: busiest 2 s", "%"), Target("value", "≤", 110))
        bench.report(trials, "lowest", (f"{setting}: quietest 2 s", "%"), Target("value", "≥", 90))
    bench.plot(Chart("ceilings", "seconds", "% of the ceiling", {"rate over the last 2 s": curves}))


def _estimate_errors(cluster: Cluster, pages: int, *, spread: bool) -> Sample:
    tables.dirty(cluster.sql, "t")
    backlog = cluster.sql.value("SELECT estimated_checkpoint_time FROM bulk_io_backlog")
    verify(backlog is not None, "bulk_io_backlog has no estimate")
    query = (
        "SELECT extract(epoch FROM estimated_finish)::float8 AS finish FROM bulk_io_progress "
        "WHERE buffers_done >= buffers_total / 4 AND estimated_finish IS NOT NULL"
    )
    with cluster.connect() as watcher, sampling(partial(watcher.rows, query)) as readings:
        elapsed = (_spread_checkpoint if spread else tables.checkpoint)(cluster, pages)["time"]
    finished = cluster.last_checkpoint()["finished_at"].timestamp()
    estimates_seen = [(at, rows[0]["finish"]) for at, rows in readings if rows]
    verify(len(estimates_seen) > 0, "bulk_io_progress gave no estimate")
    asked, promised = estimates_seen[0]
    return {
        "finish": 100 * abs(promised - finished) / (finished - asked),
        "backlog": 100 * abs(backlog / 1000 - elapsed) / elapsed,
    }


def estimates(bench: Bench) -> None:
    pages = bench.pick(bench.pages(512), bench.pages(4096))
    cluster = _loaded_cluster(bench, pages)
    rate = f"{pages * PAGE // MIB // 2}MB"
    cluster.reload({"bulk_io.min_write_rate": rate})
    # The first checkpoint of a table also allocates its blocks, so it is no fair sample.
    cluster.sql.run("SELECT bulk_io_reset()")
    tables.dirty(cluster.sql, "t")
    cluster.sql.run("CHECKPOINT")

    within = Target("value", "≤", 30)
    for kind, ceiling in (("immediate", "0"), ("under a ceiling", rate), ("spread", "0")):
        cluster.sql.run(f"SET bulk_io.max_write_rate = '{ceiling}'")
        measure = partial(_estimate_errors, cluster, pages, spread=kind == "spread")
        trials = bench.alternate(5 if kind == "immediate" else 2, {"ours": measure})
        bench.report(trials, "finish", (f"{kind}: error of estimated_finish", "%"), within)
        if kind != "spread":
            bench.report(trials, "backlog", (f"{kind}: error of the backlog's time", "%"), within)


def drain(bench: Bench) -> None:
    settings = {"shared_buffers": "512MB"}
    cluster = bench.cluster(settings)
    pgbench.initialize(cluster, bench.pick(20, 2))

    def measure(chosen: Settings) -> Sample:
        cluster.start(chosen)
        with pgbench.running(cluster, "--skip-some-updates", "--rate=1000", may_abort=True):
            time.sleep(bench.pick(10, 1))
            if cluster.has_extension:
                verify(cluster.sql.value("SELECT bulk_io_flush()") > 0, "the drain wrote nothing")
            cluster.stop()
        logged = cluster.logged_checkpoints()[-1]
        return {"buffers": logged.buffers, "time": logged.write_time + logged.sync_time}

    trials = bench.alternate(1, each(bench.both(settings), measure))
    bench.report(trials, "buffers", ("buffers written at shutdown", ""), Target("ratio", "<", 0.1))
    bench.report(trials, "time", ("shutdown checkpoint", "s"))


def polling(bench: Bench) -> None:
    pages = bench.pages(512)
    cluster = _loaded_cluster(bench, pages)
    query = "SELECT " + ", ".join(f"(SELECT count(*) FROM bulk_io_{view})" for view in POLLED_VIEWS)
    watcher = bench.cleanup.enter_context(cluster.connect())
    # The first reading dirties catalog pages with hint bits.
    watcher.run(query)
    cluster.sql.run("CHECKPOINT")

    def measure(polled: bool) -> Sample:
        tables.dirty(cluster.sql, "t")
        with sampling(partial(watcher.run, query)) if polled else nullcontext():
            return tables.checkpoint(cluster, pages)

    trials = bench.alternate(7, each({"unwatched": False, "polled": True}, measure))
    bench.report(trials, "time", ("checkpoint", "s"), Target("ratio", "≤", 1.1), ("unwatched", "polled"))


WORKLOADS = (
    Workload("backup-start", backup_start, 25, "a spread backup starts with 200 dirty pages", unpatched=True),
    Workload("ceilings", ceilings, 15, "max_write_rate and max_iops over any 2 s"),
    Workload("estimates", estimates, 20, "accuracy of bulk_io_progress and bulk_io_backlog"),
    Workload("drain", drain, 27, "shutdown under load, after bulk_io_flush()"),
    Workload("polling", polling, 18, "a checkpoint while the views are read every 10 ms"),
)
