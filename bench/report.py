"""Results as Markdown."""

from collections.abc import Iterable, Sequence
from statistics import median

from bench.results import FIO, Figure, Result

COLUMNS = ("workload", "figure", "baseline", "ours", "fio", "paired ratio", "rounds", "target", "result")
NOISY_STOLEN_PERCENT = 2


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def quantity(value: float, unit: str) -> str:
    return f"{number(value)} {unit}".strip()


def with_spread(values: Sequence[float], unit: str = "") -> str:
    middle, low, high = quantity(median(values), unit), number(min(values)), number(max(values))
    return middle if low == high else f"{middle} ({low} to {high})"


def markdown(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (headings, ["---"] * len(headings), *rows))


def _side(figure: Figure, side: str, usual: str) -> str:
    if side not in figure.samples:
        return ""
    values = figure.samples[side]
    # Where there is a ratio, the spread is shown there.
    text = number(median(values)) if figure.paired_ratios() else with_spread(values)
    return f"{text} {figure.unit}".strip() + ("" if side == usual else f" ({side})")


def _ratio(figure: Figure) -> str:
    ratios = figure.paired_ratios()
    if not ratios:
        return ""
    return f"{'gain ' * figure.inverted}{with_spread(ratios)}"


def _target(figure: Figure) -> str:
    target = figure.target
    if target is None:
        return ""
    if target.on == "value":
        return f"{target.relation} {quantity(target.bound, figure.unit)}"
    return f"{target.on} {target.relation} {number(target.bound)}"


def _cells(figure: Figure) -> list[str]:
    return [
        figure.label,
        _side(figure, figure.baseline, "stock"),
        _side(figure, figure.subject, "ours"),
        _side(figure, FIO, FIO),
        _ratio(figure),
        str(len(figure.samples[figure.subject])),
        _target(figure),
        figure.verdict(),
    ]


def table(results: dict[str, Result]) -> str:
    rows = []
    for name, result in results.items():
        title = name + " (quick)" * result.environment["quick"]
        if result.skipped:
            rows.append([title, result.skipped, *[""] * (len(COLUMNS) - 3), "skipped"])
        rows += [[title, *_cells(figure)] for figure in result.figures]
    return markdown(COLUMNS, rows)


def warnings(results: dict[str, Result]) -> list[str]:
    return [
        f"The host took {stolen}% of the CPU during {name}, so its times are unreliable."
        for name, result in results.items()
        if (stolen := result.environment.get("stolen_percent", 0)) >= NOISY_STOLEN_PERCENT
    ]


def _conditions(result: Result) -> str:
    facts = result.environment
    extra = "".join(f", {name} = {value}" for name, value in facts["settings"].items())
    return (
        f"{facts['server']}, extension at {facts['commit']}{extra}; {facts['cores']} cores of "
        f"{facts['processor']}, {facts['memory_gib']} GiB, Linux {facts['kernel']}; "
        f"{' and '.join(facts['disks'])}; {facts['fio']}"
    )


def document(results: dict[str, Result]) -> str:
    groups: dict[str, list[str]] = {}
    for name, result in results.items():
        groups.setdefault(_conditions(result), []).append(name)
    notes = [
        f"{text} ({', '.join(names)})." if len(groups) > 1 else f"{text}." for text, names in groups.items()
    ]
    legend = (
        "Medians, with the least and the greatest in brackets. The baseline is stock unless named. "
        "A ratio is ours / baseline within a round; a gain is baseline / ours."
    )
    images = [f"![{chart.name}]({chart.name}.png)" for result in results.values() for chart in result.charts]
    return "\n\n".join([*notes, legend, table(results).rstrip(), *warnings(results), *images]) + "\n"
