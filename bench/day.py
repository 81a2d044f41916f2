"""A server in production, in small: what its clients feel of some work, until long after that has ended."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import NamedTuple

from bench import flusher, pgbench
from bench.cluster import Cluster, Settings
from bench.harness import Bench, Trials
from bench.results import Sample
from bench.slow_device import SlowDevice, Volume
from bench.system import GIB, MIB, device_counts, need_memory
from bench.volumes import COMMON

VOLUME_BYTES = 4 * GIB

# Of the time before the work.  In the rest the clients connect, and fill their caches.
CALM_SHARE = 0.75

PRODUCTION: Settings = {
    "shared_buffers": "128MB",
    "autovacuum": "on",
    "checkpoint_timeout": "5min",
    "min_wal_size": "80MB",
    "max_wal_size": "1500MB",
}

# All that stock's settings can do against these stalls.  Its WAL files are made beforehand, too.
TUNED: Settings = {
    "backend_flush_after": "256kB",
    "bgwriter_delay": "10ms",
    "bgwriter_lru_maxpages": 1000,
    "bgwriter_lru_multiplier": 4,
    "vacuum_cost_delay": 2,
    "min_wal_size": "1500MB",
}
TUNED_WAL_SEGMENTS = 90


class Phase(NamedTuple):
    """Where the work falls in the cycle of checkpoints."""

    settings: Settings
    delay: float = 0


# One for each round, in turn.  In the first, the flusher comes before any checkpoint.
PHASES = (Phase({}), Phase({"checkpoint_timeout": "30s"}), Phase({"checkpoint_timeout": "30s"}, delay=15))


def _nothing(_: Cluster) -> None:
    pass


@dataclass(frozen=True)
class Day:
    """The clients run for `seconds`, and until `aftermath` after the work, which begins at `lead_in`."""

    work: Callable[[Cluster], object] | None = None
    prepare: Callable[[Cluster], object] = _nothing
    settings: Settings = field(default_factory=dict)
    volume: Volume = COMMON
    scale: int = 2
    # pgbench's options, or None for no clients.
    load: Sequence[str] | None = ("--skip-some-updates", "--client=16", "--rate=200")
    seconds: float = 55
    lead_in: float = 8
    aftermath: float = 40
    phases: Sequence[Phase] = PHASES
    # Called once the server has been restarted for the run.
    before_run: Callable[[Cluster], object] = _nothing
    has_tuned_side: bool = True


@dataclass
class Run:
    """The times are Unix times, and the log begins with the work.  `calm` is what came before."""

    log: pgbench.Log
    calm: pgbench.Log
    start: float
    end: float
    requests: int
    written_bytes: int

    def sample(self) -> Sample:
        """A figure is absent if the clients sent too little for it, as a heartbeat can."""
        felt = {}
        if len(self.log.transactions) > 1:
            felt = {
                "p99": self.log.p99_ms(),
                "p99.9": self.log.quantile_ms(0.999),
                "worst": self.log.quantile_ms(1),
                "throughput": self.log.tps(),
            }
        during = self.log.due_between(self.start, self.end)
        after = self.log.due_between(self.end, float("inf"))
        if after.transactions:
            felt["worst after"] = after.quantile_ms(1)
        if self.calm.transactions and during.transactions:
            felt["p99 over calm"] = during.p99_ms() / self.calm.p99_ms()
        return {
            **felt,
            "time": self.end - self.start,
            "requests": self.requests,
            "written": self.written_bytes / MIB,
        }


def prepare(bench: Bench, day: Day, cluster: Cluster, is_tuned: bool) -> None:
    pgbench.initialize(cluster, bench.pick(day.scale, 1))
    day.prepare(cluster)
    if is_tuned:
        cluster.stock_up_wal(bench.pick(TUNED_WAL_SEGMENTS, 2))
    cluster.sql.run("CHECKPOINT")
    # This starts the clock of the checkpoints, and empties the pool.
    cluster.start(cluster.settings)
    os.sync()
    day.before_run(cluster)


def _work(bench: Bench, day: Day, cluster: Cluster, delay: float) -> tuple[float, float]:
    """Returns its start and its end, once the run is over."""
    pace = bench.pick(1, 0.04)
    began = time.time()
    time.sleep((day.lead_in + delay) * pace)
    start = time.time()
    if day.work is not None:
        day.work(cluster)
    end = time.time()
    time.sleep(max(began + (day.seconds + delay) * pace - end, day.aftermath * pace))
    return start, end


class Lived(NamedTuple):
    log: pgbench.Log
    start: float
    end: float
    flusher_visits: list[flusher.Visit]


def live(bench: Bench, day: Day, device: SlowDevice, cluster: Cluster, delay: float = 0) -> Lived:
    with device.limited(day.volume), flusher.at_defaults(device.path) as visits:
        if day.load is None:
            log, (start, end) = pgbench.Log([]), _work(bench, day, cluster, delay)
        else:
            with pgbench.running(cluster, *day.load) as log:
                start, end = _work(bench, day, cluster, delay)
    return Lived(log, start, end, visits)


def _run(bench: Bench, day: Day, device: SlowDevice, cluster: Cluster, delay: float) -> Run:
    before = device_counts(device.path)
    log, start, end, _ = live(bench, day, device, cluster, delay)

    # What is still in the kernel's cache has to be written some time.
    cluster.stop("immediate")
    os.sync()
    counts = device_counts(device.path).since(before)
    calm = log.due_between(start - CALM_SHARE * day.lead_in, start)
    return Run(log.due_between(start, float("inf")), calm, start, end, counts.writes, counts.written_bytes)


def compare(bench: Bench, day: Day, control: bool = False) -> tuple[Trials, Mapping[str, Run]]:
    """Live the day on each side, each time on a new cluster.  Also returns each side's first run."""
    need_memory(2 * VOLUME_BYTES)
    device = SlowDevice(bench, VOLUME_BYTES)
    stock = {**PRODUCTION, **day.settings}
    sides = {"stock": stock, "tuned": {**stock, **TUNED}, "ours": bench.ours(stock)}
    if not day.has_tuned_side:
        del sides["tuned"]
    sides |= {"control": stock} if control else {}
    rounds = {side: count() for side in sides}
    first: dict[str, Run] = {}

    def measure(side: str) -> Sample:
        # The commits of --against take their turns under our name, in the same rounds.
        turn = next(rounds[side]) // (1 + len(bench.options.against) if side == "ours" else 1)
        phase = day.phases[turn % len(day.phases)]
        cluster = bench.cluster({**sides[side], **phase.settings}, disk=device.path)
        prepare(bench, day, cluster, side == "tuned")
        run = _run(bench, day, device, cluster, phase.delay)
        cluster.remove()
        first.setdefault(side, run)
        return run.sample()

    return bench.alternate(len(day.phases), {side: partial(measure, side) for side in sides}), first
