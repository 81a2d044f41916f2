"""Figures, their targets, and the JSON file that keeps them."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median
from typing import Any, Literal

FIO = "fio"
FIO_MARGIN = 1.1

Sample = dict[str, float]
Points = list[tuple[float, float]]


@dataclass(frozen=True)
class Target:
    """A bound on the subject's value, on subject / baseline ("ratio"), or on its inverse ("gain")."""

    on: Literal["value", "ratio", "gain"]
    relation: Literal["<", "≤", "≥", ">"]
    bound: float

    def holds(self, value: float) -> bool:
        return {
            "<": value < self.bound,
            "≤": value <= self.bound,
            "≥": value >= self.bound,
            ">": value > self.bound,
        }[self.relation]


@dataclass
class Figure:
    """One quantity, measured on each side in every round."""

    label: str
    unit: str
    samples: dict[str, list[float]]
    subject: str
    baseline: str
    target: Target | None

    @property
    def inverted(self) -> bool:
        return self.target is not None and self.target.on == "gain"

    def paired_ratios(self) -> list[float]:
        if self.baseline not in self.samples:
            return []
        top, bottom = self.samples[self.subject], self.samples[self.baseline]
        if self.inverted:
            top, bottom = bottom, top
        # Two counts of nothing are equal; one count of nothing gives no ratio.
        return [a / b if b else 1.0 for a, b in zip(top, bottom, strict=True) if b or not a]

    def verdict(self) -> str:
        if self.target is None:
            return ""
        values = self.samples[self.subject] if self.target.on == "value" else self.paired_ratios()
        if values and self.target.holds(median(values)):
            return "met"
        return "missed, at fio's time" if self._matches_fio() else "missed"

    def _matches_fio(self) -> bool:
        if FIO not in self.samples:
            return False
        fio, subject, baseline = (median(self.samples[side]) for side in (FIO, self.subject, self.baseline))
        # A run of fio that the baseline beats shows no limit of the disk.
        return fio < baseline and subject <= FIO_MARGIN * fio


@dataclass
class Chart:
    name: str
    x_label: str
    y_label: str
    panels: dict[str, dict[str, Points]]
    style: Literal["line", "dots", "log-log"] = "line"


@dataclass
class Result:
    environment: dict[str, Any]
    seconds: float = 0
    skipped: str = ""
    figures: list[Figure] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)


def _figure_from(stored: dict[str, Any]) -> Figure:
    target = Target(**stored["target"]) if stored["target"] else None
    return Figure(
        stored["label"], stored["unit"], stored["samples"], stored["subject"], stored["baseline"], target
    )


def load(file: Path) -> dict[str, Result]:
    if not file.exists():
        return {}
    return {
        name: Result(
            stored["environment"],
            stored["seconds"],
            stored["skipped"],
            [_figure_from(figure) for figure in stored["figures"]],
            [Chart(**chart) for chart in stored["charts"]],
        )
        for name, stored in json.loads(file.read_text()).items()
    }


def save(file: Path, results: dict[str, Result]) -> None:
    stored = {name: asdict(result) for name, result in results.items()}
    for name, result in results.items():
        for figure, fields in zip(result.figures, stored[name]["figures"], strict=True):
            fields["medians"] = {side: median(values) for side, values in figure.samples.items()}
            fields["paired_ratios"] = figure.paired_ratios()
            fields["verdict"] = figure.verdict()
    draft = file.with_suffix(".tmp")
    draft.write_text(json.dumps(stored, ensure_ascii=False) + "\n")
    draft.replace(file)
