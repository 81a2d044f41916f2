"""The limits on shutdown and recovery, and a promotion, on a cloud volume."""

import os
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count

from bench import pgbench, tables
from bench.cluster import Cluster, Settings
from bench.harness import Bench, Sides, Trials, Workload, each, least
from bench.results import Sample, Target
from bench.slow_device import Volume
from bench.system import GIB, MIB, timed, wait_until
from bench.volumes import COMMON, Rig

STOP_VOLUME = Volume(2000, 125, service_ms=0.7)
STOP_LIMIT = 3
STOP_LOAD = ("--skip-some-updates", "--client=16", "--rate=700")
# Stock has only max_wal_size to meet a limit with.  It gets the size that the
# load's rate and the limit call for, and a smaller one; the faster is "tuned".
TUNINGS = ("small WAL", "smaller WAL")
STOP_WAL = ("96MB", "32MB")
RECOVERY_LIMIT = 4
COSTLY_LIMIT = 3
# No load here comes near it.
FAR_LIMIT = "1h"
PROMOTED_PAGES = 8000


def _price(cluster: Cluster, since: int, log: pgbench.Log, seconds: float) -> Sample:
    """What it cost to get so far."""
    pages = sum(one.buffers for one in cluster.logged_checkpoints()[since:])
    if cluster.has_extension:
        ours = "SELECT buffers_written FROM bulk_io_deadlines WHERE setting ~ 'shutdown'"
        if not cluster.is_patched:
            ours = f"SELECT buffers_written + ({ours}) FROM bulk_io_totals"
        pages += int(cluster.sql.value(ours))
    return {"p99": log.p99_ms(), "writes": pages / seconds}


def _report_price(bench: Bench, trials: Trials, baseline: str) -> None:
    for side in trials:
        for metric, title in (
            ("p99", ("p99", "ms")),
            ("writes", ("checkpoints' and the limit's page writes", "/s")),
        ):
            if side != baseline and metric in trials[side][0]:
                bench.report(trials, metric, title, sides=(baseline, side))
        if side != baseline and "wal" in trials[side][0]:
            bench.report(trials, "wal", ("WAL", "MiB/s"), sides=(baseline, side))


def _wal_position(cluster: Cluster) -> float:
    return float(cluster.sql.value("SELECT pg_current_wal_lsn() - '0/0'")) / MIB


def _begin(cluster: Cluster) -> int:
    """Returns the number of checkpoints that are not to be counted."""
    if cluster.has_extension:
        cluster.sql.run("SELECT bulk_io_reset()")
    os.sync()
    return len(cluster.logged_checkpoints())


def _tunings(settings: Settings, wal_sizes: Sequence[str]) -> dict[str, Settings]:
    return {
        side: {**settings, "max_wal_size": size, "min_wal_size": size}
        for side, size in zip(TUNINGS, wal_sizes, strict=True)
    }


def _with_tuned(trials: Trials, metric: str) -> Trials:
    return {**trials, "tuned": trials[least({side: trials[side] for side in TUNINGS}, metric)]}


def _stop_sides(bench: Bench, settings: Settings, far: bool) -> dict[str, Settings]:
    limits = {"ours": f"{STOP_LIMIT}s", **({"far limit": FAR_LIMIT} if far else {})}
    limited = {
        side: bench.ours({**settings, "bulk_io.max_shutdown_time": limit}) for side, limit in limits.items()
    }
    # The tunings come last, since they remove the spare segments of WAL.
    return {"stock": settings, **limited, **_tunings(settings, STOP_WAL)}


def stop(bench: Bench) -> None:
    settings: Settings = {"shared_buffers": "2GB"}
    rig = Rig(bench, STOP_VOLUME, settings, size=4 * GIB)
    cluster = rig.cluster
    seconds = bench.pick(50, 2)
    rig.load_pgbench(32, scale=100)
    # An update moves its row, so the same rows again would dirty other pages.
    seeds = count(1)

    def measure(chosen: Settings) -> Sample:
        rig.start(chosen, pgbench.ACCOUNTS, f"{pgbench.ACCOUNTS}_pkey")
        since, wal = _begin(cluster), _wal_position(cluster)
        with rig.device.limited(STOP_VOLUME):
            log = pgbench.run_for(cluster, seconds, *STOP_LOAD, seed=next(seeds))
            sample = {**_price(cluster, since, log, seconds), "wal": (_wal_position(cluster) - wal) / seconds}
            return {"stop": timed(cluster.stop), **sample}

    trials = _with_tuned(bench.alternate(1, each(_stop_sides(bench, settings, far=True), measure)), "stop")
    bench.report(trials, "stop", ("fast stop", "s"), Target("value", "≤", 1.1 * STOP_LIMIT))
    bench.report(trials, "stop", ("fast stop", "s"), sides=("tuned", "ours"))
    _report_price(bench, trials, "stock")


def standby_stop(bench: Bench) -> None:
    """Only the standby is on the volume.  It writes at its stop only if it has replayed a new checkpoint."""
    settings: Settings = {"shared_buffers": "2GB"}
    rig = Rig(bench, STOP_VOLUME, settings, size=4 * GIB)
    primary = bench.cluster({**settings, "fsync": "off"})
    pgbench.initialize(primary, bench.pick(100, 1))
    standby = rig.cluster
    standby.follow(primary)
    seeds = count(1)

    def measure(chosen: Settings) -> Sample:
        # A standby's restartpoints follow its primary's checkpoints.
        primary.reload({name: value for name, value in chosen.items() if name.endswith("_wal_size")})
        standby.start(chosen)
        standby.catch_up(primary)
        os.sync()
        with rig.device.limited(STOP_VOLUME):
            with pgbench.running(primary, *STOP_LOAD, seed=next(seeds)):
                time.sleep(bench.pick(50, 2))
                primary.sql.run("CHECKPOINT")
            standby.catch_up(primary)
            return {"stop": timed(standby.stop)}

    trials = _with_tuned(bench.alternate(1, each(_stop_sides(bench, settings, far=False), measure)), "stop")
    bench.report(trials, "stop", ("fast stop of a standby", "s"), Target("value", "≤", 1.1 * STOP_LIMIT))
    bench.report(trials, "stop", ("fast stop of a standby", "s"), sides=("tuned", "ours"))


@dataclass(frozen=True)
class WalKind:
    """A pool, a table, and the transactions that update it."""

    pool: str
    rows: int
    row_bytes: int
    # Each update must find room on its page.
    fillfactor: int
    condition: str
    load: Sequence[str]
    # The max_wal_size that stock replays in about the limit's time, and a smaller one.
    wal_sizes: tuple[str, str]


def _at_random(rows: int, at_once: int) -> str:
    return f"id = ANY (ARRAY(SELECT (random() * {rows})::int FROM generate_series(1, {at_once})))"


WAL_KINDS = {
    "images": WalKind(
        "1GB", 400_000, 1000, 80, _at_random(400_000, 4), ("--client=4", "--rate=200"), ("96MB", "32MB")
    ),
    "small": WalKind("1GB", 2000, 1, 30, "true", ("--client=1", "--rate=120"), ("512MB", "192MB")),
    "random": WalKind(
        "8MB", 400_000, 40, 60, _at_random(400_000, 100), ("--client=1", "--rate=200"), ("64MB", "32MB")
    ),
}


def _load_table(cluster: Cluster, kind: WalKind, rows: int) -> None:
    cluster.sql.run(
        f"""CREATE TABLE t (id int, n int, pad text) WITH (fillfactor = {kind.fillfactor});
        INSERT INTO t SELECT g, 0, repeat('x', {kind.row_bytes}) FROM generate_series(1, {rows}) g;
        CREATE INDEX ON t (id)"""
    )
    cluster.sql.run("VACUUM ANALYZE t")


def recovery(kind: WalKind, bench: Bench) -> None:
    """The server is stopped at once, so the kernel's cache survives."""
    settings: Settings = {"shared_buffers": kind.pool, "min_wal_size": "1GB"}
    rig = Rig(bench, COMMON, settings, size=4 * GIB)
    cluster = rig.cluster
    _load_table(cluster, kind, bench.pick(kind.rows, 2000))
    cluster.stock_up_wal(bench.pick(48, 4))
    script = bench.folder / "load.sql"
    script.write_text(f"UPDATE t SET n = n + 1 WHERE {kind.condition}")
    moments = random.Random(1)

    def crash(chosen: Settings, seconds: float) -> Sample:
        rig.start(chosen, "t")
        cluster.sql.run("CHECKPOINT")
        since, wal = _begin(cluster), _wal_position(cluster)
        with rig.device.limited(COMMON):
            log = pgbench.run_for(cluster, seconds, f"--file={script}", *kind.load)
            sample = {**_price(cluster, since, log, seconds), "wal": (_wal_position(cluster) - wal) / seconds}
            if cluster.has_extension:
                sample["estimate"] = (
                    cluster.sql.value("SELECT estimated_recovery_time FROM bulk_io_backlog") / 1000
                )
            cluster.stop("immediate")
            outage = cluster.timed_start()
        if cluster.has_extension:
            sample["error"] = abs(sample["estimate"] - outage) / max(outage / 2, 1)
        return {"recovery": outage, **sample}

    def at_random(chosen: Settings) -> Callable[[], Sample]:
        return lambda: crash(chosen, bench.pick(moments.uniform(25, 35), 2))

    unlimited = bench.ours(settings)
    limited = bench.ours({**settings, "bulk_io.max_recovery_time": f"{RECOVERY_LIMIT}s"})
    trials = bench.alternate(1, {"stock": at_random(settings), "no limit": at_random(unlimited)})
    for side, chosen in {"ours": limited, **_tunings(settings, kind.wal_sizes)}.items():
        trials |= bench.alternate(2, {side: at_random(chosen)})

    bench.report(trials, "recovery", ("recovery", "s"), sides=("", "no limit"))
    bench.report(trials, "estimate", ("estimate from the defaults", "s"), sides=("", "no limit"))
    worst: Trials = {
        side: [{name: max(row[name] for row in rows) for name in rows[0]}] for side, rows in trials.items()
    }
    worst = _with_tuned(worst, "recovery")
    bench.report(
        worst,
        "recovery",
        ("longest recovery", "s"),
        Target("value", "≤", 1.2 * RECOVERY_LIMIT),
        ("no limit", "ours"),
    )
    bench.report(worst, "recovery", ("longest recovery", "s"), sides=("tuned", "ours"))
    title = ("largest error of the estimate, over the 50% or 1 s allowed", "")
    bench.report(worst, "error", title, Target("value", "≤", 1), ("", "ours"))
    _report_price(bench, worst, "no limit")


def _one_by_one(commands: str, number: int) -> list[str]:
    """The commands, for each number in place of "#"."""
    return [command for n in range(number) for command in commands.replace("#", str(n)).split(";")]


@dataclass(frozen=True)
class CostlyKind:
    """What to do for each of so many objects: before a checkpoint, and then before the crash."""

    number: int
    before: str
    commands: str
    on_standby: bool = False


COSTLY_KINDS = {
    "dropped tables": CostlyKind(1500, "CREATE TABLE t# (n int)", "DROP TABLE t#"),
    "truncated tables": CostlyKind(1500, "CREATE TABLE t# (n int)", "TRUNCATE t#"),
    "created databases": CostlyKind(20, "", "CREATE DATABASE d#"),
    "a standby's created and dropped tables": CostlyKind(800, "", "CREATE TABLE t# ();DROP TABLE t#", True),
    "a standby's copied and dropped databases": CostlyKind(
        60, "", "CREATE DATABASE d# STRATEGY file_copy;DROP DATABASE d#", True
    ),
}


def _crash_after(primary: Cluster, cluster: Cluster, kind: CostlyKind, number: int) -> Sample:
    """Crash `cluster`, which is the primary or its standby."""
    estimate = "SELECT estimated_recovery_time / 1000 FROM bulk_io_backlog"
    primary.sql.run(";".join(_one_by_one(kind.before, number)))
    primary.sql.run("CHECKPOINT")
    if cluster is not primary:
        cluster.follow(primary)
        cluster.start(primary.settings)
    os.sync()
    for command in _one_by_one(kind.commands, number):
        primary.sql.run(command)
    if cluster is not primary:
        cluster.catch_up(primary)
    sample = {"estimate": cluster.sql.value(estimate)} if cluster.has_extension else {}
    cluster.stop("immediate")
    return {"recovery": cluster.timed_start(), **sample}


def costly_recovery(bench: Bench) -> None:
    """Each crash has a new cluster, so nothing has been learnt.  The data is on the machine's own disk."""
    settings: Settings = {"shared_buffers": bench.pick("8GB", "128MB")}
    limited = bench.ours({**settings, "bulk_io.max_recovery_time": f"{COSTLY_LIMIT}s"})
    moments = random.Random(1)

    def crash(kind: CostlyKind, share: float, chosen: Settings) -> Sample:
        primary = bench.cluster(chosen)
        cluster = bench.cluster({}) if kind.on_standby else primary
        sample = _crash_after(primary, cluster, kind, round(kind.number * share / bench.pick(1, 10)))
        cluster.stop("immediate")
        primary.stop("immediate")
        return sample

    def crash_at_random(kind: CostlyKind) -> Sample:
        return crash(kind, moments.uniform(0.5, 1), limited)

    for name, kind in COSTLY_KINDS.items():
        whole = {"stock": settings, "no limit": bench.ours(settings)}
        trials = bench.alternate(1, each(whole, partial(crash, kind, 1)))
        trials |= bench.alternate(3, {"ours": partial(crash_at_random, kind)})
        trials["ours"] = [max(trials["ours"], key=lambda row: row["recovery"])]
        bench.report(
            trials, "recovery", (f"{name}: longest recovery", "s"), Target("value", "≤", 1.1 * COSTLY_LIMIT)
        )
        bench.report(trials, "estimate", (f"{name}: estimate", "s"), sides=("", "no limit"))


def promotion(bench: Bench) -> None:
    settings: Settings = {"shared_buffers": "512MB", "checkpoint_timeout": "60s"}
    rig = Rig(bench, COMMON, settings, size=2 * GIB)
    standby = rig.cluster
    primary = bench.cluster({"shared_buffers": "512MB", "fsync": "off"})
    pages = bench.pick(4 * PROMOTED_PAGES, 400)
    tables.load(primary.sql, "t", pages)
    blocks = tables.random_quarter(pages)

    def measure(flat_out: bool, chosen: Settings) -> Sample:
        standby.follow(primary)
        standby.start(chosen)
        tables.dirty(primary.sql, "t", blocks)
        standby.catch_up(primary)
        os.sync()

        def promote() -> None:
            standby.sql.run("SELECT pg_promote()")
            if flat_out:
                standby.sql.run("CHECKPOINT")
            timeline = "SELECT timeline_id > 1 FROM pg_control_checkpoint()"
            wait_until(lambda: standby.sql.value(timeline), "the new timeline", timeout=120)

        with rig.device.limited(COMMON):
            return {"time": timed(promote)}

    sides: Sides = {
        "stock": partial(measure, False, settings),
        "stock with CHECKPOINT": partial(measure, True, settings),
        "ours": partial(measure, False, bench.ours({**settings, "bulk_io.max_write_rate": "2MB"})),
    }
    trials = bench.alternate(1, sides)
    title = ("promotion until pg_control has the timeline", "s")
    bench.report(trials, "time", title)
    bench.report(trials, "time", title, Target("ratio", "≤", 2), ("stock with CHECKPOINT", "ours"))


WORKLOADS = (
    Workload("stop", stop, 350, f"a fast stop under load, with a limit of {STOP_LIMIT} s", unpatched=True),
    Workload("standby-stop", standby_stop, 290, "the same for a standby", unpatched=True),
    *(
        Workload(
            f"recovery-{name}",
            partial(recovery, kind),
            340,
            f"crashes with a limit of {RECOVERY_LIMIT} s on recovery: {name} records",
            unpatched=True,
        )
        for name, kind in WAL_KINDS.items()
    ),
    Workload(
        "recovery-costly",
        costly_recovery,
        420,
        f"crashes after drops and new databases, with 8 GB of buffers and a limit of {COSTLY_LIMIT} s",
        unpatched=True,
    ),
    Workload("promotion", promotion, 90, "from a promotion until pg_rewind could run", unpatched=True),
)
