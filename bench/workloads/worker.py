"""The worker: how it writes an unpatched server's spread checkpoints, and what it costs when idle."""

import time

from bench import pgbench, volumes
from bench.cluster import WORKER, Settings
from bench.harness import Bench, Workload, each
from bench.results import Sample, Target
from bench.system import GIB, cpu_seconds, need_memory, proc_number, wait_until
from bench.volumes import COMMON, Rig

# The shortest that the server allows.
TIMEOUT_SECONDS = 30
CHECKPOINTS = 3
IDLE_SECONDS = 30
# After a start, the estimates are renewed less and less often.
SETTLING_SECONDS = 10
LARGE: Settings = {
    "shared_buffers": "8GB",
    "max_connections": 2000,
    "bulk_io.max_shutdown_time": "5s",
    "bulk_io.max_recovery_time": "30s",
}


def timed(bench: Bench) -> None:
    """The pool holds all the data, so only checkpoints write."""
    settings: Settings = {"shared_buffers": "512MB", "checkpoint_timeout": f"{TIMEOUT_SECONDS}s"}
    rig = Rig(bench, COMMON, settings, size=2 * GIB)
    cluster = rig.cluster
    count = bench.pick(CHECKPOINTS, 1)

    def measure(chosen: Settings) -> Sample:
        # Updates move rows, so a second run on the same table would dirty other pages.
        rig.load_pgbench(32)
        rig.start(chosen, pgbench.ACCOUNTS, f"{pgbench.ACCOUNTS}_pkey")
        if cluster.has_extension:
            cluster.sql.run("SELECT bulk_io_reset()")
        first = len(cluster.logged_checkpoints())
        with rig.device.limited(COMMON), pgbench.running(cluster, *volumes.LOAD) as log:
            time.sleep(count * TIMEOUT_SECONDS)
            wait_until(
                lambda: len(cluster.logged_checkpoints()) >= first + count,
                "the last checkpoint",
                timeout=2 * TIMEOUT_SECONDS,
            )
        cores = sum(one.buffers for one in cluster.logged_checkpoints()[first : first + count])
        if not cluster.has_extension:
            return {"writes": cores, "p99": log.p99_ms()}
        cluster.last_checkpoint()
        share = "SELECT 100.0 * sum(buffers_written) / sum(buffers_planned) FROM bulk_io_checkpoints"
        return {
            "writes": cluster.sql.value("SELECT buffers_written FROM bulk_io_totals")
            + (0 if cluster.is_patched else cores),
            "p99": log.p99_ms(),
            "share": float(cluster.sql.value(share)),
        }

    trials = bench.alternate(1, each(volumes.sides(bench, settings), measure))
    bench.report(trials, "share", ("planned pages written by the extension", "%"), Target("value", "≥", 95))
    volumes.report(bench, trials, "writes", ("page writes", ""), Target("ratio", "≤", 1.05))
    volumes.report(bench, trials, "p99", ("p99", "ms"))


def idle(bench: Bench) -> None:
    """The buffers stay untouched, so the large server needs memory only for their headers."""
    need_memory(GIB)
    cluster = bench.cluster(bench.ours({}))
    seconds = bench.pick(IDLE_SECONDS, 1)

    def counts(worker: int) -> Sample:
        return {
            "wakes": proc_number(f"{worker}/status", "voluntary_ctxt_switches") / seconds,
            "written": proc_number(f"{worker}/io", "wchar"),
            "cpu": 100 * cpu_seconds(worker) / seconds,
        }

    def measure() -> Sample:
        worker = cluster.pid_of(WORKER)
        time.sleep(bench.pick(SETTLING_SECONDS, 1))
        before = counts(worker)
        time.sleep(seconds)
        return {name: count - before[name] for name, count in counts(worker).items()}

    trials = bench.alternate(1, {"ours": measure})
    bench.report(trials, "wakes", ("wake-ups a second", ""), Target("value", "≤", 10))
    bench.report(trials, "written", ("bytes written", ""), Target("value", "≤", 0))

    cluster.start(bench.ours(LARGE))
    trials = bench.alternate(1, {"ours": measure})
    bench.report(trials, "cpu", ("CPU with 8 GB of buffers and both limits", "%"), Target("value", "≤", 0.5))


WORKLOADS = (
    Workload("timed", timed, 370, "timed checkpoints under load on a cloud volume", unpatched=True),
    Workload("idle", idle, 90, "the worker of an idle server", by_default=False, unpatched=True),
)
