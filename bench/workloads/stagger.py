"""The rush of full-page images after each checkpoint begins, with and without staggering."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench import cycles, pgbench
from bench.cluster import Cluster, Settings
from bench.cycles import Cycles, WalRate, by_second
from bench.errors import verify
from bench.harness import Bench, Trials, Workload
from bench.recovery import Crash
from bench.results import Chart, Sample, Target
from bench.slow_device import SlowDevice, of_bandwidth
from bench.system import GIB, MIB, need_memory

STAGGERED: Settings = {"bulk_io.elevator": "partitioned", "bulk_io.stagger_fpw": "on"}
COMPRESSED: Settings = {"wal_compression": "lz4"}
FIXED_RATE = 2500
STEADY_ROUNDS = 3
# Two cores cannot commit FIXED_RATE transactions a second on four servers.
ROWS_AT_ONCE = 10
LIMIT_OVER_MEAN = 2
# Each flush rewrites a page of WAL.  With few clients to share a flush, those
# rewrites would take most of a limited bandwidth.
LIMITED_CLIENTS = 32
# More than three intervals fill.
WAL_SEGMENTS = 48


@dataclass(frozen=True)
class Load:
    name: str
    summary: str
    rows: int
    fill: Callable[[Cluster, int], None]
    script: str
    # The same for ROWS_AT_ONCE rows.
    batch: str
    # Counts the transactions that have committed.
    tally: str


def _fill_accounts(cluster: Cluster, rows: int) -> None:
    # With room in each page the updates are heap-only from the first, as they become in time.
    pgbench.initialize(cluster, rows // pgbench.ACCOUNTS_PER_SCALE, "--fillfactor=95")


def _fill_events(cluster: Cluster, rows: int) -> None:
    # An index that is built afterwards has equally full pages, which then all split together.
    cluster.sql.run("CREATE TABLE events (id uuid PRIMARY KEY, at timestamptz DEFAULT now())")
    cluster.sql.run(f"INSERT INTO events SELECT md5(generate_series(1, {rows})::text)::uuid")


UPDATES = Load(
    "updates",
    "hot updates",
    1_000_000,
    _fill_accounts,
    "\\set aid random(1, {rows})\nUPDATE pgbench_accounts SET abalance = abalance + 1 WHERE aid = :aid;",
    "UPDATE pgbench_accounts SET abalance = abalance + 1 WHERE aid = ANY "
    f"(ARRAY(SELECT random(1, {{rows}}) FROM generate_series(1, {ROWS_AT_ONCE})));",
    "SELECT sum(abalance) FROM pgbench_accounts",
)
UUIDS = Load(
    "uuids",
    "random-UUID inserts",
    3_000_000,
    _fill_events,
    "INSERT INTO events VALUES (gen_random_uuid());",
    f"INSERT INTO events SELECT gen_random_uuid() FROM generate_series(1, {ROWS_AT_ONCE});",
    "SELECT count(*) - {rows} FROM events",
)


class Comparison:
    """Stock clusters and staggering ones under the same load, and the last run of each."""

    def __init__(
        self,
        bench: Bench,
        load: Load,
        sides: Sequence[str] = ("stock", "ours"),
        wal_disk: Path | None = None,
        batched: bool = False,
    ) -> None:
        self.bench = bench
        self.rows = bench.pick(load.rows, pgbench.ACCOUNTS_PER_SCALE)
        self.runs: dict[str, Cycles] = {}
        script = bench.folder / "load.sql"
        script.write_text((load.batch if batched else load.script).format(rows=self.rows))
        self.flat_out = [f"--file={script}"]
        self.rate = bench.pick(FIXED_RATE, 200) // (ROWS_AT_ONCE if batched else 1)
        self.steady = [*self.flat_out, f"--rate={self.rate}"]

        pool: Settings = {"shared_buffers": bench.pick("1GB", "128MB")}
        ours = bench.ours({**pool, **STAGGERED})
        settings = {
            "stock": pool,
            "ours": ours,
            "lz4": {**pool, **COMPRESSED},
            "ours with lz4": {**ours, **COMPRESSED},
        }
        self.clusters = {side: bench.cluster(settings[side], wal_disk) for side in sides}
        for side, cluster in self.clusters.items():
            bench.say(f"loading {side}")
            load.fill(cluster, self.rows)
            cluster.stock_up_wal(bench.pick(WAL_SEGMENTS, 2))

    def record(self, side: str, run: Cycles) -> Sample:
        self.runs[side] = run
        transactions = sum(run.committed)
        return {
            "peak/mean": run.wal.peak / run.wal.mean,
            "peak": run.wal.peak,
            "mean": run.wal.mean,
            "tps": transactions / len(run.wal.seconds),
            "deviation": run.due.deviation_ms(),
            "pages": sum(checkpoint.buffers for checkpoint in run.checkpoints),
            "p99": run.due.p99_ms(),
            "total": sum(run.wal.seconds),
            "each": sum(run.wal.seconds) * MIB / transactions,
            "checkpoints": len(run.checkpoints),
        }

    def report_peak(self, trials: Trials) -> None:
        self.bench.report(trials, "peak/mean", ("WAL a second: peak / mean", ""), Target("value", "≤", 1.6))
        self.bench.report(trials, "peak", ("WAL a second: peak", "MB"))

    def report_work(self, trials: Trials, rate_target: Target | None) -> None:
        report = partial(self.bench.report, trials)
        report("mean", ("WAL a second: mean", "MB"))
        report("tps", ("throughput", "tps"), rate_target)
        report("total", ("total WAL", "MB"))
        report("each", ("WAL a transaction", "bytes"), Target("ratio", "≤", 1.05))
        report("pages", ("pages written by checkpoints", ""))
        report("checkpoints", ("timed checkpoints, ours all staggered", ""))

    def report_work_at_rate(self, trials: Trials) -> None:
        # A server that falls behind is not at a fixed rate.
        self.report_work(trials, Target("value", "≥", 0.99 * self.rate))

    def plot(self, name: str, title: str) -> None:
        wal = {side: by_second(run.wal.seconds) for side, run in self.runs.items()}
        rates = {side: by_second(run.committed) for side, run in self.runs.items()}
        self.bench.plot(Chart(f"{name}-wal", "seconds", "MB of WAL a second", {title: wal}))
        self.bench.plot(Chart(f"{name}-rate", "seconds", "transactions a second", {title: rates}))


def flat_out(load: Load, bench: Bench) -> None:
    pair = Comparison(bench, load)

    def measure(side: str) -> Sample:
        return pair.record(side, cycles.run(bench, pair.clusters[side], pair.flat_out))

    trials = bench.alternate(1, {side: partial(measure, side) for side in pair.clusters})
    pair.report_peak(trials)
    pair.report_work(trials, None)
    pair.plot(f"stagger-{load.name}", f"{load.summary}, flat out")


def _run_at_once(bench: Bench, sides: Comparison) -> list[Cycles]:
    for cluster in sides.clusters.values():
        cycles.wait_until_due(cluster)
    with ThreadPoolExecutor() as pool:
        try:
            return list(pool.map(lambda twin: cycles.run(bench, twin, sides.steady), sides.clusters.values()))
        except KeyboardInterrupt:
            # The threads end when their servers do.
            for cluster in sides.clusters.values():
                cluster.stop("immediate")
            raise


def _rounds_at_once(bench: Bench, sides: Comparison) -> tuple[Trials, dict[str, int]]:
    """The sides run at once: at a fixed rate, the WAL that each writes does not depend on its speed.

    Also returns how many transactions each side has committed.
    """
    trials: Trials = {side: [] for side in sides.clusters}
    committed = dict.fromkeys(sides.clusters, 0)
    for _ in range(bench.rounds(STEADY_ROUNDS)):
        bench.say(f"running all sides at {sides.rate} tps")
        for side, run in zip(sides.clusters, _run_at_once(bench, sides), strict=True):
            trials[side].append(sides.record(side, run))
            committed[side] += run.transactions_with_warm_up
    return trials, committed


def compressed(load: Load, bench: Bench) -> None:
    sides = Comparison(bench, load, ("stock", "ours", "lz4", "ours with lz4"), batched=True)
    trials, _ = _rounds_at_once(bench, sides)
    for metric, title, target in (
        ("peak/mean", ("WAL a second: peak / mean", ""), None),
        ("peak", ("WAL a second: peak", "MB"), None),
        ("mean", ("WAL a second: mean", "MB"), None),
        # pgbench draws the times at random, and a run of batches has only 30,000: 1% is under two deviations.
        ("tps", ("throughput", "tps"), Target("value", "≥", 0.97 * sides.rate)),
    ):
        for side in ("ours", "lz4", "ours with lz4"):
            bench.report(trials, metric, title, target, ("stock", side))
    sides.plot(f"stagger-{load.name}-lz4", f"{load.summary}, {sides.rate * ROWS_AT_ONCE} rows a second")


def steady(load: Load, bench: Bench) -> None:
    sides = Comparison(bench, load)
    trials, committed = _rounds_at_once(bench, sides)
    crashes = {side: Crash(cluster) for side, cluster in sides.clusters.items()}
    sides.report_peak(trials)
    sides.report_work_at_rate(trials)
    sides.plot(f"stagger-{load.name}-steady", f"{load.summary}, {sides.rate} a second")

    def recover(side: str) -> Sample:
        return crashes[side].recover(load.tally.format(rows=sides.rows), committed[side])

    trials = bench.alternate(5, {side: partial(recover, side) for side in ("stock", "ours")})
    skipped = "recovery starts from a staggered checkpoint" in sides.clusters["ours"].log()
    verify(skipped, "our recovery did not start from a staggered checkpoint")
    bench.report(trials, "redo", ("crash recovery: redo", "s"), Target("ratio", "≤", 1.1))
    bench.report(trials, "outage", ("crash recovery: until connections are accepted", "s"))
    bench.report(trials, "replayed", ("crash recovery: WAL replayed", "MB"))


def limited(load: Load, bench: Bench) -> None:
    wal_size = bench.pick(4 * GIB, 384 * MIB)
    need_memory(2 * wal_size)
    device = SlowDevice(bench, wal_size)
    sides = Comparison(bench, load, ("stock", "ours", "lz4"), device.path)
    warm_ups: list[WalRate] = []

    def bandwidth() -> float:
        # A quick run's warm-up has no checkpoint, and so almost no WAL.
        return bench.pick(LIMIT_OVER_MEAN * warm_ups[0].mean, 4.0)

    @contextmanager
    def limit(cluster: Cluster, warm_up: WalRate) -> Iterator[None]:
        # Stock runs first, and its first warm-up sets the limit for every run.
        warm_ups.append(warm_up)
        segments = cluster.wal_segments()
        with device.limited(of_bandwidth(bandwidth() * MIB)):
            yield
        verify(cluster.wal_segments() <= segments, "filling new WAL segments took some of the bandwidth")

    def measure(side: str) -> Sample:
        cluster, options = sides.clusters[side], [*sides.steady, f"--client={LIMITED_CLIENTS}"]
        sample = sides.record(side, cycles.run(bench, cluster, options, partial(limit, cluster)))
        if side == "stock":
            sample["unlimited peak"] = warm_ups[0].peak
        return {**sample, "limit": bandwidth()}

    trials = bench.alternate(1, {side: partial(measure, side) for side in sides.clusters})
    bench.report(trials, "deviation", ("latency: standard deviation", "ms"), Target("ratio", "≤", 1 / 3))
    for baseline in ("stock", "lz4"):
        bench.report(trials, "p99", ("latency: p99", "ms"), sides=(baseline, "ours"))
    bench.report(trials, "limit", ("WAL bandwidth", "MB/s"))
    stock_alone = ("", "stock")
    above_limit = Target("value", ">", trials["stock"][0]["limit"])
    bench.report(
        trials, "unlimited peak", ("WAL a second: peak before the limit", "MB"), above_limit, stock_alone
    )
    sides.report_work_at_rate(trials)
    name, title = (
        f"stagger-{load.name}-limited",
        f"{load.summary}, {sides.rate} a second, WAL bandwidth limited",
    )
    sides.plot(name, title)
    slowest = {side: run.due.slowest_ms(run.start) for side, run in sides.runs.items()}
    bench.plot(Chart(f"{name}-latency", "seconds", "greatest latency, ms", {title: slowest}))


WORKLOADS = tuple(
    Workload(
        f"stagger-{load.name}{suffix}",
        partial(mode, load),
        seconds,
        f"staggering: {load.summary} {summary}",
        by_default=False,
        servers=("stagger",),
    )
    for load in (UPDATES, UUIDS)
    for suffix, mode, seconds, summary in (
        ("", flat_out, 340, "flat out"),
        ("-steady", steady, 540, "at a fixed rate, then a crash"),
        ("-lz4", compressed, 520, "at a fixed rate, with and without lz4"),
        ("-limited", limited, 500, "with WAL bandwidth limited"),
    )
)
