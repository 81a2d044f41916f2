"""The kernel's flusher at its default settings, for a host that has been set to wait longer."""

import ctypes
import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from bench.system import sampling

EXPIRY_SECONDS = 30
VISIT_SECONDS = 5
LOOK_SECONDS = 0.5
RECLAIM_LOOKS = 7
SYNC_FILE_RANGE_WRITE = 2

_libc = ctypes.CDLL(None, use_errno=True)


class Visit(NamedTuple):
    """A file that was handed to the device between two Unix times."""

    name: str
    start: float
    end: float


def is_simulated() -> bool:
    return int(Path("/proc/sys/vm/dirty_expire_centisecs").read_text()) > 100 * EXPIRY_SECONDS


def _change_times(folder: str) -> Iterator[tuple[int, str, int]]:
    """(inode, path, time) of each file.  Any may be renamed or removed meanwhile."""
    with suppress(FileNotFoundError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir():
                yield from _change_times(entry.path)
                continue
            with suppress(FileNotFoundError):
                yield entry.inode(), entry.path, entry.stat().st_mtime_ns


def _write_back(path: str) -> None:
    whole = ctypes.c_int64(0)
    with suppress(FileNotFoundError), Path(path).open("rb") as file:
        if _libc.sync_file_range(file.fileno(), whole, whole, SYNC_FILE_RANGE_WRITE) != 0:
            raise OSError(ctypes.get_errno(), f"sync_file_range failed on {path}")


class _Flusher:
    """As in the kernel, a file's age counts from its first change since our last visit, synced or not."""

    def __init__(self, folder: Path, visits: list[Visit]) -> None:
        self._visits = visits
        self._folder = str(folder)
        self._changed = {inode: changed for inode, _, changed in _change_times(self._folder)}
        self._dirtied: dict[int, float] = {}
        self._visited = time.monotonic()

    def step(self) -> None:
        now = time.monotonic()
        paths = {}
        for inode, path, changed in _change_times(self._folder):
            paths[inode] = path
            if self._changed.get(inode) != changed:
                self._changed[inode] = changed
                self._dirtied.setdefault(inode, now)
        self._dirtied = {inode: since for inode, since in self._dirtied.items() if inode in paths}

        if now - self._visited >= VISIT_SECONDS:
            for inode in [inode for inode, since in self._dirtied.items() if now - since > EXPIRY_SECONDS]:
                del self._dirtied[inode]
                began = time.time()
                _write_back(paths[inode])
                self._visits.append(Visit(Path(paths[inode]).name, began, time.time()))
            self._visited = time.monotonic()


def _reclaimed_and_dirty() -> tuple[int, int]:
    counts = {
        name: int(value) for name, value in map(str.split, Path("/proc/vmstat").read_text().splitlines())
    }
    return counts["pgsteal_file"], counts["nr_dirty"]


@contextmanager
def under_reclaim() -> Iterator[list[tuple[float, float]]]:
    """When the real kernel wrote back most of its cache as it reclaimed memory, which it does at any age."""
    spans: list[tuple[float, float]] = []
    looks: deque[tuple[float, int, int]] = deque(maxlen=RECLAIM_LOOKS)

    def look() -> None:
        looks.append((time.time(), *_reclaimed_and_dirty()))
        (start, reclaimed_before, dirty_before), (end, reclaimed, dirty) = looks[0], looks[-1]
        if reclaimed > reclaimed_before and dirty < dirty_before / 2:
            spans.append((start, end))

    with sampling(look, LOOK_SECONDS):
        yield spans


@contextmanager
def at_defaults(folder: Path) -> Iterator[list[Visit]]:
    """Have the files under the folder, which must all be clean, written back as a usual host would."""
    visits: list[Visit] = []
    if not is_simulated():
        yield visits
        return
    with sampling(_Flusher(folder, visits).step, LOOK_SECONDS):
        yield visits
