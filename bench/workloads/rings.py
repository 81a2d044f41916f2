"""Commands that write through a ring of buffers."""

import time
from functools import partial

from bench.cluster import DIRECT, Cluster, Settings
from bench.errors import verify
from bench.harness import Bench, Workload, each
from bench.results import Sample, Target
from bench.system import KIB, PAGE, timed

ROWS_PER_PAGE = 8
RING_WRITES = "object = 'relation' AND context IN ('bulkwrite', 'vacuum')"
# The context "init" is the making of new segments.
WAL_FLUSHES = "object = 'wal' AND context = 'normal'"
# Longer than wal_writer_delay, after which the WAL writer reports its counts.
REPORT_SECONDS = 0.25
COMMANDS = ("COPY", "CREATE TABLE AS", "VACUUM FREEZE")


def _counters(cluster: Cluster) -> list[float]:
    wanted = (("writes", RING_WRITES), ("write_bytes", RING_WRITES), ("fsyncs", WAL_FLUSHES))
    own = [cluster.sql.own_io(column, where) for column, where in wanted]
    # The session flushes what the WAL writer has not got to, so count both.
    time.sleep(REPORT_SECONDS)
    return [*own, float(cluster.sql.value(f"SELECT sum(fsyncs) FROM pg_stat_io WHERE {WAL_FLUSHES}"))]


def _command(cluster: Cluster, pages: int, name: str, statement: str) -> Sample:
    cluster.sql.run("CHECKPOINT")
    before = _counters(cluster)
    elapsed = timed(cluster.sql.run, statement)
    after = _counters(cluster)
    writes, written, own, flushes = (now - then for now, then in zip(after, before, strict=True))
    verify(written >= pages * PAGE / 2, f"{name} wrote only {written / PAGE:.0f} pages from its ring")
    figures = {"time": elapsed, "size": written / writes / KIB, "own": own, "flushes": flushes}
    return {f"{name} {figure}": value for figure, value in figures.items()}


def _rings(bench: Bench, *, direct: bool) -> None:
    pages = bench.pages(1024)
    rows = f"SELECT generate_series(1, {pages * ROWS_PER_PAGE}) AS id, repeat('x', 960) AS pad"
    source = bench.folder / "rows.tsv"
    settings: Settings = {"shared_buffers": bench.pick("128MB", "64MB"), **(DIRECT if direct else {})}
    twins = bench.twins(settings, lambda _: None)
    twins["stock"].sql.run(f"COPY ({rows}) TO '{source}'")

    def measure(cluster: Cluster) -> Sample:
        cluster.sql.run("CREATE TABLE t (id int, pad text)")
        sample = _command(cluster, pages, "COPY", f"COPY t FROM '{source}'")
        cluster.sql.run("DROP TABLE t")
        sample |= _command(cluster, pages, "CREATE TABLE AS", f"CREATE TABLE t AS {rows}")
        sample |= _command(cluster, pages, "VACUUM FREEZE", "VACUUM (FREEZE) t")
        cluster.sql.run("DROP TABLE t")
        return sample

    trials = bench.alternate(2, each(twins, measure))
    for name in COMMANDS:
        bench.report(trials, f"{name} size", (f"{name}: mean write", "kB"), Target("value", "≥", 96))
        bench.report(trials, f"{name} flushes", (f"{name}: WAL flushes", ""), Target("ratio", "≤", 1))
        bench.report(trials, f"{name} own", (f"{name}: of those, the session's", ""))
        bench.report(trials, f"{name} time", (f"{name}: time", "s"), Target("gain", "≥", 2 if direct else 1))


WORKLOADS = (
    Workload("rings", partial(_rings, direct=False), 80, "COPY, CREATE TABLE AS and VACUUM FREEZE of 1 GiB"),
    Workload("rings-direct", partial(_rings, direct=True), 120, "the same under direct I/O"),
)
