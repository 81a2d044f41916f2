"""Programs, clocks, and what the kernel tells about processes and devices."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import NamedTuple, TypeVar

from bench.errors import UnsupportedError, WorkloadError, verify

T = TypeVar("T")

KIB = 1024
MIB = 1024 * KIB
GIB = 1024 * MIB
PAGE = 8 * KIB
PROJECT = Path(__file__).resolve().parent.parent


def run(*command: str | Path, stdin: str | None = None) -> str:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False, cwd="/")
    if done.returncode != 0:
        raise WorkloadError(f"{' '.join(map(str, command))} failed:\n{done.stderr or done.stdout}")
    return done.stdout.strip()


def timed(action: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def wait_until(condition: Callable[[], object], what: str, timeout: float = 60, pause: float = 0.01) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        verify(time.monotonic() < deadline, f"gave up waiting for {what}")
        time.sleep(pause)


@contextmanager
def sampling(read: Callable[[], T], interval: float = 0.01) -> Iterator[list[tuple[float, T]]]:
    """Call read() in the background, collecting (Unix time, result)."""
    readings: list[tuple[float, T]] = []
    stop = Event()

    def poll() -> None:
        while True:
            value = read()
            readings.append((time.time(), value))
            if stop.wait(interval):
                return

    with ThreadPoolExecutor(1) as pool:
        poller = pool.submit(poll)
        try:
            yield readings
        finally:
            stop.set()
        poller.result()


def stolen_seconds() -> float:
    """CPU time that the host has withheld from this virtual machine, averaged over the cores."""
    ticks = int(Path("/proc/stat").read_text().split()[8])
    return ticks / os.sysconf("SC_CLK_TCK") / os.sysconf("SC_NPROCESSORS_ONLN")


def proc_number(file: str, name: str) -> int:
    """The number after "name:" in a file under /proc."""
    fields = dict(line.split(":", 1) for line in Path("/proc", file).read_text().splitlines())
    return int(fields[name].split()[0])


def cpu_seconds(pid: int) -> float:
    # The clock that clock_getcpuclockid(3) returns; /proc counts in 10 ms ticks.
    return time.clock_gettime(~pid << 3 | 2)


def private_memory(pid: int) -> int:
    return proc_number(f"{pid}/status", "RssAnon") * KIB


def need_memory(size: int) -> None:
    if proc_number("meminfo", "MemAvailable") * KIB < size:
        raise UnsupportedError(f"it needs {size / GIB:.1f} GiB of free memory")


class DeviceCounts(NamedTuple):
    reads: int
    read_bytes: int
    writes: int
    written_bytes: int

    def since(self, before: "DeviceCounts") -> "DeviceCounts":
        return DeviceCounts(*(now - then for now, then in zip(self, before, strict=True)))


def _device_folder(path: Path) -> Path:
    number = path.stat().st_dev
    return Path(f"/sys/dev/block/{os.major(number)}:{os.minor(number)}")


def device_counts(path: Path) -> DeviceCounts:
    """Requests completed by the device that holds path, for anyone."""
    file = _device_folder(path) / "stat"
    if not file.exists():
        raise UnsupportedError(f"{path} is not on a block device whose requests can be counted")
    fields = [int(field) for field in file.read_text().split()]
    return DeviceCounts(fields[0], fields[2] * 512, fields[4], fields[6] * 512)


def readahead_kb(path: Path) -> int | None:
    device = _device_folder(path)
    # A partition shares the queue of its disk.
    for file in (device / "queue/read_ahead_kb", device / "../queue/read_ahead_kb"):
        if file.exists():
            return int(file.read_text())
    return None
