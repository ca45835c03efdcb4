"""A study's table, and the two plots of the diversity paper's Figure 2."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from viewsphere.benchmarks.corruptions import SEVERITIES
from viewsphere.benchmarks.metrics import Corrupted, Score
from viewsphere.benchmarks.report import Table
from viewsphere.support.html import PLOT_STYLE, percent
from viewsphere.training.runs import Run

_NO_OOD = "* No view of the OOD set lies outside this model's training range, so this is not a true OOD score."
_PART_OOD = "+ On only those views of the OOD set that lie outside this model's training range."


@dataclass(frozen=True)
class Outcome:
    """One trained model's line in the study."""

    level: str
    model: str
    seed: int
    train: float
    id: float
    #: On the OOD set's views outside the training range, or on all of it if there are none.
    ood: float
    ood_share: float
    id_corrupted: Corrupted | None
    ood_corrupted: Corrupted | None
    id_new_objects: float | None
    ood_new_objects: float | None

    @classmethod
    def of(cls, level: str, model: str, seed: int, run: Run, *scores: Score | None) -> "Outcome":
        """`scores` are on the ID and OOD sets, and then on the same two of held-out objects."""
        on_id, on_ood, new_id, new_ood = scores
        assert on_id and on_ood
        familiar, unseen = on_id.id or on_id.all, on_ood.ood or on_ood.all
        share = on_ood.ood.count / on_ood.all.count if on_ood.ood else 0.0
        known = (familiar.accuracy, unseen.accuracy, share, familiar.corrupted, unseen.corrupted)
        new = (new_id.all.accuracy if new_id else None, (new_ood.ood or new_ood.all).accuracy if new_ood else None)
        return cls(level, model, seed, run.train_accuracy, *known, *new)


def _over_seeds(outcomes: list[Outcome]) -> list[list[Outcome]]:
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[outcome.model, outcome.level].append(outcome)
    return list(groups.values())


def _mark(outcome: Outcome) -> str:
    return "*" if outcome.ood_share == 0 else "+" if outcome.ood_share < 1 else ""


def summary_table(outcomes: list[Outcome]) -> Table:
    def cell(values: Sequence[float | None], mark: str = "") -> str:
        if not (known := [value for value in values if value is not None]):
            return "-"
        return (
            percent(float(np.mean(known))) + (f" ±{percent(float(np.std(known, ddof=1)))}" if known[1:] else "") + mark
        )

    rows = [
        {
            "level": group[0].level,
            "model": group[0].model,
            "train": cell([o.train for o in group]),
            "ID": cell([o.id for o in group]),
            "OOD": cell([o.ood for o in group], mark := _mark(group[0])),
            "ID corrupted": cell([o.id_corrupted.accuracy for o in group if o.id_corrupted]),
            "OOD corrupted": cell([o.ood_corrupted.accuracy for o in group if o.ood_corrupted], mark),
            "ID new objects": cell([o.id_new_objects for o in group]),
            "OOD new objects": cell([o.ood_new_objects for o in group], mark),
        }
        for group in _over_seeds(outcomes)
    ]
    notes = ["Accuracy in percent."]
    if outcomes[0].id_corrupted:
        notes[0] += " Corrupted is the mean over 19 corruptions and five severities, on a balanced subset."
    if len(rows) < len(outcomes):
        notes.append("± is the standard deviation over seeds.")
    return Table(rows, notes + [note for note in (_NO_OOD, _PART_OOD) if note[0] in map(_mark, outcomes)])


def plots(outcomes: list[Outcome]) -> list[tuple[Figure, str]]:
    """Each figure with its caption."""
    several = len({outcome.model for outcome in outcomes}) > 1
    groups = {g[0].level + _mark(g[0]) + (f", {g[0].model}" if several else ""): g for g in _over_seeds(outcomes)}
    with matplotlib.rc_context(PLOT_STYLE):
        figures = [(_bars(groups), "Accuracy on the training set, on familiar views (ID) and on unseen views (OOD).")]
        if outcomes[0].id_corrupted:
            caption = (
                "Accuracy under corruption, on ID (solid) and OOD (dashed) views. Severity 0 is the same subset, clean."
            )
            figures.append((_severity_lines(groups), caption))
    return figures


def _bars(groups: dict[str, list[Outcome]]) -> Figure:
    figure = Figure((9, 3.8), layout="constrained")
    axes, width = figure.subplots(), 0.8 / len(groups)
    for number, (label, group) in enumerate(groups.items()):
        values = 100 * np.array([(outcome.train, outcome.id, outcome.ood) for outcome in group])
        spread = values.std(axis=0, ddof=1) if len(group) > 1 else None
        bars = axes.bar(
            np.arange(3) - 0.4 + (number + 0.5) * width, values.mean(axis=0), width, yerr=spread, label=label
        )
        axes.bar_label(bars, fmt="%.0f", fontsize=8)
    axes.set(xticks=range(3), xticklabels=("train", "ID", "OOD"), ylabel="accuracy (%)", ylim=(0, 105))
    figure.legend(title="trained on", loc="outside right center", frameon=False)
    return figure


def _severity_lines(groups: dict[str, list[Outcome]]) -> Figure:
    figure = Figure((9, 3.8), layout="constrained")
    for axes, name in zip(figure.subplots(1, 2, sharey=True), ("gaussian_blur", None), strict=True):
        for number, (label, group) in enumerate(groups.items()):
            for style, parts in (("-", [o.id_corrupted for o in group]), ("--", [o.ood_corrupted for o in group])):
                if curves := [[c.clean, *(c.by_corruption[name] if name else c.by_severity)] for c in parts if c]:
                    legend = label if name and style == "-" else None
                    axes.plot(
                        [0, *SEVERITIES], 100 * np.mean(curves, axis=0), f"C{number % 10}o{style}", ms=4, label=legend
                    )
        axes.set(title="Gaussian blur" if name else "mean of all 19", xlabel="severity", ylim=(0, 105))
    figure.axes[0].set_ylabel("accuracy (%)")
    figure.legend(title="trained on", loc="outside right center", frameon=False)
    return figure
