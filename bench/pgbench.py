"""pgbench, with the latency of every transaction."""

import math
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from bench.cluster import Cluster
from bench.errors import verify
from bench.results import Points
from bench.system import run

CLIENTS = 4
LOAD_FACTOR = 0.7
ACCOUNTS = "pgbench_accounts"
ACCOUNTS_PER_SCALE = 100_000


@dataclass
class Log:
    """(Unix time of the end, seconds taken) for each transaction.

    At a fixed rate, the time counts from when the transaction was due, so a
    stall is charged to all that it delays.
    """

    transactions: list[tuple[float, float]]

    def due_between(self, start: float, end: float) -> "Log":
        return Log([(at, taken) for at, taken in self.transactions if start <= at - taken <= end])

    def tps(self) -> float:
        ends = [at for at, _ in self.transactions]
        return len(ends) / (max(ends) - min(ends))

    def quantile_ms(self, share: float) -> float:
        ordered = sorted(taken for _, taken in self.transactions)
        return ordered[min(int(len(ordered) * share), len(ordered) - 1)] * 1000

    def p99_ms(self) -> float:
        return self.quantile_ms(0.99)

    def deviation_ms(self) -> float:
        mean = fmean(taken for _, taken in self.transactions)
        return math.sqrt(fmean((taken - mean) ** 2 for _, taken in self.transactions)) * 1000

    def slowest_ms(self, start: float, step: float = 1) -> Points:
        """Of the transactions due in each step of time."""
        slowest: dict[int, float] = {}
        for at, taken in self.transactions:
            index = math.floor((at - taken - start) / step)
            slowest[index] = max(slowest.get(index, 0), taken)
        return [((index + 0.5) * step, taken * 1000) for index, taken in sorted(slowest.items())]

    def rate_over_time(self, step: float) -> Points:
        start = min(at for at, _ in self.transactions)
        counts = Counter(int((at - start) / step) for at, _ in self.transactions)
        # The last interval is incomplete.
        return [((index + 0.5) * step, counts[index] / step) for index in range(max(counts))]


def pooled(logs: Iterable[Log]) -> Log:
    return Log([transaction for log in logs for transaction in log.transactions])


def tail(logs: Sequence[Log]) -> Points:
    """(latency in ms, share of the transactions that took at least so long)."""
    ordered = sorted((taken for log in logs for _, taken in log.transactions), reverse=True)
    ranks = sorted({round(len(ordered) ** (step / 100)) for step in range(101)})
    return [(ordered[rank - 1] * 1000, rank / len(ordered)) for rank in ranks]


def initialize(cluster: Cluster, scale: int, *options: str) -> None:
    command = cluster.installation.command("pgbench")
    run(*command, "--initialize", f"--scale={scale}", *options, cluster.address())


@contextmanager
def running(cluster: Cluster, *options: str, seed: int = 1, may_abort: bool = False) -> Iterator[Log]:
    """Run a load for as long as the block does.  The log is filled when it ends."""
    log = Log([])
    with TemporaryDirectory(dir=cluster.installation.sockets) as folder:
        command = [
            str(cluster.installation.prefix / "bin/pgbench"),
            *("--no-vacuum", "--protocol=prepared", f"--client={CLIENTS}", "--time=3600"),
            *("--log", f"--log-prefix={folder}/log", f"--random-seed={seed}"),
            *options,
            cluster.address(),
        ]
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as process:
            try:
                yield log
            finally:
                # This is how --time ends a run, with the log complete.
                process.send_signal(signal.SIGALRM)
            _, errors = process.communicate()
        verify(process.returncode == 0 or may_abort, f"pgbench failed:\n{errors}")
        for file in Path(folder).iterdir():
            for line in file.read_text().splitlines():
                _, _, taken, _, seconds, microseconds, *_ = line.split()
                log.transactions.append((int(seconds) + int(microseconds) / 1e6, int(taken) / 1e6))
    verify(len(log.transactions) > 1, "pgbench completed no transactions")


def run_for(cluster: Cluster, seconds: float, *options: str, seed: int = 1) -> Log:
    with running(cluster, *options, seed=seed) as log:
        time.sleep(seconds)
    return log


def steady_rate(capacity: float) -> str:
    return f"--rate={LOAD_FACTOR * capacity:.0f}"
