"""What core-stagger.patch costs a server that does not stagger."""

import re
from functools import partial

from bench.cluster import Cluster
from bench.errors import verify
from bench.harness import Bench, Workload, each
from bench.results import Sample, Target
from bench.system import run

# Each writes at least a record a row.  The smaller the record, the more a fixed cost shows.
STATEMENTS = {
    "inserts of one integer": "INSERT INTO plain SELECT generate_series(1, {rows})",
    "indexed inserts and updates": (
        "INSERT INTO indexed SELECT generate_series(1, {rows}), 0; UPDATE indexed SET n = 1"
    ),
}

# One caller's calls, and on the next line the instructions that they took in all.
CALLS = re.compile(r"^cfn=XLogInsert\ncalls=(\d+) .*\n\S+ (\d+)$", re.MULTILINE)


def _count(statement: str, rows: int, cluster: Cluster) -> Sample:
    cluster.start({})
    cluster.sql.run(
        "DROP TABLE IF EXISTS plain, indexed;"
        "CREATE TABLE plain (id int); CREATE TABLE indexed (id int PRIMARY KEY, n int)"
    )
    cluster.stop()
    profile = cluster.folder / "callgrind.out"
    callgrind = ["valgrind", "--tool=callgrind", "--compress-strings=no", f"--callgrind-out-file={profile}"]
    single = ["--single", "-D", str(cluster.data), "-c", "exit_on_error=on", "postgres"]
    run(*cluster.installation.command("postgres", callgrind), *single, stdin=statement.format(rows=rows))
    callers = CALLS.findall(profile.read_text())
    calls = sum(int(count) for count, _ in callers)
    verify(calls >= rows, f"callgrind saw {calls} calls of XLogInsert for {rows} rows")
    each_call = sum(int(cost) for _, cost in callers) / calls
    return {"instructions": each_call, "calls": calls}


def instructions(bench: Bench) -> None:
    patched, unpatched = bench.options.installations
    clusters = {
        "core-hook.patch only": bench.cluster({}, installation=unpatched),
        "ours": bench.cluster({}, installation=patched),
    }
    baseline, subject = clusters
    for title, statement in STATEMENTS.items():
        trials = bench.alternate(1, each(clusters, partial(_count, statement, bench.pick(30_000, 1000))))
        for without, row in zip(trials[baseline], trials[subject], strict=True):
            verify(without["calls"] == row["calls"], "the servers wrote different numbers of records")
            row["growth"] = 100 * (row["instructions"] / without["instructions"] - 1)
        sides = (baseline, subject)
        bench.report(trials, "instructions", (f"{title}: instructions a WAL insert", ""), sides=sides)
        bench.report(trials, "growth", (f"{title}: growth", "%"), Target("value", "<", 1), sides)


WORKLOADS = (
    Workload(
        "stagger-off",
        instructions,
        30,
        "instructions a WAL insert with core-stagger.patch unused",
        by_default=False,
        servers=("stagger", "patched"),
    ),
)
