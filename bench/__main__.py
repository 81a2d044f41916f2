"""The command line.  scripts/bench documents it, and supplies the servers."""

import argparse
import re
import signal
import sys
import time
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import psycopg

from bench import environment, manual, plots, report, results
from bench.cluster import Installation
from bench.errors import PublishError, UnsupportedError, WorkloadError
from bench.harness import Bench, Options, Workload
from bench.manual_tables import needed_workloads
from bench.slow_device import MKFS
from bench.system import PROJECT, stolen_seconds
from bench.workloads import WORKLOADS

MAJORS = ("15", "16", "17", "18")


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def split_name(text: str, given: argparse.Namespace) -> tuple[str, str | None]:
    """A workload's name, and the unpatched version that it is to run on, as in "stop@15"."""
    name, at, major = text.partition("@")
    return name, major if at else given.unpatched


def problem_with(name: str, major: str | None) -> str | None:
    if name not in WORKLOADS:
        return f'there is no workload "{name}"; try --list'
    if major is not None and major not in MAJORS:
        return f'the version in "{name}@{major}" must be {MAJORS[0]} to {MAJORS[-1]}'
    if major is not None and not WORKLOADS[name].unpatched:
        return f'"{name}" needs a patched server'
    return None


def in_order(names: Collection[str]) -> list[str]:
    return [name for known in WORKLOADS for name in sorted(names) if re.split("[@ ]", name)[0] == known]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "bench", usage="scripts/bench [OPTION...] [WORKLOAD...]; try --help", allow_abbrev=False
    )
    parser.add_argument("workloads", nargs="*")
    parser.add_argument("--list", action="store_true")
    parser.add_argument("--unpatched", choices=MAJORS)
    parser.add_argument("--manual", action="store_true")
    parser.add_argument("--publish", type=Path)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--pairs", type=int)
    parser.add_argument("--dir", type=Path, action="append", default=[])
    parser.add_argument("--file-system", choices=MKFS, default=environment.USUAL_FILE_SYSTEM)
    parser.add_argument("--output", type=Path, default=Path("bench-results"))
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--against", action="append", default=[])
    parser.add_argument("--name-servers", action="store_true")
    parser.add_argument("--work", type=Path)
    parser.add_argument("--user")
    given = parser.parse_intermixed_args()

    problems = [found for text in given.workloads if (found := problem_with(*split_name(text, given)))]
    if given.manual and (given.workloads or given.unpatched):
        problems.append("--manual chooses the workloads and the servers itself")
    if given.publish and (given.workloads or given.manual):
        problems.append("--publish takes the folder of a finished run, and runs nothing")
    problems += [f"{path} is not a folder" for path in given.dir if not path.is_dir()]
    problems += [f'--set takes NAME=VALUE, not "{text}"' for text in given.set if "=" not in text]
    if given.pairs is not None and given.pairs < 1:
        problems.append("--pairs must be at least 1")
    if len(given.dir) > 2:
        problems.append("--dir takes one disk for the data, and at most one more for a tablespace")
    if given.output.exists() and not given.output.is_dir():
        problems.append(f"{given.output} is not a folder")
    if problems:
        parser.error(problems[0])
    return given


def list_workloads() -> None:
    for workload in WORKLOADS.values():
        note = "" if workload.by_default else " (only when named)"
        mark = "*" if workload.unpatched else " "
        print(f"{workload.name:24}{workload.seconds:4} s {mark} {workload.summary}{note}")
    total = sum(workload.seconds for workload in WORKLOADS.values() if workload.by_default)
    print("\n* also runs with --unpatched, which by default takes all of these, or named like stop@15.")
    print(f"The default set takes about {total / 60:.0f} minutes on two cores and a disk of 700 MB/s.")


def measure(workload: Workload, options: Options) -> results.Result:
    result = results.Result(environment.describe(options))
    started, stolen = time.monotonic(), stolen_seconds()
    with ExitStack() as cleanup:
        bench = Bench(options, result, cleanup)
        try:
            workload.run(bench)
        except UnsupportedError as reason:
            result.skipped = str(reason)
            say(f"SKIPPED {workload.name}: {reason}")
        except (WorkloadError, psycopg.Error):
            for cluster in bench.clusters:
                say("\n".join(["The end of a server's log:", *cluster.log().splitlines()[-8:]]))
            raise
    elapsed = time.monotonic() - started
    result.seconds = round(elapsed, 1)
    result.environment["stolen_percent"] = round(100 * (stolen_seconds() - stolen) / elapsed, 1)
    return result


def record(workload: str, result: results.Result, output: Path) -> None:
    """On another kind of host, the result and its plots get names of their own."""
    host = environment.host_words(result.environment)
    name = " ".join([workload, *host])
    result.charts = [replace(chart, name="-".join([chart.name, *host])) for chart in result.charts]
    merged = {**results.load(output / "results.json"), name: result}
    ordered = {run: merged[run] for run in in_order(merged)}
    results.save(output / "results.json", ordered)
    (output / "results.md").write_text(report.document(ordered))
    for chart in result.charts:
        plots.draw(chart, output)
    print(report.table({name: result}), *report.warnings({name: result}), sep="", flush=True)


def chosen_workloads(given: argparse.Namespace) -> list[Workload]:
    usual = [
        name for name, one in WORKLOADS.items() if (one.unpatched if given.unpatched else one.by_default)
    ]
    names = in_order(needed_workloads()) if given.manual else given.workloads or usual
    return [
        WORKLOADS[name].on_unpatched(int(major)) if major else WORKLOADS[name]
        for name, major in (split_name(text, given) for text in names)
    ]


def options_for(workload: Workload, given: argparse.Namespace) -> Options:
    return Options(
        [Installation(given.work / name / "pg", given.user, sockets=given.work) for name in workload.servers],
        disks=[path.resolve() for path in given.dir or [given.work]],
        file_system=given.file_system,
        quick=given.quick,
        pairs=given.pairs,
        settings=dict(text.split("=", 1) for text in given.set),
        against={
            commit: given.work / workload.servers[0] / f"against-{index}/pg"
            for index, commit in enumerate(given.against)
        },
    )


def run_workloads(given: argparse.Namespace) -> int:
    workloads = chosen_workloads(given)
    given.output.mkdir(parents=True, exist_ok=True)
    failed = []
    for position, workload in enumerate(workloads, 1):
        name = workload.name
        duration = "" if given.quick else f" (about {workload.seconds} s)"
        say(f"== {position}/{len(workloads)} {name}: {workload.summary}{duration}")
        try:
            record(name, measure(workload, options_for(workload, given)), given.output)
        except (WorkloadError, psycopg.Error, OSError) as error:
            say(f"FAILED {name}: {error}")
            failed.append(name)
    say(f"Failed: {' '.join(failed)}" if failed else f"The results are in {given.output}")
    return 1 if failed else 0


def main() -> int:
    given = parse_arguments()
    if given.publish:
        try:
            manual.publish(given.publish, PROJECT)
        except PublishError as error:
            sys.exit(f"bench: error: {error}")
        return 0
    if given.list:
        list_workloads()
    if given.name_servers:
        print(*sorted({server for workload in chosen_workloads(given) for server in workload.servers}))
    if given.list or given.work is None:
        return 0
    # Unwind, so that servers are stopped and devices unmounted.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        return run_workloads(given)
    except KeyboardInterrupt:
        say("Interrupted.")
        return 130


if __name__ == "__main__":
    sys.exit(main())
