"""The report's numbers as CSV files, with one measurement a row."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from viewsphere.benchmarks.metrics import PARTS, Score, Tally
from viewsphere.support.tables import write_table


def _tallies(scores: Sequence[Score]) -> Iterator[tuple[tuple[str, str, str], Tally]]:
    for score in scores:
        yield from (((score.run, score.dataset, part), tally) for part in PARTS if (tally := getattr(score, part)))


def write_spreadsheets(folder: Path, scores: Sequence[Score], errors: list[dict[str, Any]]) -> None:
    tallies = list(_tallies(scores))
    sheets: dict[str, tuple[str, list[Sequence[Any]]]] = {
        "scores": (
            "part count objects accuracy low high class_accuracy median_error",
            [
                (
                    *key,
                    t.count,
                    t.objects,
                    t.accuracy,
                    *(t.interval or ("", "")),
                    t.class_accuracy,
                    t.pose and t.pose["median_error"],
                )
                for key, t in tallies
            ],
        ),
        "classes": ("part class accuracy", [(*key, *item) for key, t in tallies for item in t.by_class.items()]),
        "distances": (
            "up_to count accuracy",
            [(score.run, score.dataset, *band.values()) for score in scores for band in score.by_distance],
        ),
        "backgrounds": (
            "accuracy low high guessing",
            [
                (s.run, s.dataset, b.accuracy, *(b.interval or ("", "")), b.guessing)
                for s in scores
                if (b := s.background)
            ],
        ),
        "corruptions": (
            "part corruption severity count accuracy clean",
            [
                (*key, name, number + 1, c.count, share, c.clean)
                for key, tally in tallies
                if (c := tally.corrupted)
                for name, shares in c.by_corruption.items()
                for number, share in enumerate(shares)
            ],
        ),
        "corruption_errors": (
            "baseline corruption CE relative_CE",
            [
                (own["model"], own["dataset"], own["baseline"], *row)
                for own in errors
                for row in (
                    *zip(own["CE"], own["CE"].values(), own["relative_CE"].values(), strict=True),
                    ("mean", own["mCE"], own["relative_mCE"]),
                )
            ],
        ),
        "detections": (
            "searched class measure value",
            [
                (score.run, score.dataset, kind, name, *item)
                for score in scores
                for kind, found in score.detection.items()
                for name, own in found["classes"].items()
                for item in own.items()
            ],
        ),
    }
    for name, (columns, rows) in sheets.items():
        path = folder / "tables" / f"{name}.csv"
        if rows:
            write_table(path, ["model", "dataset", *columns.split()], rows)
        else:
            path.unlink(missing_ok=True)
