"""Steady loads that outgrow the pool, on a cloud volume."""

import os
import time
from functools import partial

from bench import pgbench, volumes
from bench.cluster import Cluster, Settings
from bench.errors import verify
from bench.harness import Bench, Workload, each
from bench.results import Sample, Target
from bench.slow_device import Volume
from bench.system import GIB, KIB, MIB, device_counts, sampling
from bench.volumes import COMMON, SLOW, Rig

NARROW = COMMON._replace(mib_per_second=40)

STREAMS = 5
STREAM_MIB_PER_SECOND = 8
ROWS_A_COPY = 200
STREAM_SECONDS = 60
NEAR_END_SECONDS = 2
# What a DBA would try: backends start their own writeback.
TUNED: Settings = {"backend_flush_after": "256kB"}

KEYS_PER_SECOND = 2400
KEYS_A_TRANSACTION = 24
# At a fill factor of 70, their index takes 128 MB.
KEYS = 3_200_000
# Long enough for the kernel to write back what has been dirty for 30 s.
INSERT_SECONDS = 45


def _near_ends(cluster: Cluster, log: pgbench.Log, since: float) -> tuple[pgbench.Log, pgbench.Log]:
    """The transactions that were due shortly before a checkpoint's end, and the others."""
    ends = [at for at, _ in cluster.logged("checkpoint complete:") if at > since]
    verify(len(ends) > 0, "no checkpoint ended")
    near, elsewhere = pgbench.Log([]), pgbench.Log([])
    for at, taken in log.transactions:
        is_near = any(end - NEAR_END_SECONDS <= at - taken <= end for end in ends)
        (near if is_near else elsewhere).transactions.append((at, taken))
    return near, elsewhere


def streams(volume: Volume, bench: Bench) -> None:
    settings: Settings = {
        "max_wal_size": bench.pick("256MB", "64MB"),
        "min_wal_size": bench.pick("256MB", "64MB"),
    }
    rig = Rig(bench, volume, settings, size=2 * GIB)
    cluster = rig.cluster
    rows, script = bench.folder / "rows", bench.folder / "copy.sql"
    rows.write_text(f"{'x' * 964}\n" * ROWS_A_COPY)
    script.write_text(f"COPY stream (pad) FROM '{rows}'\n")
    rate = STREAM_MIB_PER_SECOND * MIB / KIB / ROWS_A_COPY
    load = (f"--file={script}", f"--client={STREAMS}", f"--rate={rate}")
    needed = "SELECT pg_current_wal_insert_lsn() - redo_lsn FROM pg_control_checkpoint()"

    tuned: Settings = {**settings, **TUNED}

    def measure(chosen: Settings) -> Sample:
        cluster.start(chosen)
        cluster.sql.run("DROP TABLE IF EXISTS stream")
        cluster.sql.run("CREATE TABLE stream (id uuid DEFAULT gen_random_uuid() PRIMARY KEY, pad text)")
        cluster.stock_up_wal(bench.pick(16, 4))
        cluster.sql.run("CHECKPOINT")
        since = time.time()
        with cluster.connect() as watcher, sampling(lambda: float(watcher.value(needed)), 0.1) as wal:
            log = rig.run_clients(bench.pick(STREAM_SECONDS, 10), load)
        near, elsewhere = _near_ends(cluster, log, since)
        return {
            "near": near.p99_ms(),
            "elsewhere": elsewhere.p99_ms(),
            "near/elsewhere": near.p99_ms() / elsewhere.p99_ms(),
            "throughput": log.tps() * ROWS_A_COPY * KIB / MIB,
            "wal": max(size for _, size in wal) / MIB,
        }

    trials = bench.alternate(1, each({**volumes.sides(bench, settings), "tuned": tuned}, measure))
    for metric, title in (("near", "p99 near a checkpoint's end"), ("elsewhere", "p99 elsewhere")):
        volumes.report(bench, trials, metric, (title, "ms"))
        bench.report(trials, metric, (title, "ms"), sides=("tuned", "ours"))
    bench.report(trials, "near/elsewhere", ("the first over the second", ""), Target("value", "≤", 2))
    volumes.report(bench, trials, "throughput", ("throughput", "MB/s"), Target("ratio", "≥", 0.95))
    volumes.report(bench, trials, "wal", ("peak WAL since a redo point", "MB"), Target("ratio", "≤", 1.05))


def random_keys(bench: Bench) -> None:
    settings: Settings = {"shared_buffers": bench.pick("32MB", "1MB")}
    rig = Rig(bench, COMMON, settings, size=2 * GIB)
    cluster = rig.cluster
    script = bench.folder / "insert.sql"
    script.write_text(
        f"INSERT INTO keys SELECT gen_random_uuid() FROM generate_series(1, {KEYS_A_TRANSACTION})\n"
    )
    load = (f"--file={script}", f"--rate={KEYS_PER_SECOND / KEYS_A_TRANSACTION}")
    keys = bench.pick(KEYS, 100_000)
    bench.say("loading")
    cluster.sql.run(
        f"CREATE TABLE keys AS SELECT gen_random_uuid() AS id FROM generate_series(1, {keys});"
        "CREATE INDEX keys_id ON keys (id) WITH (fillfactor = 70)"
    )
    cluster.stock_up_wal(bench.pick(24, 2))

    def measure(chosen: Settings) -> Sample:
        rig.start(chosen, "keys_id")
        cluster.sql.run("CHECKPOINT")
        before = device_counts(cluster.data)
        log = rig.run_clients(bench.pick(INSERT_SECONDS, 2), load)
        # What is still in the kernel's cache has to be written too.
        os.sync()
        counts = device_counts(cluster.data).since(before)
        if chosen.get("bulk_io.cleaner"):
            verify(
                cluster.sql.value("SELECT pages_written FROM bulk_io_cleaner") > 0,
                "the cleaner wrote nothing",
            )
        return {"p99": log.p99_ms(), "requests": counts.reads + counts.writes}

    off = bench.ours(settings)
    on: Settings = {**off, "bulk_io.cleaner": "on"}
    chosen = {"cleaner off": off, "ours": on, "control": off}
    trials = bench.alternate(1, each(chosen, measure))
    worst_off = max(row["p99"] for side in ("cleaner off", "control") for row in trials[side])
    for metric, title, target in (
        ("requests", ("device requests", ""), Target("ratio", "≤", 1.15)),
        ("p99", ("p99", "ms"), Target("value", "≤", worst_off)),
    ):
        bench.report(trials, metric, title, target, ("cleaner off", "ours"))
        bench.report(trials, metric, title, sides=("cleaner off", "control"))


WORKLOADS = (
    *(
        Workload(
            f"streams-{volume.iops}",
            partial(streams, volume),
            260,
            f"steady COPY streams on {volume}",
            unpatched=True,
        )
        for volume in (SLOW, NARROW)
    ),
    Workload("random-keys", random_keys, 160, "the cleaner, with an index four times the pool"),
)
