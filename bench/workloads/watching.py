"""What it costs to watch the clients."""

import re
from itertools import count

from bench import pgbench, tables, volumes
from bench.cluster import Cluster, Settings
from bench.harness import Bench, Workload, each
from bench.results import Sample, Target
from bench.system import cpu_seconds, run

# As in pgbench's --skip-some-updates, with --protocol=prepared.
PREPARE = (
    "PREPARE change AS UPDATE pgbench_accounts SET abalance = abalance + 1 WHERE aid = $1;"
    "PREPARE look AS SELECT abalance FROM pgbench_accounts WHERE aid = $1;"
    "PREPARE note AS INSERT INTO pgbench_history (aid, mtime) VALUES ($1, now())\n"
)
TRANSACTION = "BEGIN; EXECUTE change({0}); EXECUTE look({0}); EXECUTE note({0}); END\n"


def _instructions(cluster: Cluster, settings: Settings, transactions: int) -> int:
    profile = cluster.folder / "callgrind.out"
    callgrind = ["valgrind", "--tool=callgrind", f"--callgrind-out-file={profile}"]
    cluster.start(settings)
    cluster.sql.run(f"VACUUM FULL {pgbench.ACCOUNTS}")
    cluster.stop()
    single = ["--single", "-D", str(cluster.data), "-c", "exit_on_error=on", "postgres"]
    script = PREPARE + "".join(TRANSACTION.format(row + 1) for row in range(transactions))
    run(*cluster.installation.command("postgres", callgrind), *single, stdin=script)
    return int(re.findall(r"^totals: (\d+)", profile.read_text(), re.MULTILINE)[0])


def _in_sessions(bench: Bench) -> None:
    """Throughput varies by far more than 1% between runs, and instructions do not."""
    cluster = bench.cluster({})
    pgbench.initialize(cluster, 1)
    transactions = bench.pick(2000, 100)

    def measure(settings: Settings) -> Sample:
        few, many = (_instructions(cluster, settings, n * transactions) for n in (1, 2))
        return {"instructions": (many - few) / transactions}

    trials = bench.alternate(1, each(bench.both({}), measure))
    bench.report(trials, "instructions", ("instructions a transaction", ""), Target("ratio", "<", 1.01))


def _throughput(bench: Bench) -> None:
    settings = {"shared_buffers": "512MB", "checkpoint_timeout": "30s"}
    cluster = bench.cluster(settings)
    pgbench.initialize(cluster, bench.pick(10, 1), "--fillfactor=90")
    cluster.stock_up_wal(bench.pick(48, 2))
    seconds = bench.pick(10, 1)
    seeds = count(1)

    def measure(chosen: Settings) -> Sample:
        cluster.start(chosen)
        tables.dirty(cluster.sql, f"{pgbench.ACCOUNTS} WHERE aid % 50 = 0")
        checkpointer = cluster.pid_of("checkpointer")
        with cluster.connect() as backup:
            # This starts a spread checkpoint, which goes on when the session stops waiting.
            backup.run(
                "SET statement_timeout = 50; DO $$ BEGIN PERFORM pg_backup_start('bench');"
                "EXCEPTION WHEN query_canceled THEN END $$"
            )
        cpu = cpu_seconds(checkpointer)
        log = pgbench.run_for(cluster, seconds, "--skip-some-updates", seed=next(seeds))
        return {"tps": log.tps(), "cpu": 100 * (cpu_seconds(checkpointer) - cpu) / seconds}

    trials = bench.alternate(5, each(volumes.sides(bench, settings), measure))
    volumes.report(
        bench, trials, "tps", ("throughput in a spread checkpoint", "tps"), Target("ratio", "≥", 0.99)
    )
    bench.report(trials, "cpu", ("the checkpointer's share of a core", "%"))


def watching(bench: Bench) -> None:
    _in_sessions(bench)
    _throughput(bench)


WORKLOADS = (Workload("watching", watching, 220, "the cost of timing commits and sampling reads"),)
