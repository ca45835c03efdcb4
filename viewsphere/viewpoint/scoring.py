"""`viewpoint score`: PASCAL3D+'s measures, in percent and degrees."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from viewsphere import __version__
from viewsphere.photos.labels import BIN_COUNTS, Labels, read_labels
from viewsphere.photos.pascal3d import read_any_labels
from viewsphere.support.aliases import one_each, read_aliases
from viewsphere.support.claims import claiming
from viewsphere.support.errors import UserError, some
from viewsphere.support.files import RESULTS, StrPath, sha256, write_json
from viewsphere.support.progress import say
from viewsphere.support.tables import Table, write_table
from viewsphere.viewpoint.angles import bin_of, pose_error
from viewsphere.viewpoint.settings import ScoreSettings

FORMAT_VERSION = 1
#: A pose is right if it is nearer than this.
WITHIN = 30
_LEAST_OVERLAP = 0.5


def estimates_as_labels(images: Any, classes: Any, boxes: Any, scores: Any, estimates: np.ndarray) -> Labels:
    """`estimates` has `angles.COLUMNS`."""
    return Labels.of(images, classes, boxes, estimates[:, :3], binned=estimates[:, 4:], score=scores)


def _overlaps(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Intersection over union, row by row."""
    shared = (np.minimum(one[:, 2:], other[:, 2:]) - np.maximum(one[:, :2], other[:, :2])).clip(min=0).prod(axis=1)
    return shared / (sum((boxes[:, 2:] - boxes[:, :2]).prod(axis=1) for boxes in (one, other)) - shared)


def _hits(truth: Labels, ranked: Labels) -> np.ndarray:
    """The true object that each detection uses up, or -1. Each looks at its best overlap only."""
    order = np.argsort(truth.image, kind="stable")
    starts, ends = (np.searchsorted(truth.image[order], ranked.image, side) for side in ("left", "right"))
    # Every pair of a detection and a true object of its image.
    found = np.repeat(np.arange(len(ranked)), ends - starts)
    true = order[starts[found] + np.arange(len(found)) - np.searchsorted(found, found)]
    shares = _overlaps(ranked.box[found], truth.box[true])
    by_overlap = np.lexsort((-shares, found))
    best = by_overlap[np.unique(found[by_overlap], return_index=True)[1]]
    best = best[shares[best] >= _LEAST_OVERLAP]
    firsts, hits = best[np.unique(true[best], return_index=True)[1]], np.full(len(ranked), -1)
    hits[found[firsts]] = true[firsts]
    return hits


def _area(is_hit: np.ndarray, is_right: np.ndarray, truths: int) -> float:
    """Recall counts every box hit, whatever its viewpoint."""
    curve = np.cumsum(is_right) / np.arange(1, len(is_right) + 1)
    return 100 * float(np.maximum.accumulate(curve[::-1])[::-1][is_hit].sum()) / truths


def _class_scores(truth: Labels, found: Labels) -> dict[str, Any]:
    ranked = found[np.argsort(-found.score, kind="stable")]
    is_hit = (hits := _hits(truth, ranked)) >= 0
    scores = {"truths": len(truth), "detections": len(found), "AP": _area(is_hit, is_hit, len(truth))}
    true_azimuth = truth.angles[hits, 0]
    for column, count in enumerate(BIN_COUNTS):
        is_right = is_hit & (bin_of(ranked.binned[:, column], count) == bin_of(true_azimuth, count))
        scores[f"AVP{count}"] = _area(is_hit, is_right, len(truth))
        scores[f"AVP{count}_upper"] = _area(is_hit, is_right | (is_hit & np.isnan(true_azimuth)), len(truth))
    posed = is_hit & truth.easy[hits] & ~np.isnan(true_azimuth)
    errors = np.nan_to_num(pose_error(ranked.angles[posed], truth.angles[hits[posed]]), nan=180)
    return scores | {
        "easy": int(np.sum(truth.easy & ~np.isnan(truth.angles[:, 0]))),
        "easy_found": len(errors),
        "accuracy30": 100 * float(np.mean(errors < WITHIN)) if len(errors) else None,
        "median_error": float(np.median(errors)) if len(errors) else None,
    }


def detection_scores(truth: Labels, found: Labels, leave_out: Collection[str] = ("bottle",)) -> dict[str, Any]:
    truth = truth[~truth.difficult]  # Deleted, and not ignored: a detection on one is false.
    names = np.unique(truth.category).tolist()
    classes = {name: _class_scores(truth[truth.category == name], found[found.category == name]) for name in names}
    if not (averaged := [name for name in names if name not in leave_out]):
        raise UserError(f"The truth has no object to score, apart from difficult ones and: {some(leave_out)}.")
    means: dict[str, Any] = {
        f"m{measure}": float(np.mean([classes[name][measure] for name in averaged]))
        for measure in classes[names[0]]
        if measure.startswith(("AP", "AVP"))
    }
    for measure in ("accuracy30", "median_error"):
        known = [scores[measure] for scores in classes.values() if scores[measure] is not None]
        means[measure] = float(np.mean(known)) if known else None
    posed = truth.angles[truth.easy & ~np.isnan(truth.angles[:, 0])]
    whole = not (np.isnan(found.angles).any() or np.isnan(posed).all(axis=0).any())
    return means | {
        "error_is_of": "all three angles" if whole else "the azimuth",
        "averaged": averaged,
        "classes": classes,
    }


def detection_table(scores: dict[str, Any]) -> Table:
    measures = ["AP", *(f"AVP{count}" for count in BIN_COUNTS), "AVP24_upper", "accuracy30", "median_error"]
    means = {measure: scores.get(f"m{measure}", scores.get(measure)) for measure in measures}
    rows = [
        {"class": name} | {m.replace("_", " "): "-" if own[m] is None else f"{own[m]:.2f}" for m in measures}
        for name, own in [*scores["classes"].items(), ("mean", means)]
    ]
    found, easy = (sum(own[count] for own in scores["classes"].values()) for count in ("easy_found", "easy"))
    notes = [
        f"mAP and mAVP are over {len(scores['averaged'])} classes. A hit on an object with no azimuth counts as wrong, "
        "and as right for the upper bound.",
        f"The last two columns are of {scores['error_is_of']}, on the {found} of {easy} easy objects that were found.",
    ]
    return Table(rows, notes)


def score_viewpoints(
    truth: StrPath, detections: StrPath, out: StrPath, settings: ScoreSettings | None = None
) -> dict[str, Any]:
    """Score a CSV file of detections against one of true objects, or against PASCAL3D+'s test set."""
    settings, folder = settings or ScoreSettings(), Path(out)
    true, found = read_any_labels(Path(truth), "val"), read_labels(Path(detections), ["azimuth", "score"])
    if len(found) and not np.isin(found.image, true.image).any():
        raise UserError(f"{truth} and {detections} have no image in common. Name the images alike in both.")
    aliases, (names, numbers) = read_aliases(settings.aliases), np.unique(true.category, return_inverse=True)
    own = [alias for name in names for alias in aliases.get(name, [name])]
    detected = set(found.category.tolist())
    # With nothing strange among the detections, a class that they lack was simply never found.
    known = sorted(detected | (set(settings.leave_out) if detected - set(own) else set(own)))
    places = np.array(one_each(names.tolist(), aliases, known, detections, truth), int)[numbers]
    true = replace(true[places >= 0], category=np.array(known, str)[places[places >= 0]])
    if missed := sorted(set(true.category.tolist()) - detected - set(settings.leave_out)):
        say(f"{detections} has no detection of {some(missed, 12)}, which count as 0")

    scores = detection_scores(true, found, settings.leave_out)
    inputs = {"truth": Path(truth), "detections": Path(detections)}
    scores |= {
        "format_version": FORMAT_VERSION,
        "protocol": {"leave_out": settings.leave_out, "aliases": aliases, "least_overlap": _LEAST_OVERLAP},
        "versions": {"viewsphere": __version__},
        "inputs": {k: {"name": p.name, "sha256": sha256(p) if p.is_file() else None} for k, p in inputs.items()},
    }
    with claiming(folder, RESULTS):
        if (folder / "report.html").exists():
            raise UserError(f"{folder} holds the results of another command. Choose another --out.")
        write_json(folder / RESULTS, scores)
        columns = list(next(iter(scores["classes"].values())))
        write_table(
            folder / "scores.csv", ["class", *columns], ([n, *s.values()] for n, s in scores["classes"].items())
        )
    return scores
