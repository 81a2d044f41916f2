"""Publishing a run: its results file, its plots, and the manual's tables.

A page marks a generated part with `<!-- figures: NAME -->` and `<!-- end -->`.
NAME is a table of manual_tables.py, "conditions" or "misses".

All the workloads take hours, so a run can be published that has only some of them.  The conditions
then say which workloads are of which commit.
"""

import json
import re
import shutil
from dataclasses import asdict, replace
from pathlib import Path
from statistics import median

from bench import report, results
from bench.errors import PublishError
from bench.manual_tables import TABLES, Row, Table
from bench.results import Figure, Result

Run = dict[str, Result]

GENERATED = re.compile(r"(<!-- figures: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)
PLOT = re.compile(r"[(/]images/([\w-]+\.png)\)")
FLIPPED = {"<": ">", "≤": "≥", "≥": "≤", ">": "<"}


def _value(figure: Figure, side: str, spread: bool) -> str:
    values = figure.samples.get(side)
    if values is None:
        return ""
    return report.with_spread(values, figure.unit) if spread else report.quantity(median(values), figure.unit)


def _target(figure: Figure) -> str:
    target = figure.target
    if target is None:
        return ""
    if target.on == "value":
        return f"{target.relation} {report.quantity(target.bound, figure.unit)}"
    if figure.inverted:
        return f"{FLIPPED[target.relation]} {report.number(1 / target.bound)} of {figure.baseline}"
    return f"{target.relation} {report.number(target.bound)} of {figure.baseline}"


def _find(run: Run, row: Row) -> Figure:
    """Figures with one label share their samples, and differ in what they compare.  Ours comes first."""
    figures = run[row.workload].figures if row.workload in run else []
    ours = row.sides.get("ours", "ours")
    found = [one for one in figures if one.label == row.label]
    found.sort(key=lambda one: (one.subject != ours, one.target is None))
    if not found:
        raise PublishError(f'the run has no figure "{row.label}" of {row.workload}; use --manual')
    return found[0]


def _table(run: Run, table: Table) -> str:
    figures = [_find(run, row) for row in table.rows]
    has_targets = table.detailed and any(figure.target for figure in figures)
    rows = [
        [row.title, *(_value(figure, row.sides.get(side, side), table.detailed) for side in table.columns)]
        + [f"{_target(figure)}: {figure.verdict()}" if figure.target else ""] * has_targets
        for row, figure in zip(table.rows, figures, strict=True)
    ]
    return report.markdown(["", *table.columns.values(), *["target"] * has_targets], rows)


def _misses(run: Run) -> str:
    def measured(figure: Figure) -> str:
        if figure.target is not None and figure.target.on == "value":
            return _value(figure, figure.subject, spread=False)
        ratio = median(figure.paired_ratios())
        return f"{report.number(1 / ratio if figure.inverted else ratio)} of {figure.baseline}"

    rows = [
        [f"`{name}`", figure.label + f" ({figure.subject})" * (figure.subject != "ours")]
        + [measured(figure), _target(figure)]
        for name, result in run.items()
        for figure in result.figures
        if figure.verdict().startswith("missed")
    ]
    return report.markdown(["workload", "figure", "measured", "target"], rows)


def _by_commit(run: Run) -> dict[str, Run]:
    parts: dict[str, Run] = {}
    for name, result in run.items():
        parts.setdefault(result.environment["commit"], {})[name] = result
    return parts


def _commit_rows(run: Run) -> dict[str, str]:
    """The commit with the most workloads comes last, and does not list them."""
    parts = sorted(_by_commit(run).items(), key=lambda item: len(item[1]))
    rows: dict[str, str] = {}
    for commit, part in parts:
        names = ", ".join(f"`{name}`" for name in part)
        if commit == parts[-1][0]:
            names = "all other workloads" if rows else "all workloads"
        begun = min(str(result.environment["date"]) for result in part.values())
        minutes = sum(result.seconds for result in part.values()) / 60
        rows[f"commit {commit}"] = f"{names}: {minutes:.0f} minutes, from {begun[:10]}"
    return rows


def _conditions(run: Run) -> str:
    facts = [result.environment for result in run.values()]
    first = min(facts, key=lambda one: str(one["date"]))
    stolen = {name: result.environment["stolen_percent"] for name, result in run.items()}
    busy = [f"`{name}` {share}%" for name, share in stolen.items() if share >= report.NOISY_STOLEN_PERCENT]
    calm = f"under {report.NOISY_STOLEN_PERCENT}% in every workload"
    rows = {
        **_commit_rows(run),
        "servers": ", ".join(sorted({one["server"] for one in facts})),
        "machine": f"{first['cores']} cores of {first['processor']}, {first['memory_gib']} GiB, "
        f"Linux {'.'.join(first['kernel'].split('.')[:2])}, {' and '.join(first['disks'])}",
        "CPU taken by the host": f"{calm} but {', '.join(busy)}" if busy else calm,
    }
    return report.markdown(["", ""], rows.items())


def _generate(run: Run, name: str) -> str:
    if name in TABLES:
        return _table(run, TABLES[name])
    if name not in ("conditions", "misses"):
        raise PublishError(f'a page asks for the figures "{name}", which do not exist')
    return _misses(run) if name == "misses" else _conditions(run)


def _verify_one_run(run: Run) -> None:
    for name, result in run.items():
        if result.environment["quick"] or result.environment["settings"]:
            raise PublishError(f"{name} ran with --quick or --set")
    commits = sorted(_by_commit(run))
    if len(commits) > 1:
        raise PublishError(f"the results are of several commits: {', '.join(commits)}")


def _stored(run: Run) -> str:
    """A line for each workload, without the series behind the plots, which are large."""
    lines = (
        f"{json.dumps(name)}: {json.dumps(asdict(replace(result, charts=[])), ensure_ascii=False)}"
        for name, result in run.items()
    )
    return "{\n" + ",\n".join(lines) + "\n}\n"


def publish(output: Path, project: Path) -> None:
    """Make the run in `output` the manual's, as far as it goes.  After a PublishError nothing has changed."""
    docs = project / "docs"
    new, old = results.load(output / "results.json"), results.load(docs / "results.json")
    if not new:
        raise PublishError(f"{output} holds no results")
    _verify_one_run(new)
    run = old | new
    files = {
        page: GENERATED.sub(lambda part: part[1] + _generate(run, part[2]) + part[3], page.read_text())
        for page in (project / "README.md", project / "bench" / "figures.md", *docs.glob("*.md"))
    }
    shown = {name for text in files.values() for name in PLOT.findall(text)}
    files[docs / "results.json"] = _stored(run)

    for file, text in files.items():
        file.write_text(text)
    for plot in output.glob("*.png"):
        if plot.name in shown:
            shutil.copyfile(plot, docs / "images" / plot.name)
