"""What the disk can do at best: fio overwrites the same bytes in the same mode, and syncs them."""

import json
from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path

from bench.errors import verify
from bench.results import Sample
from bench.system import MIB, PAGE, run

DIRECT = ("--direct=1", "--ioengine=libaio", "--iodepth=64")
# Start writeback along the way, as checkpoint_flush_after does.
BUFFERED = ("--ioengine=psync", "--invalidate=0", "--sync_file_range=write:8")
SYNC_THREADS = 30


def _fio(writes: int, *options: str) -> float:
    common = ("--name=overwrite", "--rw=write", "--thread", "--group_reporting", "--output-format=json")
    output = run("fio", *common, *options)
    written = json.loads(output[output.index("{") :])["jobs"][0]["write"]
    verify(written["total_ios"] == writes, f"fio made {written['total_ios']} writes, not {writes}")
    return float(written["runtime"]) / 1000


def one_file(
    folder: Path, pages: int, *, direct: bool, blocks: Sequence[int] | None = None
) -> Callable[[], Sample]:
    """Lay out a file; return what writes all of it, or the given ascending blocks."""
    file = folder / "overwritten"
    options = [f"--filename={file}", f"--size={pages * PAGE}", "--bs=1M", "--end_fsync=1"]
    options += DIRECT if direct else BUFFERED
    mebibytes = pages * PAGE // MIB
    _fio(mebibytes, *options)
    if blocks is None:
        return lambda: {"time": _fio(mebibytes, *options)}

    writes = []
    for _, group in groupby(enumerate(blocks), key=lambda item: item[1] - item[0]):
        adjacent = [block for _, block in group]
        writes.append(f"{file} write {adjacent[0] * PAGE} {len(adjacent) * PAGE}")
    script = folder / "overwritten.iolog"
    lines = ["fio version 2 iolog", f"{file} add", f"{file} open", *writes, f"{file} sync 0 0"]
    script.write_text("\n".join(lines) + "\n")
    return lambda: {"time": _fio(len(writes), *options, f"--read_iolog={script}")}


def many_files(folder: Path, files: int) -> Callable[[], Sample]:
    """Lay out files of one page; return what writes and syncs them, several at a time."""
    options = (
        f"--directory={folder}",
        f"--numjobs={SYNC_THREADS}",
        f"--nrfiles={files // SYNC_THREADS}",
        f"--filesize={PAGE}",
        f"--bs={PAGE}",
        "--openfiles=1",
        "--file_service_type=sequential",
        "--invalidate=0",
        "--fsync_on_close=1",
    )
    _fio(files, *options)
    return lambda: {"write+sync": _fio(files, *options)}
