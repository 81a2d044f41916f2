"""What a workload is given: clusters, alternating rounds, and a place for its figures."""

import os
import shutil
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import TypeVar

from bench.cluster import EXTENSION, Cluster, Installation, Settings
from bench.errors import verify
from bench.report import number
from bench.results import Chart, Figure, Result, Sample, Target
from bench.system import MIB, PAGE

T = TypeVar("T")
Sides = dict[str, Callable[[], Sample]]
Trials = dict[str, list[Sample]]

QUICK_DIVISOR = 32


@dataclass(frozen=True)
class Options:
    installations: list[Installation]
    disks: list[Path]
    # Of the simulated volumes.
    file_system: str
    quick: bool
    pairs: int | None
    settings: Settings
    # For each other commit to compare with, a copy of the first installation that has its extension.
    against: Mapping[str, Path]

    @property
    def installation(self) -> Installation:
        return self.installations[0]


@dataclass(frozen=True)
class Workload:
    name: str
    run: Callable[["Bench"], None]
    seconds: int
    summary: str
    by_default: bool = True
    # Variants, as scripts/lib/build.sh names them.  Clusters run on the first.
    servers: tuple[str, ...] = ("patched",)
    # Whether it also runs on a server without the patch.
    unpatched: bool = False

    def on_unpatched(self, major: int) -> "Workload":
        return replace(self, name=f"{self.name}@{major}", servers=(f"stock-{major}",))


def each(subjects: Mapping[str, T], measure: Callable[[T], Sample]) -> Sides:
    return {side: partial(measure, subject) for side, subject in subjects.items()}


def least(trials: Trials, metric: str) -> str:
    """The side with the lowest median."""
    return min(trials, key=lambda side: median(row[metric] for row in trials[side]))


class Bench:
    """One run of one workload.  Closing `cleanup` removes all that it made."""

    def __init__(self, options: Options, result: Result, cleanup: ExitStack) -> None:
        self.options = options
        self.cleanup = cleanup
        self.clusters: list[Cluster] = []
        self._result = result
        self._started = time.monotonic()
        self.folder = self._scratch(options.disks[0])
        self.second_folder = self._scratch(options.disks[-1])

    def _scratch(self, disk: Path) -> Path:
        folder = self.options.installation.make_folder(disk, "bulk_io_bench.")
        self.cleanup.callback(shutil.rmtree, folder)
        return folder

    def say(self, message: str) -> None:
        print(f"  {time.monotonic() - self._started:4.0f} s  {message}", file=sys.stderr, flush=True)

    def pick(self, full: T, quick: T) -> T:
        return quick if self.options.quick else full

    def pages(self, mib: int) -> int:
        return mib * MIB // PAGE // self.pick(1, QUICK_DIVISOR)

    def ours(self, settings: Settings) -> Settings:
        return {**settings, "shared_preload_libraries": EXTENSION, **self.options.settings}

    def both(self, settings: Settings) -> dict[str, Settings]:
        return {"stock": settings, "ours": self.ours(settings)}

    def cluster(
        self,
        settings: Settings,
        wal_disk: Path | None = None,
        installation: Installation | None = None,
        disk: Path | None = None,
    ) -> Cluster:
        installation = installation or self.options.installation
        cluster = Cluster(installation, installation.make_folder(disk or self.folder, "cluster."), wal_disk)
        self.clusters.append(cluster)
        self.cleanup.callback(cluster.stop, "immediate")
        cluster.start(settings)
        return cluster

    def twins(
        self, settings: Settings, load: Callable[[Cluster], object], control: bool = False
    ) -> dict[str, Cluster]:
        """A stock cluster, one of ours and perhaps a second stock one, loaded alike and left running.

        Restarting one cluster for each round would measure a checkpointer that
        has yet to map the buffer pool, which no server in service has.
        """
        twins = {}
        sides = self.both(settings) | dict.fromkeys(self.options.against, self.ours(settings))
        for side, chosen in (sides | ({"control": settings} if control else {})).items():
            self.say(f"loading {side}")
            with self._extension_for(side):
                twins[side] = self.cluster(chosen)
            load(twins[side])
            twins[side].sql.run("CHECKPOINT")
        return twins

    def _extension_for(self, side: str) -> AbstractContextManager[None]:
        other = self.options.against.get(side)
        return nullcontext() if other is None else self.options.installation.with_extension_of(other)

    def rounds(self, usual: int) -> int:
        return self.options.pairs or self.pick(usual, 1)

    def alternate(self, pairs: int, sides: Sides) -> Trials:
        """Measure every side once in each round, reversing their order from round to round."""
        rounds = self.rounds(pairs)
        if "ours" in sides:
            place = list(sides).index("ours")
            listed = list(sides.items())
            others = [(commit, sides["ours"]) for commit in self.options.against if commit not in sides]
            sides = dict(listed[:place] + others + listed[place:])
        trials: Trials = {side: [] for side in sides}
        for index in range(rounds):
            for side in reversed(sides) if index % 2 else sides:
                os.sync()
                with self._extension_for(side):
                    sample = sides[side]()
                trials[side].append(sample)
                shown = ", ".join(f"{name} {number(value)}" for name, value in list(sample.items())[:6])
                self.say(f"{index + 1}/{rounds} {side}: {shown}")
        return trials

    def report(
        self,
        trials: Trials,
        metric: str,
        title: tuple[str, str],
        target: Target | None = None,
        sides: tuple[str, str] = ("stock", "ours"),
    ) -> None:
        """Record a figure.  `title` is its label and unit, `sides` its baseline and subject."""
        samples = {side: [row[metric] for row in rows] for side, rows in trials.items() if metric in rows[0]}
        baseline, subject = sides
        figures = self._result.figures
        figures.append(Figure(*title, samples, subject, baseline, target))
        for commit in self.options.against:
            compared = Figure(*title, samples, subject, commit, None)
            if subject == "ours" and commit in samples and compared not in figures:
                figures.append(compared)

    def plot(self, chart: Chart) -> None:
        self._result.charts.append(chart)

    def verify_engine(self, cluster: Cluster, engine: str) -> None:
        """Check that the extension wrote the last checkpoint, in the way that the workload is about."""
        chosen = cluster.settings
        if not cluster.has_extension or chosen.get("bulk_io.elevator") == "off":
            return
        row = cluster.last_checkpoint()
        verify(row["fallback"] is None, f"the extension fell back: {row['fallback']}")
        verify(row["buffers_left_to_core"] <= row["buffers_written"] / 10, "core did the writing")
        if "bulk_io.engine" not in chosen and cluster.has_feature("combined_writes"):
            verify(row["engine"] == engine, f"the engine was {row['engine']}, not {engine}")
