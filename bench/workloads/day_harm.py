"""What slowing bulk work, and watching for it, must not cost."""

import time
from functools import partial

from bench import day, pgbench
from bench.cluster import Cluster, Settings
from bench.harness import Bench, each
from bench.results import Sample, Target
from bench.slow_device import SlowDevice
from bench.system import MIB
from bench.workloads.day import workload

UPDATE_SECONDS = 150


def short_statements(bench: Bench) -> None:
    twins = bench.twins({"shared_buffers": "256MB"}, partial(pgbench.initialize, scale=2), control=True)

    def measure(cluster: Cluster) -> Sample:
        return {"throughput": pgbench.run_for(cluster, bench.pick(4, 0.3), "--select-only").tps()}

    trials = bench.alternate(7, each(twins, measure))
    title = ("throughput", "tps")
    bench.report(trials, "throughput", title, Target("ratio", "≥", 0.97))
    bench.report(trials, "throughput", title, sides=("stock", "control"))


def bloat(bench: Bench) -> None:
    """Each update changes an indexed column, so only vacuum can free its old row."""
    device = SlowDevice(bench, day.VOLUME_BYTES)
    rows = bench.pick(400_000, 10_000)
    script = bench.folder / "churn.sql"
    script.write_text(
        f"\\set id random(1, {rows})\nUPDATE churn SET n = n + 1 WHERE id BETWEEN :id AND :id + 24;\n"
    )

    def create(cluster: Cluster) -> None:
        cluster.sql.run(
            "CREATE TABLE churn AS SELECT id, id AS n, repeat('x', 200) AS pad "
            f"FROM generate_series(1, {rows}) AS id"
        )
        cluster.sql.run("ALTER TABLE churn ADD PRIMARY KEY (id); CREATE INDEX ON churn (n); ANALYZE churn")

    def measure(settings: Settings) -> Sample:
        cluster = bench.cluster(settings, disk=device.path)
        chosen = day.Day(
            lambda _: time.sleep(bench.pick(UPDATE_SECONDS, 1)),
            create,
            load=(f"--file={script}", "--client=16", "--rate=200"),
            lead_in=0,
            aftermath=0,
        )
        day.prepare(bench, chosen, cluster, is_tuned=False)
        log = day.live(bench, chosen, device, cluster).log
        size = cluster.sql.value("SELECT pg_total_relation_size('churn')") / MIB
        vacuums = cluster.sql.value("SELECT pg_stat_get_autovacuum_count('churn'::regclass)")
        cluster.remove()
        return {"size": size, "vacuums": vacuums, "p99": log.p99_ms()}

    trials = bench.alternate(3, each(bench.both({**day.PRODUCTION, "autovacuum_naptime": "5s"}), measure))
    bench.report(trials, "size", ("the table and its indexes", "MiB"), Target("ratio", "≤", 1.1))
    bench.report(trials, "vacuums", ("autovacuums", ""))
    bench.report(trials, "p99", ("p99", "ms"))


WORKLOADS = (
    workload("short", short_statements, 100, "short statements, flat out"),
    workload("bloat", bloat, 950, "a table's size after a long run of updates"),
)
