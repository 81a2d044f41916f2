"""The flush of one large relation by the session that changed it."""

from bench import tables
from bench.cluster import Cluster, Settings
from bench.errors import verify, verify_about
from bench.harness import Bench, Workload, each
from bench.results import Sample, Target
from bench.system import KIB, PAGE, timed

POOL_WRITES = "object = 'relation' AND context = 'normal'"


def _flush(cluster: Cluster, pages: int, name: str, prepare: str, statement: str) -> Sample:
    """Measure a statement that flushes the pages which `prepare` dirties."""
    sql = cluster.sql
    writes, written = sql.own_io("writes", POOL_WRITES), sql.own_io("write_bytes", POOL_WRITES)
    sql.run(prepare)
    elapsed = timed(sql.run, statement)
    writes = sql.own_io("writes", POOL_WRITES) - writes
    written = sql.own_io("write_bytes", POOL_WRITES) - written
    verify_about("pages flushed", written / PAGE, pages)
    if cluster.has_extension:
        recorded = sql.value("SELECT sum(writes) FROM bulk_io_flushes")
        verify(recorded is not None, "the flush did not reach the extension")
        sql.run("SELECT bulk_io_reset()")
    return {f"{name} time": elapsed, f"{name} size": written / writes / KIB}


def relation_flush(bench: Bench) -> None:
    pages = bench.pages(1024)
    settings: Settings = {**tables.pool_for(pages), "wal_level": "minimal", "max_wal_senders": 0}
    # The background writer would take a share of the pages while the table loads.
    twins = bench.twins(
        {**settings, "bgwriter_lru_maxpages": 0},
        lambda cluster: cluster.add_tablespace("second", bench.second_folder),
    )

    def measure(cluster: Cluster) -> Sample:
        load = f"BEGIN; {tables.loading_sql('t', pages)}"
        move = "ALTER TABLE t SET TABLESPACE second"
        sample = _flush(cluster, pages, "commit", load, "COMMIT")
        sample |= _flush(cluster, pages, "move", tables.dirtying_sql("t"), move)
        cluster.sql.run("DROP TABLE t")
        return sample

    trials = bench.alternate(2, each(twins, measure))
    for name, label in (("move", "SET TABLESPACE"), ("commit", "commit, wal_level = minimal")):
        bench.report(trials, f"{name} size", (f"{label}: mean write", "kB"), Target("value", "≥", 96))
        bench.report(trials, f"{name} time", (f"{label}: time", "s"))


WORKLOADS = (Workload("relation-flush", relation_flush, 40, "SET TABLESPACE and commit flush 1 GiB"),)
