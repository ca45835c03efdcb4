"""`evaluate`: score models on data sets."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from viewsphere.benchmarks.entries import ClassifierEntry, Entry
from viewsphere.benchmarks.estimators import EstimatorEntry, Searched
from viewsphere.benchmarks.metrics import Answers
from viewsphere.benchmarks.models import Function, Model, open_model, takes_export_settings
from viewsphere.benchmarks.predictions import Predictor
from viewsphere.benchmarks.report.results import Contender, Results
from viewsphere.benchmarks.report.tables import score_table
from viewsphere.benchmarks.samples import Samples, by_short_name, has_backgrounds, open_samples
from viewsphere.benchmarks.settings import EvaluateSettings, ExportSettings
from viewsphere.benchmarks.subsets import balanced_subset
from viewsphere.support.aliases import read_aliases
from viewsphere.support.errors import UserError
from viewsphere.support.files import RESULTS, StrPath
from viewsphere.support.progress import say
from viewsphere.support.settings import Device
from viewsphere.training import ranks
from viewsphere.training.devices import choose_device
from viewsphere.training.lifecycle import writing
from viewsphere.training.loading import decoding_workers
from viewsphere.training.runs import Run

AnyModel = StrPath | Run | Model | Function


def evaluate(
    models: AnyModel | Sequence[AnyModel],
    datasets: StrPath | Samples | Sequence[StrPath | Samples],
    out: StrPath,
    settings: EvaluateSettings | None = None,
    *,
    export: ExportSettings | None = None,
    workers: int | None = None,
    device: Device = "auto",
) -> Results:
    """Score one or more models, and write results.json and report.html. Data that a run has seen is refused."""
    settings, folder = settings or EvaluateSettings(), Path(out)
    entries, baseline = pair_all(models, datasets, settings, export)
    choose_device(device)
    with writing(folder, RESULTS, "evaluate"):
        answers = [a for name, own in entries.items() for a in answer(own, name, folder, settings, workers, device)]
        names = dict.fromkeys(own.entry.name for own in answers)
        contenders = [Contender(name, [own for own in answers if own.entry.name == name]) for name in names]
        results = Results(contenders, score_table([own.score for own in answers]), folder, settings, baseline)
        if (folder / "tables/corruptions.csv").exists() and not settings.corruptions:
            say(
                "this report leaves out the earlier one's corruptions. Their answers are kept: --corruptions adds them."
            )
        ranks.by_leader(results.save)
    return results


def pair_all(
    models: Any, datasets: Any, settings: EvaluateSettings, export: ExportSettings | None
) -> tuple[dict[str, list[Entry]], str | None]:
    """Each data set's entries, and the baseline's name. All are checked before any takes its time."""
    given, data = _listed(models), [open_samples(own, settings.photo_size) for own in _listed(datasets)]
    if not (given and data):
        raise UserError("Give at least one model, and one data set to score it on.")
    if settings.baseline and not settings.corruptions:
        raise UserError("--baseline is what corruption errors are divided by, so it goes with --corruptions.")
    if "subset" in settings.model_fields_set and not settings.corruptions:
        raise UserError("--subset is how many images are corrupted, so it goes with --corruptions.")
    if export and export.model_fields_set and not any(map(takes_export_settings, [*given, settings.baseline])):
        raise UserError("The --model options are for an exported model. This one has its own classes and input.")
    opened = [open_model(model, export) for model in given]
    if settings.baseline and settings.baseline not in _names(opened):
        baseline = open_model(settings.baseline, export)
        if baseline.record not in (records := [model.record for model in opened]):
            opened.append(baseline)
        settings = settings.but(baseline=_names(opened)[[*records, baseline.record].index(baseline.record)])
    named, data_names = dict(zip(_names(opened), opened, strict=True)), by_short_name([d.folder for d in data])
    entries = {
        data_name: [pair(name, model, own, settings) for name, model in named.items()]
        for data_name, own in zip(data_names, data, strict=True)
    }
    return entries, settings.baseline


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _names(models: list[Run | Model]) -> list[str]:
    of_runs = iter(by_short_name([model.folder for model in models if isinstance(model, Run)]))
    names = [next(of_runs) if isinstance(model, Run) else model.name for model in models]
    is_twin = [isinstance(model, Model) and names.count(model.name) > 1 for model in models]
    return [f"{name} {number + 1}" if is_twin[number] else name for number, name in enumerate(names)]


def pair(name: str, model: Run | Model, data: Samples, settings: EvaluateSettings) -> Entry:
    if isinstance(model, Run) and model.is_estimator:
        return EstimatorEntry(name, model, data, read_aliases(settings.aliases))
    return ClassifierEntry(name, model, data, read_aliases(settings.aliases))


def answer(
    entries: list[Entry],
    name: str,
    folder: Path,
    settings: EvaluateSettings,
    workers: int | None,
    device: Device,
    clean_only: bool = False,
) -> list[Answers]:
    """Run several models on one data set, keeping their answers under `folder`."""
    data, chosen = entries[0].data, choose_device(device)
    predictor = Predictor(folder / "predictions", chosen, decoding_workers(workers, chosen), settings.seed)
    everything, subset = np.arange(len(data)), balanced_subset(data, settings.subset, settings.seed)
    clean = predictor.plain(entries, "clean", everything)
    sheets = [Answers(entry, name, own, subset) for entry, own in zip(entries, clean, strict=True)]
    if clean_only:
        return sheets
    if has_backgrounds(data):
        for sheet, own in zip(sheets, predictor.plain(entries, "background", everything), strict=True):
            sheet.on_background = own
    if settings.corruptions:
        for sheet, own in zip(sheets, predictor.corrupted(entries, subset), strict=True):
            sheet.when_corrupted = own
    for sheet in sheets:
        if isinstance(entry := sheet.entry, EstimatorEntry):
            (sheet.embeddings,) = predictor.plain([entry], "embeddings", entry.embedded)
            for searched in Searched.all_of(entry):
                (rows,) = predictor.plain([entry], searched.kind, np.arange(len(searched)), searched)
                sheet.detection[searched.kind] = searched.scores(rows)
    return sheets
