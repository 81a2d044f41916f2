"""The kernel's cache of the benchmark's own files; nobody else's is touched."""

import ctypes
import mmap
import os
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from bench.errors import verify
from bench.system import MIB, sampling, wait_until

# No folio is larger, and the kernel drops only those that a range covers whole.
CHUNK = 2 * MIB

_libc = ctypes.CDLL(None, use_errno=True)


def _residency(path: Path) -> bytes:
    """One byte for each of the kernel's pages of the file: 1 if it is cached."""
    size = path.stat().st_size
    if size == 0:
        return b""
    flags = ctypes.create_string_buffer(-(-size // mmap.PAGESIZE))
    with path.open("rb") as file, mmap.mmap(file.fileno(), size, access=mmap.ACCESS_COPY) as mapping:
        address = ctypes.addressof(ctypes.c_char.from_buffer(mapping))
        if _libc.mincore(ctypes.c_void_p(address), ctypes.c_size_t(size), flags) != 0:
            raise OSError(ctypes.get_errno(), f"mincore failed on {path}")
    return flags.raw


def cached_bytes(files: Sequence[Path]) -> int:
    return sum(_residency(path).count(1) for path in files) * mmap.PAGESIZE


def _drop(path: Path, offset: int = 0, length: int = 0) -> None:
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), offset, length, os.POSIX_FADV_DONTNEED)


def evict(files: Sequence[Path]) -> None:
    for path in files:
        with path.open("rb") as file:
            os.fdatasync(file.fileno())

    def all_dropped() -> bool:
        for path in files:
            _drop(path)
        return cached_bytes(files) == 0

    # Pages that are still being read ahead cannot be dropped yet.
    wait_until(all_dropped, "the data to leave the page cache; is this a RAM disk?", timeout=5)


def _trim(files: Sequence[Path], limit: int) -> int:
    """Drop random chunks until the files fit the limit; return what was cached before."""
    step = CHUNK // mmap.PAGESIZE
    chunks = []
    for path in files:
        flags = _residency(path)
        chunks += [(path, at, flags.count(1, at, at + step)) for at in range(0, len(flags), step)]
    random.shuffle(chunks)
    left = cached = sum(pages for _, _, pages in chunks) * mmap.PAGESIZE
    while left > limit:
        path, at, pages = chunks.pop()
        _drop(path, at * mmap.PAGESIZE, CHUNK)
        left -= pages * mmap.PAGESIZE
    return cached


@contextmanager
def capped(files: Sequence[Path], limit: int) -> Iterator[None]:
    """Simulate a page cache that has only so many bytes for these files."""
    with sampling(lambda: _trim(files, limit), interval=0.05) as readings:
        yield
    mean = sum(cached for _, cached in readings) / len(readings)
    verify(mean <= 1.25 * limit + CHUNK, f"the simulated page cache held {mean / limit:.1f} times its size")
