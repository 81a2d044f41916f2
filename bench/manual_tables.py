"""Which figures the manual shows, and under what names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Row:
    title: str
    workload: str
    label: str
    # Where the workload has another name for a column's side.
    sides: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Table:
    # Each side's heading.
    columns: Mapping[str, str]
    rows: Sequence[Row]
    # With the spread of the rounds, and the targets.
    detailed: bool = True


STOCK = {"stock": "stock"}
CONTROL = {"control": "stock again"}
TUNED = {"tuned": "stock, tuned"}
OURS = {"ours": "with the extension"}
WAL_SIZES = {"small WAL": "stock, small WAL", "smaller WAL": "stock, smaller WAL"}
FORCED = {"tuned": "stock with CHECKPOINT"}

NEAR_END = "p99 near a checkpoint's end"
PROMOTION = "promotion until pg_control has the timeline"
AFTERWARDS = "worst transaction after the work"
REQUESTS = "writes to the device"
WRITTEN = "written to the device"
TIME = "the work's time"
OVER_CALM = "p99 over its calm level"
OF_WORK = ("p99", "p99.9", "worst transaction", AFTERWARDS, TIME, WRITTEN)


def _day_row(title: str, kind: str, label: str) -> Row:
    return Row(title, f"day-{kind}@17", label)


def _day_rows(case: str, kind: str, *labels: str) -> list[Row]:
    return [_day_row(f"{case}: {label}", kind, label) for label in labels]


def _host_rows(host: str, workload: str) -> list[Row]:
    return [Row(f"{host}: {label}", workload, label) for label in ("p99", "worst transaction", TIME)]


def _checkpoint_rows(server: str, workload: str) -> list[Row]:
    return [
        Row(f"{server}, no checkpoint: p99", workload, "no checkpoint: p99"),
        *(
            Row(f"{server}, {case}: {title}", workload, f"{case}: {label}")
            for case in ("scattered", "after a load")
            for title, label in (("p99", "p99"), ("the checkpoint's time", "checkpoint"))
        ),
    ]


def _recovery_rows(case: str, workload: str) -> list[Row]:
    return [
        Row(f"{case}: recovery", workload, "longest recovery"),
        Row(f"{case}: p99 before the crash", workload, "p99"),
        Row(f"{case}: WAL", workload, "WAL"),
    ]


def _stagger_rows(case: str, workload: str) -> list[Row]:
    return [
        Row(f"{case}: {title}", workload, f"WAL a second: {label}")
        for title, label in (
            ("mean", "mean"),
            ("busiest second", "peak"),
            ("busiest over mean", "peak / mean"),
        )
    ]


def _as_labelled(workload: str, *labels: str) -> list[Row]:
    return [Row(label, workload, label) for label in labels]


TABLES = {
    "headlines": Table(
        STOCK | TUNED | OURS,
        [
            _day_row("p99 with no bulk work", "none", "p99"),
            _day_row("p99 with an autovacuum", "autovacuum", "p99"),
            _day_row("p99 with an index build", "index", "p99"),
            _day_row("p99 with a `COPY`", "copy", "p99"),
            _day_row("the time of that `COPY`", "copy", TIME),
            _day_row("p99 with a large `UPDATE`", "update", "p99"),
            _day_row("the time of that `UPDATE`", "update", TIME),
        ],
        detailed=False,
    ),
    "day": Table(
        STOCK | TUNED | OURS,
        [
            *_day_rows("no bulk work", "none", "p99", "p99.9", "worst transaction", REQUESTS, WRITTEN),
            *_day_rows("`COPY`", "copy", *OF_WORK),
            *_day_rows("`UPDATE`", "update", *OF_WORK),
            *_day_rows("`VACUUM`", "vacuum", *OF_WORK),
            *_day_rows("autovacuum", "autovacuum", *OF_WORK),
            *_day_rows("index build", "index", *OF_WORK),
            *_day_rows("`VACUUM FULL`", "rewrite", "p99", "worst transaction", AFTERWARDS, TIME),
            *_day_rows("dump", "dump", "p99", "worst transaction", TIME),
            *_day_rows("backup", "backup", "p99", "worst transaction", TIME),
            *_day_rows("young cluster", "young", "p99", "worst transaction"),
        ],
    ),
    "mixed": Table(
        STOCK | TUNED | OURS,
        _as_labelled("day-mixed@17", "p99", "p99.9", "worst transaction", TIME, REQUESTS, WRITTEN),
    ),
    "hosts": Table(
        STOCK | TUNED | OURS,
        [
            *_host_rows("ext4 without `cachestat`", "day-copy@17 without cachestat"),
            *_host_rows("XFS", "day-copy@17 on xfs"),
            *_host_rows("XFS without `cachestat`", "day-copy@17 on xfs without cachestat"),
            *_host_rows("patched 18", "day-copy"),
        ],
    ),
    "readers": Table(
        STOCK | OURS,
        [
            *_day_rows("a dump on 150 IOPS", "dump-readers-150", "p99", OVER_CALM, TIME),
            *_day_rows("a dump on 3,000 IOPS", "dump-readers-3000", "p99", OVER_CALM, TIME),
            *_day_rows("a backup on 3,000 IOPS", "backup-readers-3000", "p99", OVER_CALM, TIME),
        ],
    ),
    "day-harm": Table(
        STOCK | CONTROL | OURS,
        [
            _day_row("`COPY` with no clients", "idle", TIME),
            _day_row("`pg_restore` with no clients", "restore", TIME),
            _day_row("`COPY` on a disk with room for both", "room", TIME),
            _day_row("the clients' p99 beside that `COPY`", "room", "p99"),
            _day_row("`COPY` beside a heartbeat", "heartbeat", TIME),
            _day_row("`UPDATE` with a waiter", "waiter", TIME),
            _day_row("clients that saturate the disk", "saturated", "throughput"),
            _day_row("clients flat out on a fast disk", "fast", "throughput"),
            _day_row("short statements, flat out", "short", "throughput"),
            _day_row("a table's size after a run of updates", "bloat", "the table and its indexes"),
        ],
    ),
    "causes": Table(
        {"ours": "under `bulk_io.enabled = off`"},
        _as_labelled(
            "day-causes@17",
            "stalls over 250 ms",
            "of those, without a row",
            "with the true cause and relation",
        ),
    ),
    "checkpoint": Table(
        STOCK | CONTROL | TUNED | OURS,
        _checkpoint_rows("patched 18", "volume-3000") + _checkpoint_rows("unpatched 15", "volume-3000@15"),
    ),
    "steady": Table(
        STOCK | CONTROL | TUNED | OURS,
        [
            Row("`COPY`: p99 as a checkpoint ends", "streams-3000", NEAR_END),
            Row("`COPY`: p99 at other times", "streams-3000", "p99 elsewhere"),
            Row("`COPY`: throughput", "streams-3000", "throughput"),
            Row("`COPY`: most WAL since a redo point", "streams-3000", "peak WAL since a redo point"),
        ],
    ),
    "stop": Table(
        STOCK | WAL_SIZES | OURS,
        [
            Row("patched 18: the stop", "stop", "fast stop"),
            Row("patched 18: p99 before it", "stop", "p99"),
        ],
    ),
    "recovery": Table(
        STOCK | WAL_SIZES | OURS,
        _recovery_rows("images", "recovery-images") + _recovery_rows("random records", "recovery-random"),
    ),
    "waits": Table(
        STOCK | TUNED | OURS,
        [
            Row("from a promotion until `pg_rewind` could run", "promotion", PROMOTION, FORCED),
            Row("the start of a backup", "backup-start", "pg_backup_start"),
        ],
    ),
    "no-harm": Table(
        STOCK | CONTROL | OURS,
        _as_labelled(
            "no-harm",
            "CHECKPOINT under an owner's ceiling",
            "CHECKPOINT behind a session's ceiling",
            "a fast backup behind a session's ceiling",
            "DROP DATABASE behind a session's ceiling",
            "50 CHECKPOINTs at once",
            "50 CHECKPOINTs at once, under load",
            "1,000 unlogged sequences: CPU",
            "cold short ranges under adaptive",
            "cold point lookups under sequential: read",
            "AIO slots that ten idle sessions keep",
            "a client that fills the sync queue",
        ),
    ),
    "idle": Table(
        STOCK | OURS | {"fio": "fio"},
        [
            Row("1 GiB, buffered", "dense", "checkpoint"),
            Row("1 GiB, direct I/O", "dense-direct", "checkpoint"),
            Row("8 cloned databases", "clones", "checkpoint"),
            Row("3,000 files", "many-files", "write and sync"),
        ],
    ),
    "backends": Table(
        STOCK | TUNED | OURS,
        [
            *(Row(f"`{name}` of 1 GiB", "rings", f"{name}: time") for name in ("COPY", "CREATE TABLE AS")),
            Row("`VACUUM (FREEZE)` of 1 GiB", "rings", "VACUUM FREEZE: time"),
            Row("cleaner: p99 at 70% load", "cleaner", "70% load: p99"),
            Row("cleaner: writes left to queries", "cleaner", "70% load: writes left to backends"),
            Row("cleaner: throughput flat out", "cleaner", "saturation: throughput"),
        ],
    ),
    "readahead": Table(
        STOCK | {"ours": "`adaptive`"},
        [
            Row(
                "short ranges: bytes read over bytes needed", "short-ranges", "device bytes / bytes requested"
            ),
            Row("short ranges on a fast disk", "short-ranges", "time"),
            Row("short ranges on a slow disk", "slow-reads", "simulated device and cache: throughput"),
            Row("short ranges while the cache fills", "warm-up", "throughput while warming"),
            Row("a sequential scan", "scans", "sequential scan: time"),
            Row("a backward index scan", "scans", "backward index scan: time"),
            Row("`pg_prewarm` into the pool", "prewarm", "pg_prewarm buffer", {"ours": "adaptive"}),
            Row("`pg_prewarm` in `read` mode", "prewarm", "pg_prewarm read", {"ours": "adaptive"}),
        ],
    ),
    "stagger": Table(
        STOCK | {"lz4": "lz4", "ours": "staggered", "ours with lz4": "both"},
        _stagger_rows("updates", "stagger-updates-lz4") + _stagger_rows("UUIDs", "stagger-uuids-lz4"),
    ),
}

# These supply plots, and no row.
PLOTTED = ("timeline", "write-order")


def needed_workloads() -> set[str]:
    """Those of the usual host.  bench/README.md has the commands for the others."""
    return {row.workload.split()[0] for table in TABLES.values() for row in table.rows} | set(PLOTTED)
