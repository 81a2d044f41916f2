"""A simulated volume: a file system, on a loop device, on the file that slow_device.c serves."""

import math
import os
import shutil
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from bench.errors import UnsupportedError, WorkloadError
from bench.harness import Bench
from bench.system import KIB, MIB, PROJECT, readahead_kb, run

LARGEST_REQUEST = 256 * KIB
MKFS = {
    "ext4": ("mkfs.ext4", "-q", "-b4096", "-Enodiscard,lazy_itable_init=0,lazy_journal_init=0"),
    "xfs": ("mkfs.xfs", "-q", "-K"),
}


class Volume(NamedTuple):
    """What a cloud volume is sold by, how long a request takes when none waits, and the credit for bursts."""

    iops: float
    mib_per_second: float
    service_ms: float
    burst_ms: float = 0

    def __str__(self) -> str:
        return f"{self.iops:,.0f}/{self.mib_per_second:.0f}"

    def halved(self) -> "Volume":
        return self._replace(iops=self.iops / 2, mib_per_second=self.mib_per_second / 2)


FULL_SPEED = Volume(math.inf, math.inf, 0)


def of_bandwidth(bytes_per_second: float) -> Volume:
    """A local disk that only its bandwidth holds back."""
    return Volume(10_000, bytes_per_second / MIB, 0)


def _as_root(*command: str | Path) -> str:
    return run(*command) if os.geteuid() == 0 else run("sudo", *command)


def _check_support() -> None:
    for device in ("/dev/fuse", "/dev/loop-control"):
        if not Path(device).exists():
            raise UnsupportedError(f"a simulated device needs {device}")
    if os.geteuid() != 0 and shutil.which("sudo") is None:
        raise UnsupportedError("a simulated device needs root or sudo")


class SlowDevice:
    """Runs at full speed, for loading, except inside limited()."""

    def __init__(self, bench: Bench, data_size: int) -> None:
        _check_support()
        installation = bench.options.installation
        home = installation.make_folder(installation.sockets, "device.")
        self.path = home / "mount"
        self._limits = home / "limits"
        self._limits.touch()
        self.set(FULL_SPEED)
        program, served = home / "slow_device", home / "fuse"
        served.mkdir()
        self.path.mkdir()

        flags = run("pkg-config", "--cflags", "--libs", "fuse3").split()
        run(
            "cc",
            "-O2",
            "-Wall",
            "-Werror",
            "-D_GNU_SOURCE",
            "-o",
            program,
            PROJECT / "bench/slow_device.c",
            *flags,
            "-lm",
        )
        try:
            _as_root(program, str(data_size * 5 // 4 + 128 * MIB), self._limits, served)
            # Lazily, because the loop device lets go of its file in the background.
            bench.cleanup.callback(_as_root, "umount", "--lazy", served)
            loop = _as_root("losetup", "--find", "--show", "--direct-io=on", served / "disk")
            bench.cleanup.callback(_as_root, "losetup", "--detach", loop)
        except WorkloadError as error:
            raise UnsupportedError(
                f"a simulated device cannot be set up: {error}".replace("\n", " ")
            ) from error

        _as_root(*MKFS[bench.options.file_system], loop)
        _as_root("mount", loop, self.path)
        bench.cleanup.callback(_as_root, "umount", self.path)
        _as_root("chown", installation.user, self.path)

        # A loop device keeps this setting after it is detached.
        sectors = _as_root("blockdev", "--getra", loop)
        bench.cleanup.callback(_as_root, "blockdev", "--setra", sectors, loop)
        like_the_disk = readahead_kb(bench.folder)
        if like_the_disk is not None:
            _as_root("blockdev", "--setra", str(like_the_disk * 2), loop)

    def set(self, volume: Volume) -> None:
        costs = (1 / volume.iops, 1 / (volume.mib_per_second * MIB))
        times = (volume.service_ms / 1000, volume.burst_ms / 1000)
        with self._limits.open("r+b") as file:
            file.write(struct.pack("5d", *costs, *times, LARGEST_REQUEST))

    @contextmanager
    def limited(self, volume: Volume) -> Iterator[None]:
        self.set(volume)
        try:
            yield
        finally:
            self.set(FULL_SPEED)
