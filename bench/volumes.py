"""A cluster on a simulated cloud volume, and what its clients feel of a checkpoint."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import count

from bench import pgbench, tables
from bench.cluster import Settings
from bench.harness import Bench, Trials
from bench.results import Sample, Target
from bench.slow_device import SlowDevice, Volume
from bench.system import need_memory

COMMON = Volume(3000, 125, service_ms=0.7)
SLOW = Volume(500, 100, service_ms=2)
FAST = Volume(8000, 250, service_ms=0.3, burst_ms=50)

LOAD = ("--skip-some-updates", "--client=16", "--rate=400")
PHASE_SECONDS = 30
MOST_EPISODES = 8
LEAD_IN_SECONDS = 1


def sides(bench: Bench, settings: Settings) -> dict[str, Settings]:
    """The control is stock again: it shows how far two runs of one thing differ."""
    return {**bench.both(settings), "control": settings}


def report(
    bench: Bench, trials: Trials, metric: str, title: tuple[str, str], target: Target | None = None
) -> None:
    """Ours against stock, and then the control."""
    bench.report(trials, metric, title, target)
    bench.report(trials, metric, title, sides=("stock", "control"))


@dataclass
class Episode:
    """One CHECKPOINT under load."""

    log: pgbench.Log
    start: float
    end: float

    @property
    def during(self) -> pgbench.Log:
        return self.log.due_between(self.start, self.end)


@dataclass
class Phase:
    episodes: list[Episode] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return sum(episode.end - episode.start for episode in self.episodes)

    def sample(self) -> Sample:
        return {
            "p99": pgbench.pooled(episode.during for episode in self.episodes).p99_ms(),
            "time": self.seconds / len(self.episodes),
            "first p99": self.episodes[0].during.p99_ms(),
            "checkpoints": len(self.episodes),
        }


class Rig:
    """Data and WAL share the volume, which runs at full speed except while clients are measured."""

    def __init__(self, bench: Bench, volume: Volume, settings: Settings, size: int) -> None:
        need_memory(2 * size)
        self.bench = bench
        self.volume = volume
        self.device = SlowDevice(bench, size)
        self.cluster = bench.cluster(settings, disk=self.device.path)
        self.phase_seconds = bench.pick(PHASE_SECONDS, 1)
        self._seeds = count(1)

    def load_pgbench(self, wal_segments: int, scale: int = 10) -> None:
        self.bench.say("loading")
        pgbench.initialize(self.cluster, self.bench.pick(scale, 1))
        self.cluster.stock_up_wal(self.bench.pick(wal_segments, 4))
        self.cluster.sql.run("CHECKPOINT")

    def start(self, settings: Settings, *warm: str) -> None:
        self.cluster.start(settings)
        for name in warm:
            tables.prewarm(self.cluster.sql, name)

    def run_clients(self, seconds: float, load: Sequence[str] = LOAD) -> pgbench.Log:
        os.sync()
        with self.device.limited(self.volume):
            return pgbench.run_for(self.cluster, seconds, *load, seed=next(self._seeds))

    def episode(self, load: Sequence[str] = LOAD, around: float = LEAD_IN_SECONDS) -> Episode:
        with (
            self.device.limited(self.volume),
            pgbench.running(self.cluster, *load, seed=next(self._seeds)) as log,
        ):
            time.sleep(around)
            start = time.time()
            self.cluster.sql.run("CHECKPOINT")
            end = time.time()
            # Let the transactions that were held up finish.
            time.sleep(around)
        return Episode(log, start, end)

    def phase(self, episode: Callable[[], Episode]) -> Phase:
        """Repeat it until the clients have spent a whole phase under checkpoints, unless those are short."""
        phase = Phase()
        while phase.seconds < self.phase_seconds and len(phase.episodes) < MOST_EPISODES:
            phase.episodes.append(episode())
        return phase
