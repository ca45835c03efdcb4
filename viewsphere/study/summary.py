"""A study's tables: a line for each level and model, over its seeds."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from viewsphere.benchmarks.intervals import interval
from viewsphere.benchmarks.metrics import Answers, Interval
from viewsphere.benchmarks.report.tables import with_interval
from viewsphere.study.layout import Cell, set_name
from viewsphere.support.html import percent
from viewsphere.support.tables import Table, write_table

_MARKS = {
    "*": "* No view of the OOD set lies outside this model's training range, so this is not a true OOD score.",
    "+": "+ On only those views of the OOD set that lie outside this model's training range.",
}


class Measure(NamedTuple):
    mean: float
    interval: Interval
    by_seed: list[float]


def test_sets(cell: Cell, ood: str) -> list[str]:
    """The ID and OOD sets of known objects, and then of new ones."""
    return [set_name(views, kind) for kind in ("test", "new-objects") for views in (cell.views, ood)]


@dataclass
class Line:
    cell: Cell
    has_rivals: bool
    ood: str
    #: For each seed, its answers by data set.
    seeds: list[dict[str, Answers]]

    @property
    def name(self) -> str:
        return f"{self.cell.level}, {self.cell.model}" if self.has_rivals else self.cell.level

    def on(self, number: int) -> list[Answers]:
        """Each seed's answers on one of `test_sets`."""
        name = test_sets(self.cell, self.ood)[number]
        return [seed[name] for seed in self.seeds if name in seed]

    @property
    def is_estimator(self) -> bool:
        return self.on(0)[0].score.all.pose is not None

    @cached_property
    def mark(self) -> str:
        parts = self.on(1)[0].parts
        return "*" if not parts["ood"].any() else "+" if parts["id"].any() else ""

    def chosen(self, number: int) -> np.ndarray:
        """The samples that count on a set. With no true OOD views, that is all of the OOD set."""
        parts = self.on(number)[0].parts
        return own if (own := parts["ood" if number % 2 else "id"]).any() else parts["all"]

    def _measure(self, number: int, part: str = "", severities: slice | None = None) -> Measure | None:
        if not (seeds := self.on(number)):
            return None
        chosen, objects = seeds[0].parts[part] if part else self.chosen(number), seeds[0].objects
        if severities is None:
            values = np.array([own.right[chosen] for own in seeds])
        elif seeds[0].when_corrupted is None:
            return None
        else:
            chosen, objects = chosen[seeds[0].subset], objects[seeds[0].subset]
            values = np.array([own.right_when_corrupted[:, severities].mean(axis=(0, 1))[chosen] for own in seeds])
        if not chosen.any():
            return None
        return Measure(float(values.mean()), interval(values, objects[chosen]), values.mean(axis=1).tolist())

    @cached_property
    def measures(self) -> dict[str, Measure | None]:
        def plain(values: list[float]) -> Measure | None:
            return Measure(float(np.mean(values)), None, values) if values else None

        controls = [control for own in self.on(0) if (control := own.score.background)]
        return {
            "train": plain([own.entry.model.record["train_accuracy"] for own in self.on(0)]),
            "ID": self._measure(0),
            "OOD": self._measure(1),
            "ID corrupted": self._measure(0, severities=slice(None)),
            "OOD corrupted": self._measure(1, severities=slice(None)),
            "ID severity 1": self._measure(0, severities=slice(1)),
            "OOD severity 1": self._measure(1, severities=slice(1)),
            "OOD mirrored": self._measure(1, "mirrored"),
            "OOD not mirrored": self._measure(1, "not_mirrored"),
            "ID new objects": self._measure(2),
            "OOD new objects": self._measure(3),
            "no object": plain([control.accuracy for control in controls]),
            "guessing": plain([control.guessing for control in controls]),
        }

    def text(self, name: str, limits: bool = True) -> str:
        if not (measure := self.measures[name]):
            return "-"
        return with_interval(measure.mean, measure.interval if limits else None) + self.mark * name.startswith("OOD")

    def record(self) -> dict[str, Any]:
        measures = {name.lower().replace(" ", "_"): own and own._asdict() for name, own in self.measures.items()}
        runs = [own.entry.name for own in self.on(0)]
        return {
            "level": self.cell.level,
            "model": self.cell.model,
            "runs": runs,
            "true_ood": self.mark != "*",
            **measures,
        }


def _table(lines: list[Line], names: tuple[str, ...], notes: list[str]) -> Table:
    rows = [{"level": line.cell.level, "model": line.cell.model} | {n: line.text(n) for n in names} for line in lines]
    return Table(
        rows,
        notes
        + [note for mark, note in _MARKS.items() if any(row[name].endswith(mark) for row in rows for name in names)],
    )


def main_table(lines: list[Line]) -> Table:
    seeds = len(lines[0].seeds)
    resampled = (
        f"objects and the {seeds} seeds" if seeds > 1 else "objects. With one seed, it leaves out the luck of training"
    )
    notes = [f"Accuracy in percent. In brackets is the 95% interval, from resampling {resampled}."]
    if lines[0].measures["ID corrupted"]:
        notes.append("Corrupted is the mean over 19 corruptions and five severities, on a balanced subset.")
    if any(line.is_estimator for line in lines):
        notes.append("An estimator is given the true box and class, and is right within 30 degrees.")
        notes.append("Its train figure is of the azimuth alone, over its last steps.")
    return _table(lines, ("train", "ID", "OOD", "ID corrupted", "OOD corrupted"), notes)


def further_table(lines: list[Line]) -> Table:
    notes = [
        "No object is the ID set with its objects never drawn. Above guessing, the background gives the answer away.",
        "A mirrored view is one whose mirror image lies in the training range, which helps with a symmetric object.",
    ]
    for line in lines:
        if (parts := line.on(1)[0].parts)["mirrored"].any() and line.cell.model == lines[0].cell.model:
            share = parts["mirrored"].sum() / parts["ood"].sum()
            notes[1] += f" For {line.cell.level} those are {percent(share)}% of the OOD views."
    return _table(
        lines, ("OOD mirrored", "OOD not mirrored", "ID new objects", "OOD new objects", "no object", "guessing"), notes
    )


def write_summary(folder: Path, lines: list[Line]) -> None:
    rows = (
        (
            line.cell.level,
            line.cell.model,
            name,
            own.mean,
            *(own.interval or ("", "")),
            len(own.by_seed),
            line.mark != "*",
        )
        for line in lines
        for name, own in line.measures.items()
        if own
    )
    header = ["level", "model", "measure", "accuracy", "low", "high", "seeds", "true_ood"]
    write_table(folder / "tables" / "summary.csv", header, rows)
