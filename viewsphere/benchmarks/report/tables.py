"""Scores as tables of text."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from viewsphere.benchmarks.corruptions.names import NAMES
from viewsphere.benchmarks.metrics import Control, Corrupted, Interval, Score, Tally
from viewsphere.support.html import percent
from viewsphere.support.tables import Table

INTERVALS = "In brackets is the 95% interval, from resampling objects."


def with_interval(share: float, limits: Interval) -> str:
    return percent(share) + (f" ({percent(limits[0])}-{percent(limits[1])})" if limits else "")


def _cell(part: Tally | Corrupted | Control | None) -> str:
    return with_interval(part.accuracy, part.interval) if part else "-"


def _share(score: Score, part: Tally | None) -> str:
    """A part that is the whole would only repeat it."""
    return "-" if not part else "all" if part.count == score.all.count else f"{percent(part.accuracy)} of {part.count}"


def score_table(scores: Sequence[Score]) -> Table:
    rows = [
        {
            "model": score.run,
            "data set": score.dataset,
            "samples": str(score.all.count),
            "accuracy": _cell(score.all),
            "by class": percent(score.all.class_accuracy),
            "ID": _share(score, score.id),
            "OOD": _share(score, score.ood),
            "mirrored": _share(score, score.mirrored),
            "new objects": _share(score, score.new_objects),
            "easy": _share(score, score.easy),
            "median error": f"{pose['median_error']:.1f}°" if (pose := score.all.pose) else "-",
            "mAP": f"{found['mAP']:.1f}" if (found := score.detection.get("pictures")) else "-",
            "mAVP24": f"{found['mAVP24']:.1f}" if found else "-",
            "no object": f"{percent(b.accuracy)} (guessing {percent(b.guessing)})" if (b := score.background) else "-",
            "subset, clean": f"{percent(c.clean)} of {c.count}" if (c := score.all.corrupted) else "-",
            "subset, corrupted": _cell(c),
        }
        for score in scores
    ]
    notes = [f"Accuracy in percent. {INTERVALS}"]
    if any(score.id or score.ood for score in scores):
        notes.append("ID and OOD are the views inside and outside the model's training range.")
    if any(score.all.pose for score in scores):
        notes.append("An estimator is given the true box and class, and is right within 30 degrees.")
    return Table(rows, notes)


def class_table(columns: dict[str, list[Tally]]) -> Table:
    def cell(tallies: list[Tally], name: str) -> str:
        return percent(float(np.mean([t.by_class[name] for t in tallies])) if name in tallies[0].by_class else None)

    classes = sorted({name for tallies in columns.values() for name in tallies[0].by_class})
    return Table([{"class": name} | {title: cell(own, name) for title, own in columns.items()} for name in classes])


def corruption_table(scores: list[Corrupted], errors: dict[str, Any] | None) -> Table:
    """One model on one data set, as the mean over its seeds."""
    rows = []
    for name in NAMES:
        shares = np.mean([score.by_corruption[name] for score in scores], axis=0)
        rows.append({"corruption": name} | {f"severity {n + 1}": percent(share) for n, share in enumerate(shares)})
        rows[-1] |= {"mean": percent(shares.mean())}
        rows[-1] |= {key.replace("_", " "): percent(errors[key][name]) for key in ("CE", "relative_CE") if errors}
    clean = percent(float(np.mean([score.clean for score in scores])))
    return Table(rows, [f"Accuracy in percent on {scores[0].count} images, which score {clean} when they are clean."])


def error_table(errors: list[dict[str, Any]]) -> Table:
    rows = [
        {
            "model": e["model"],
            "data set": e["dataset"],
            "mCE": percent(e["mCE"]),
            "relative mCE": percent(e["relative_mCE"]),
        }
        for e in errors
    ]
    notes = [
        f"Errors over the 15 common corruptions, in percent of those of {errors[0]['baseline']}. Lower is better.",
        "Only data sets that the baseline was scored on have them.",
        "Relative mCE counts only the errors that corruption adds. It is left out unless all 15 harm the baseline.",
    ]
    return Table(rows, notes)
