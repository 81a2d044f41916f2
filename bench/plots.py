"""Charts as PNG files."""

# Debian's matplotlib comes without type annotations.
# mypy: disable-error-code="import"

from pathlib import Path

from matplotlib.figure import Figure

from bench.results import Chart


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
