"""Charts as PNG files, and as text."""

# Debian's matplotlib comes without type annotations.
# mypy: disable-error-code="import"

from pathlib import Path

from matplotlib.figure import Figure

from bench.results import Chart, Points

BAR_WIDTH = 28


def bars(x_label: str, y_label: str, series: dict[str, Points]) -> str:
    """Series with common x values, side by side and to one scale."""
    columns = [dict(points) for points in series.values()]
    highest = max(max(column.values()) for column in columns)

    def cell(y: float) -> str:
        return f"{y:6.0f} {'#' * round(BAR_WIDTH * y / highest):{BAR_WIDTH}}"

    lines = [f"{y_label}, by {x_label}", " " * 12 + "".join(f"{name:{BAR_WIDTH + 7}}" for name in series)]
    for x in sorted(set.intersection(*(set(column) for column in columns))):
        lines.append(f"{x:5.1f}" + "".join(cell(column[x]) for column in columns))
    return "\n".join(line.rstrip() for line in lines)


def draw(chart: Chart, folder: Path) -> None:
    count = len(chart.panels)
    figure = Figure(figsize=(max(8, 3.2 * count), 3.6), layout="constrained")
    row = figure.subplots(1, count, sharey=True, squeeze=False)[0]
    for axes, (title, series) in zip(row, chart.panels.items(), strict=True):
        for label, points in series.items():
            xs, ys = [x for x, _ in points], [y for _, y in points]
            axes.plot(xs, ys, "." if chart.style == "dots" else "-", label=label, markersize=5)
        if chart.style == "log-log":
            axes.set(xscale="log", yscale="log")
        axes.set(title=title, xlabel=chart.x_label)
        axes.grid(alpha=0.3)
    if chart.style == "line":
        row[0].set_ylim(bottom=0)
    row[0].set_ylabel(chart.y_label)
    row[-1].legend(loc="upper left", bbox_to_anchor=(1, 1))
    figure.savefig(folder / f"{chart.name}.png", dpi=100)
