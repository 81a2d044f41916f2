"""The elevators against each other."""

import math
import random
from functools import partial
from pathlib import Path

from bench import tables
from bench.cluster import DIRECT, Settings
from bench.errors import verify
from bench.harness import Bench, Workload, each
from bench.results import Chart, Points, Sample, Target
from bench.slow_device import SlowDevice, of_bandwidth
from bench.system import MIB, PAGE, PROJECT, run

ELEVATORS = ("fifo", "sorted", "tablespace_rr", "partitioned")
DEVICE_SPEED = of_bandwidth(100 * MIB)
PREWARM_BLOCKS = 32


def _compile_ordering(bench: Bench) -> Path:
    pg_config = bench.options.installation.prefix / "bin/pg_config"
    program = bench.options.installation.sockets / "ordering"
    run(
        *("cc", "-O2", "-Wall", "-Werror", "-D_GNU_SOURCE", "-o", program),
        *(f"-I{PROJECT}/src", f"-I{run(pg_config, '--includedir-server')}"),
        PROJECT / "bench/ordering.c",
        *(PROJECT / f"src/elevator/{name}.c" for name in ELEVATORS),
        *(f"-L{run(pg_config, '--libdir')}", "-lpgcommon", "-lpgport", "-lm"),
    )
    return program


def ordering(bench: Bench) -> None:
    program = _compile_ordering(bench)
    large = bench.pick(16_000_000, 160_000)
    counts = {f"{count:,}": count for count in (large // 16, large)}
    small_side, large_side = counts

    def measure(elevator: str, count: int) -> Sample:
        seconds, growth = map(float, run(program, elevator, str(count)).split())
        return {"time": seconds, "unit cost": seconds * 1e9 / (count * math.log2(count)), "growth": growth}

    # fifo does nothing that could be timed.
    for elevator in ELEVATORS[1:]:
        trials = bench.alternate(2, each(counts, partial(measure, elevator)))
        # The bounds allow for cache misses and the stack; n^1.25 or a copy of the array would break them.
        for metric, title, target in (
            ("time", (f"{elevator}: time", "s"), None),
            ("unit cost", (f"{elevator}: time / (n log2 n)", "ns"), Target("ratio", "≤", 1.5)),
            ("growth", (f"{elevator}: growth of peak memory", "kB"), Target("value", "≤", 256)),
        ):
            bench.report(trials, metric, title, target, (small_side, large_side))


def write_order(bench: Bench) -> None:
    pages = bench.pick(2048, 256)
    homes = {"a": "pg_default", "b": "pg_default", "c": "second"}
    settings = bench.ours(tables.pool_for(len(homes) * pages))
    cluster = bench.cluster(settings)
    cluster.add_tablespace("second", bench.second_folder)
    for name, tablespace in homes.items():
        tables.load(cluster.sql, name, pages, tablespace)

    # Fill an empty pool out of order, as a server in service has it.
    cluster.start(settings)
    pieces = [(name, first) for name in homes for first in range(0, pages, PREWARM_BLOCKS)]
    random.Random(0).shuffle(pieces)
    for name, first in pieces:
        cluster.sql.run(
            f"SELECT pg_prewarm('{name}', 'buffer', 'main', {first}, {first + PREWARM_BLOCKS - 1})"
        )
    cluster.sql.run("CHECKPOINT")
    panels: dict[str, dict[str, Points]] = {}

    def measure(elevator: str) -> Sample:
        for name in homes:
            tables.dirty(cluster.sql, name)
        cluster.sql.run(f"SET bulk_io.elevator = {elevator}")
        tables.checkpoint(cluster, len(homes) * pages)
        row = cluster.last_checkpoint()
        verify(row["elevator"] == elevator, f"{row['elevator']} ran in place of {elevator}")
        panels[elevator] = {}
        for index, (name, tablespace) in enumerate(homes.items()):
            writes = cluster.sql.rows(
                f"SELECT * FROM bulk_io_last_writes WHERE relation = '{name}'::regclass"
            )
            panels[elevator][f"{name} in {tablespace}"] = [
                (write["write_number"], (index * pages + write["block"]) * PAGE / MIB) for write in writes
            ]
        return {"writes": row["writes"], "jumps": row["backward_seeks"] + row["file_switches"]}

    # A first pass, not counted, also writes the catalog pages that its queries dirty.
    measure("sorted")
    cluster.sql.run("CHECKPOINT")
    trials = bench.alternate(1, each({name: name for name in ELEVATORS}, measure))
    for elevator in ELEVATORS[1:]:
        bench.report(trials, "jumps", ("backward seeks and file switches", ""), sides=("fifo", elevator))
    bench.plot(Chart("write-order", "write number", "position in the tables, MiB", panels, "dots"))


def tablespaces(bench: Bench) -> None:
    pages = bench.pages(192)
    devices = {name: SlowDevice(bench, pages * PAGE) for name in ("one", "two")}
    pool = tables.pool_for(2 * pages)
    cluster = bench.cluster(pool)
    for name, device in devices.items():
        cluster.add_tablespace(name, device.path)
        tables.load(cluster.sql, name, pages, name)

    def measure(settings: Settings) -> Sample:
        cluster.start(settings)
        cluster.sql.run("CHECKPOINT")
        for name in devices:
            tables.prewarm(cluster.sql, name)
            tables.dirty(cluster.sql, name)
        with devices["one"].limited(DEVICE_SPEED), devices["two"].limited(DEVICE_SPEED):
            sample = tables.checkpoint(cluster, 2 * pages)
        verify(
            sample["time"] >= pages * PAGE / MIB / DEVICE_SPEED.mib_per_second,
            "the devices ran above their speed",
        )
        bench.verify_engine(cluster, "libaio" if "debug_io_direct" in settings else "vectored")
        return sample

    for mode, settings in (("buffered", pool), ("direct", {**pool, **DIRECT})):
        ours: dict[str, Settings] = {
            name: {**bench.ours(settings), "bulk_io.elevator": name} for name in ELEVATORS[1:3]
        }
        trials = bench.alternate(2, each({"stock": settings, **ours}, measure))
        for baseline in ("stock", "sorted"):
            title = (f"simulated devices, {mode}: checkpoint", "s")
            bench.report(trials, "time", title, sides=(baseline, "tablespace_rr"))


WORKLOADS = (
    Workload("ordering", ordering, 35, "each elevator orders 16 million entries"),
    Workload("write-order", write_order, 5, "plot of the order in which each elevator writes"),
    Workload("tablespaces", tablespaces, 70, "two tablespaces on two simulated slow devices"),
)
