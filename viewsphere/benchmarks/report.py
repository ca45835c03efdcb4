"""Results as a table, as JSON and as a page."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from viewsphere import __version__
from viewsphere.benchmarks.metrics import Score, Tally
from viewsphere.benchmarks.pairing import read_aliases
from viewsphere.benchmarks.settings import RESULTS, EvaluateSettings
from viewsphere.shards.reader import Dataset
from viewsphere.shards.sheet import examples
from viewsphere.support.files import write_json
from viewsphere.support.html import percent, write_page
from viewsphere.training.runs import Run

FORMAT_VERSION = 1
REPORT = "report.html"


@dataclass(frozen=True)
class Table:
    #: Each row's text by column. A column with no value in any row is left out.
    rows: list[dict[str, str]]
    notes: list[str] = field(default_factory=list)

    @property
    def columns(self) -> list[str]:
        return [name for name in self.rows[0] if any(row[name] != "-" for row in self.rows)]

    def __str__(self) -> str:
        lines = [dict(zip(self.columns, self.columns, strict=True)), *self.rows]
        widths = {name: max(len(line[name]) for line in lines) for name in self.columns}
        text = ["  ".join(line[name].ljust(width) for name, width in widths.items()).rstrip() for line in lines]
        return "\n".join([*text, *self.notes])


def score_table(scores: Sequence[Score]) -> Table:
    def cell(part: Tally | None) -> str:
        return f"{percent(part.accuracy)} of {part.count}" if part else "-"

    rows = [
        {
            "model": score.run,
            "data set": score.dataset,
            "by image": cell(score.all),
            "by class": percent(score.all.class_accuracy),
            "ID": cell(score.id),
            "OOD": cell(score.ood),
            "new objects": cell(score.new_objects),
            "subset, clean": f"{percent(c.clean)} of {c.count}" if (c := score.all.corrupted) else "-",
            "subset, corrupted": percent(c.accuracy if c else None),
        }
        for score in scores
    ]
    return Table(rows, ["Accuracy in percent. ID and OOD are the views inside and outside the model's training range."])


@dataclass(frozen=True)
class Results:
    scores: list[Score]
    table: Table
    folder: Path

    def __str__(self) -> str:
        return f"{self.table}\nReport: {self.folder / REPORT}"

    def save(
        self,
        runs: dict[str, Run],
        datasets: dict[str, Dataset],
        settings: EvaluateSettings,
        figures: Sequence[tuple[Figure, str]] = (),
        **extra: Any,
    ) -> None:
        protocol = settings.model_dump(exclude={"aliases"}) | {"aliases": read_aliases(settings.aliases)}
        content = {
            "format_version": FORMAT_VERSION,
            "protocol": protocol,
            "versions": {"viewsphere": __version__}
            | {name: version(name) for name in ("torch", "imagecorruptions-imaug")},
            **extra,
            "runs": {name: run.record for name, run in runs.items()},
            "datasets": {name: {"identity": d.identity, "settings": d.settings} for name, d in datasets.items()},
            "scores": [asdict(score) for score in self.scores],
        }
        write_json(self.folder / RESULTS, content)
        details = score_table(self.scores)
        write_page(
            self.folder / REPORT,
            "report.html",
            tables=[self.table] if self.table == details else [self.table, details],
            figures=figures,
            scores=self.scores,
            classes=sorted({name for score in self.scores for name in score.all.by_class}),
            datasets=[(name, dataset, examples(dataset, 12)) for name, dataset in datasets.items()],
        )
