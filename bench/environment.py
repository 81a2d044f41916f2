"""What a result was measured on."""

import os
import platform
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from bench import flusher
from bench.errors import WorkloadError
from bench.harness import Options
from bench.system import MIB, PROJECT, proc_number, readahead_kb, run

USUAL_FILE_SYSTEM = "ext4"


def _commit() -> str:
    try:
        return run("git", "-C", PROJECT, "describe", "--always", "--dirty")
    except (WorkloadError, FileNotFoundError):
        return "an unknown commit"


def _processor() -> str:
    found = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1] if found else platform.machine()


def _disk(path: Path) -> str:
    kind = run("findmnt", "--noheadings", "--first-only", "--output=FSTYPE", "--target", path)
    readahead = readahead_kb(path)
    return kind if readahead is None else f"{kind} with {readahead} kB of readahead"


def describe(options: Options) -> dict[str, Any]:
    return {
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "commit": _commit(),
        "server": run(options.installation.prefix / "bin/pg_config", "--version"),
        "fio": run("fio", "--version"),
        "kernel": platform.release(),
        "processor": _processor(),
        "cores": len(os.sched_getaffinity(0)),
        "memory_gib": round(proc_number("meminfo", "MemTotal") / MIB),
        "disks": [_disk(path) for path in options.disks],
        "volumes": options.file_system,
        "refused": os.environ.get("BULK_IO_REFUSED", ""),
        "flusher": "simulated" if flusher.is_simulated() else "the kernel's",
        "quick": options.quick,
        "settings": options.settings,
    }


def host_words(facts: Mapping[str, Any]) -> list[str]:
    """How the simulated host differs from the usual one, as in "on xfs without cachestat"."""
    volumes = [] if facts["volumes"] == USUAL_FILE_SYSTEM else ["on", facts["volumes"]]
    return volumes + (["without", *facts["refused"].split(",")] if facts["refused"] else [])
