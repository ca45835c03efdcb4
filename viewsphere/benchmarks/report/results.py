"""What `evaluate` and `study` return, and the files that they write."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from viewsphere import __version__
from viewsphere.benchmarks.corruptions.names import REVISION
from viewsphere.benchmarks.entries import ClassifierEntry
from viewsphere.benchmarks.metrics import Answers, Corrupted, Score, corruption_errors
from viewsphere.benchmarks.report import tables
from viewsphere.benchmarks.report.page import REPORT, Plot, write_report
from viewsphere.benchmarks.report.spreadsheets import write_spreadsheets
from viewsphere.benchmarks.settings import EvaluateSettings
from viewsphere.shards.reader import Dataset
from viewsphere.shards.sheet import examples
from viewsphere.support.aliases import read_aliases
from viewsphere.support.files import RESULTS, write_json
from viewsphere.support.html import percent
from viewsphere.support.tables import Table
from viewsphere.training.runs import Run
from viewsphere.viewpoint.scoring import detection_table

FORMAT_VERSION = 1
_FEW_IMAGES = 50
_CORRUPTING = (
    "The stored image is corrupted in memory, is not saved again, and then takes the same preprocessing as a clean "
    "one. Below 224 px, lengths in pixels shrink with the image."
)


class Contender(NamedTuple):
    """One model's answers, or those of its several seeds."""

    name: str
    answers: list[Answers]


@dataclass
class Results:
    contenders: list[Contender]
    table: Table
    folder: Path
    settings: EvaluateSettings
    #: The contender that corruption errors are divided by.
    baseline: str | None = None
    #: What a study adds: titled tables, figures, and an entry for each level and model.
    sections: list[tuple[str, Table]] = field(default_factory=list)
    plots: Callable[[], list[Plot]] = list
    summary: list[dict[str, Any]] = field(default_factory=list)

    def __str__(self) -> str:
        errors = [tables.error_table(self.corruption_errors)] if self.corruption_errors else []
        hints = ["For mCE, name a model to compare with as --baseline."] * (self.settings.corruptions and not errors)
        warnings = (f"Warning: {warning}" for warning in self.warnings)
        return "\n".join(map(str, [self.table, *errors, *hints, *warnings, f"Report: {self.folder / REPORT}"]))

    @cached_property
    def _answers(self) -> list[Answers]:
        return [own for contender in self.contenders for own in contender.answers]

    @property
    def scores(self) -> list[Score]:
        return [own.score for own in self._answers]

    @cached_property
    def _over_seeds(self) -> dict[tuple[str, str], list[Answers]]:
        groups = defaultdict(list)
        for name, answers in self.contenders:
            for own in answers:
                groups[name, own.dataset].append(own)
        return dict(groups)

    @cached_property
    def _corrupted(self) -> dict[tuple[str, str], list[Corrupted]]:
        every = {key: [c for own in group if (c := own.score.all.corrupted)] for key, group in self._over_seeds.items()}
        return {key: own for key, own in every.items() if own}

    @cached_property
    def corruption_errors(self) -> list[dict[str, Any]]:
        """On each data set that the baseline was corrupted on too, for the models that have its task."""
        return [
            {"model": name, "dataset": data, "baseline": self.baseline, **corruption_errors(own, self._corrupted[base])}
            for (name, data), own in self._corrupted.items()
            if (base := (self.baseline or "", data)) in self._corrupted
            and type(self._over_seeds[base][0].entry) is type(self._over_seeds[name, data][0].entry)
        ]

    @cached_property
    def warnings(self) -> list[str]:
        found = []
        for own in self._answers:
            # A narrow training range is a fair cause of poor scores outside it, and new objects are another.
            tally = own.tally(own.parts["all"] & ~own.parts["ood"] & ~own.parts["new_objects"])
            if isinstance(own.entry, ClassifierEntry) and tally:
                chance = 1 / len(own.entry.map.choices)
                few = f"{tally.count} images tell little. " * (tally.count < _FEW_IMAGES)
                if chance < 1 and tally.class_accuracy < chance + min(chance, 0.1):
                    found.append(
                        f"{own.entry.name} is near chance on the clean images of {own.dataset}: "
                        f"{percent(tally.class_accuracy)}% by class, where guessing gives {percent(chance)}%. "
                        f"{few}Check its training, its preprocessing and its class names."
                    )
        return found

    def save(self) -> None:
        datasets = {own.dataset: own.entry.data for own in self._answers}
        models = {own.entry.name: own.entry.model for own in self._answers}
        protocol = self.settings.model_dump() | {
            "aliases": read_aliases(self.settings.aliases),
            "baseline": self.baseline,
        }
        protocol |= {"corrupting": _CORRUPTING, "corruptions_revision": REVISION, "intervals": tables.INTERVALS}
        versions = {"viewsphere": __version__} | {name: version(name) for name in ("torch", "torchvision", "timm")}
        content = {
            "format_version": FORMAT_VERSION,
            "protocol": protocol,
            "versions": versions,
            "warnings": self.warnings,
            "summary": self.summary,
            "runs": {name: model.record for name, model in models.items()},
            "datasets": {
                name: {"identity": data.identity, "count": len(data), "settings": getattr(data, "settings", None)}
                for name, data in datasets.items()
            },
            "scores": [asdict(own.score) | _class_map(own) for own in self._answers],
            "corruption_errors": self.corruption_errors,
        }
        write_spreadsheets(self.folder, self.scores, self.corruption_errors)
        write_report(
            self.folder,
            dict(self.contenders),
            self.plots,
            table=self.table,
            sections=self.sections + self._sections(),
            details=self._details(),
            content=content,
            unchecked=[name for name, model in models.items() if not isinstance(model, Run)],
            datasets=[(name, d, examples(d, 12) if isinstance(d, Dataset) else []) for name, d in datasets.items()],
        )
        write_json(self.folder / RESULTS, content)

    def _sections(self) -> list[tuple[str, Table]]:
        found = [
            (f"What {own.entry.name} finds in {own.dataset}" + (", composed into scenes" * (kind == "scenes")), scores)
            for own in self._answers
            for kind, scores in own.detection.items()
        ]
        errors = [("Corruption errors", tables.error_table(self.corruption_errors))] if self.corruption_errors else []
        return errors + [(title, detection_table(scores)) for title, scores in found]

    def _details(self) -> list[tuple[str, Table]]:
        every, errors = tables.score_table(self.scores), {(e["model"], e["dataset"]): e for e in self.corruption_errors}
        by_class = {
            f"{name} on {data}": [own.score.all for own in group] for (name, data), group in self._over_seeds.items()
        }
        return [
            *([] if every == self.table else [("Each run on each data set", every)]),
            ("By class", tables.class_table(by_class)),
            *(
                (f"By corruption: {name} on {data}", tables.corruption_table(own, errors.get((name, data))))
                for (name, data), own in self._corrupted.items()
            ),
        ]


def _class_map(own: Answers) -> dict[str, Any]:
    """Which outputs counted as each class, where that is not plain from the names."""
    entry = own.entry
    left_out = {"left_out": int((entry.targets < 0).sum())}
    if not isinstance(entry, ClassifierEntry) or entry.model.classes is not None:
        return left_out
    outputs = {name: (entry.map.of_outputs == n).nonzero()[0].tolist() for n, name in enumerate(entry.map.choices)}
    return left_out | {"imagenet_outputs": outputs}
