"""Does bulk_io_stalls tell the truth?  With the extension off, it is held against what pgbench saw."""

import time
from collections.abc import Callable
from typing import NamedTuple

from bench import day, flusher, pgbench
from bench.bulk import Table, autovacuum, command, index, rewrite, update, vacuum
from bench.cluster import Cluster, Row
from bench.errors import UnsupportedError
from bench.harness import Bench
from bench.results import Sample, Target
from bench.slow_device import SlowDevice, Volume
from bench.workloads.day import workload

FELT_SECONDS = 0.25

# Long enough for the flusher's visit after the work.
AFTERMATH_SECONDS = 40

# Transactions queue for a while after the commits have become fast again.
LAG_SECONDS = 1

CRAWL = Volume(10, 1, service_ms=0.7)
STALLS = """
    SELECT id, date_part('epoch', started_at) AS start, date_part('epoch', finished_at) AS end,
           cause, command, longest_wait, evidence, coalesce(indrelid::regclass, relation)::text AS name
    FROM bulk_io_stalls LEFT JOIN pg_index ON indexrelid = relation WHERE id > {after}"""
FILES = """
    SELECT relfilenode::text AS file, coalesce(indrelid, oid)::regclass::text AS name
    FROM pg_class LEFT JOIN pg_index ON indexrelid = oid"""


class Truth(NamedTuple):
    """Something that went on between two Unix times."""

    cause: str
    relation: str | None
    start: float
    end: float


def felt_stalls(log: pgbench.Log) -> list[tuple[float, float]]:
    """The stretches in which some transaction was held up."""
    stretches: list[tuple[float, float]] = []
    for start, end in sorted((at - taken, at) for at, taken in log.transactions if taken > FELT_SECONDS):
        if stretches and start <= stretches[-1][1]:
            stretches[-1] = (stretches[-1][0], max(end, stretches[-1][1]))
        else:
            stretches.append((start, end))
    return stretches


def _overlaps(row: Row, start: float, end: float) -> bool:
    return bool(row["start"] <= end and row["end"] >= start - LAG_SECONDS)


def _is_true(row: Row, truths: list[Truth]) -> bool:
    return any(
        _overlaps(row, truth.start, truth.end)
        and row["cause"] == truth.cause
        and truth.relation in (None, row["name"])
        for truth in truths
    )


def causes(bench: Bench) -> None:
    if not flusher.is_simulated():
        raise UnsupportedError("only a simulated flusher says when it writes")
    table = Table(bench)
    device = SlowDevice(bench, day.VOLUME_BYTES)
    watching = {"bulk_io.enabled": "off", "autovacuum_naptime": "2s", "checkpoint_timeout": "1h"}
    cluster = bench.cluster(bench.ours({**day.PRODUCTION, **watching}), disk=device.path)

    def crawl(_: Cluster) -> None:
        device.set(CRAWL)
        time.sleep(bench.pick(3, 1))
        device.set(day.Day.volume)

    def update_and_checkpoint(_: Cluster) -> None:
        update(cluster)
        time.sleep(3)
        began = time.time()
        cluster.sql.run("CHECKPOINT")
        truths.append(Truth("checkpoint", None, began, time.time()))

    steps: list[tuple[Callable[[Cluster], object], str, float]] = [
        (crawl, "unknown", 3),
        (table.copy, "statement", AFTERMATH_SECONDS),
        (index, "statement", AFTERMATH_SECONDS),
        (update_and_checkpoint, "statement", 5),
        (vacuum, "statement", AFTERMATH_SECONDS),
        (command("DELETE FROM big WHERE id % 10 = 0"), "statement", AFTERMATH_SECONDS),
        (autovacuum, "autovacuum", AFTERMATH_SECONDS),
        (rewrite, "statement", AFTERMATH_SECONDS),
    ]
    truths: list[Truth] = []
    rows: list[Row] = []
    files: dict[str, str] = {}

    def work(_: Cluster) -> None:
        for step, cause, pause in steps:
            began = time.time()
            step(cluster)
            truths.append(Truth(cause, None if cause == "unknown" else "big", began, time.time()))
            time.sleep(bench.pick(pause, 2))
            # A rewrite takes the name from a relation's old file.
            rows.extend(cluster.sql.rows(STALLS.format(after=max((row["id"] for row in rows), default=0))))
            files.update((row["file"], row["name"]) for row in cluster.sql.rows(FILES))

    chosen = day.Day(work, table.create, seconds=0, aftermath=0)
    day.prepare(bench, chosen, cluster, is_tuned=False)
    cluster.sql.run("SELECT bulk_io_reset()")
    with flusher.under_reclaim() as reclaims:
        log, _, _, visits = day.live(bench, chosen, device, cluster)
    truths += [Truth("kernel writeback", "big", *span) for span in reclaims]
    truths += [
        Truth("kernel writeback", files[visit.name], visit.start, visit.end + LAG_SECONDS)
        for visit in visits
        if visit.name in files
    ]

    felt = felt_stalls(log)
    found = [[row for row in rows if _overlaps(row, start, end)] for start, end in felt]
    for row in rows:
        bench.say(f"{_is_true(row, truths)}: {row}")
    right = sum(any(_is_true(row, truths) for row in matches) for matches in found)
    sample: Sample = {
        "felt": len(felt),
        "missed": sum(not matches for matches in found),
        "right": 100 * right / max(len(felt), 1),
    }
    trials = {"ours": [sample]}
    bench.report(trials, "felt", ("stalls over 250 ms", ""))
    bench.report(trials, "missed", ("of those, without a row", ""), Target("value", "≤", 0))
    bench.report(trials, "right", ("with the true cause and relation", "%"), Target("value", "≥", 90))


WORKLOADS = (workload("causes", causes, 330, "the recorded causes of stalls, against the true ones"),)
