"""A load through consecutive timed checkpoints, and the WAL that it writes in each second."""

import math
import time
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

from bench import pgbench
from bench.cluster import Cluster, LoggedCheckpoint
from bench.errors import verify
from bench.harness import Bench
from bench.results import Points
from bench.system import MIB, sampling, wait_until

CHECKPOINT_TIMEOUT = 30
CHECKPOINTS = 4
POLL_SECONDS = 0.05


@dataclass
class WalRate:
    """MB of WAL inserted in each whole second of a period."""

    seconds: list[float]

    @classmethod
    def between(cls, positions: Points, start: float, end: float) -> "WalRate":
        def position_at(moment: float) -> float:
            index = min(max(bisect(positions, (moment, 0)), 1), len(positions) - 1)
            (before, low), (after, high) = positions[index - 1], positions[index]
            return low + (high - low) * (moment - before) / (after - before)

        marks = [position_at(start + second) for second in range(round(end - start) + 1)]
        return cls([(high - low) / MIB for low, high in pairwise(marks)])

    @property
    def peak(self) -> float:
        return max(self.seconds)

    @property
    def mean(self) -> float:
        return fmean(self.seconds)


def by_second(values: Sequence[float]) -> Points:
    return [(second + 0.5, value) for second, value in enumerate(values)]


@dataclass
class Cycles:
    """What happened after the warm-up."""

    start: float
    wal: WalRate
    due: pgbench.Log
    committed: list[int]
    checkpoints: list[LoggedCheckpoint]
    transactions_with_warm_up: int


def wait_until_due(cluster: Cluster) -> None:
    """The timer runs from the last checkpoint or from the server's start, whichever is later."""
    since = "greatest(checkpoint_time, pg_postmaster_start_time())"
    age = cluster.sql.value(f"SELECT extract(epoch FROM now() - {since}) FROM pg_control_checkpoint()")
    time.sleep(max(0, CHECKPOINT_TIMEOUT + 1 - float(age)))


def _wait_for_message(cluster: Cluster, message: str, index: int) -> float:
    timeout = 2 * CHECKPOINTS * CHECKPOINT_TIMEOUT
    wait_until(lambda: len(cluster.logged(message)) > index, f'"{message}"', timeout, POLL_SECONDS)
    return cluster.logged(message)[index][0]


def _verify_staggered(cluster: Cluster, start: float, count: int) -> None:
    since = f"started_at > to_timestamp({start - 1})"
    rows = cluster.sql.rows(f"SELECT * FROM bulk_io_checkpoints WHERE {since} ORDER BY id LIMIT {count}")
    verify(len(rows) == count, f"bulk_io_checkpoints has {len(rows)} of the {count} checkpoints")
    for row in rows:
        verify(row["staggered"], f"a checkpoint was not staggered: {row['not_staggered_reason']}")


def run(
    bench: Bench,
    cluster: Cluster,
    load: Sequence[str],
    after_warm_up: Callable[[WalRate], AbstractContextManager[object]] = lambda _: nullcontext(),
) -> Cycles:
    """Run pgbench with the options `load`.  The measured part is inside after_warm_up(its WAL).

    The warm-up is a timed checkpoint's interval too.  Some of the images that
    a staggered checkpoint causes fall into the next interval, so measuring
    from the first one would flatter it.
    """
    wait_until_due(cluster)
    first = len(cluster.logged("checkpoint starting:")) + bench.pick(1, 0)
    count = bench.pick(CHECKPOINTS, 1)
    interval = bench.pick(CHECKPOINT_TIMEOUT, 4)
    position = "SELECT pg_current_wal_insert_lsn() - '0/0'"
    with (
        ExitStack() as measured,
        cluster.connect() as watcher,
        sampling(lambda: float(watcher.value(position)), POLL_SECONDS) as positions,
        pgbench.running(cluster, *load, seed=first + 1) as log,
    ):
        begun = time.time()
        time.sleep(bench.pick(0, 3))
        spread = bench.pick("0.9", "0.1")
        cluster.reload({"checkpoint_timeout": CHECKPOINT_TIMEOUT, "checkpoint_completion_target": spread})
        start = _wait_for_message(cluster, "checkpoint starting:", first)
        measured.enter_context(after_warm_up(WalRate.between(positions, begun, start)))
        last_start = _wait_for_message(cluster, "checkpoint starting:", first + count - 1)
        finished = _wait_for_message(cluster, "checkpoint complete:", first + count - 1)
        cluster.reload({"checkpoint_timeout": "1d", "checkpoint_completion_target": 0})
        # Longer only if the checkpoints overran.
        seconds = max(count * interval, math.ceil(finished - start))
        time.sleep(max(0, max(start + seconds, last_start + interval) - time.time()))

    causes = [cause.strip() for _, cause in cluster.logged("checkpoint starting:")[first : first + count]]
    verify(causes == ["time"] * count, f"not all checkpoints were timed ones: {causes}")
    if cluster.has_extension:
        _verify_staggered(cluster, start, count)
    committed = Counter(math.floor(at - start) for at, _ in log.transactions)
    return Cycles(
        start,
        WalRate.between(positions, start, start + seconds),
        log.due_between(start, start + seconds),
        [committed[second] for second in range(seconds)],
        cluster.logged_checkpoints()[first : first + count],
        len(log.transactions),
    )
