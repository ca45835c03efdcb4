"""`evaluate`: score models on data sets."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from viewsphere.benchmarks.corruptions import balanced_subset
from viewsphere.benchmarks.metrics import Answers, Score
from viewsphere.benchmarks.pairing import model_targets, read_aliases, refuse_leaks
from viewsphere.benchmarks.predictions import Predictor
from viewsphere.benchmarks.report import Results, score_table
from viewsphere.benchmarks.settings import RESULTS, EvaluateSettings
from viewsphere.shards.reader import Dataset
from viewsphere.support.errors import UserError
from viewsphere.support.files import StrPath
from viewsphere.support.settings import Device
from viewsphere.training import ranks
from viewsphere.training.lifecycle import writing
from viewsphere.training.models import choose_device
from viewsphere.training.runs import Run


def evaluate(
    run: StrPath | Run,
    datasets: StrPath | Dataset | Sequence[StrPath | Dataset],
    out: StrPath,
    settings: EvaluateSettings | None = None,
    *,
    workers: int | None = None,
    device: Device = "auto",
) -> Results:
    """Score one trained model, and write results.json and report.html. Data that it has seen is refused."""
    settings, folder = settings or EvaluateSettings(), Path(out)
    run = run if isinstance(run, Run) else Run(run)
    given = [datasets] if isinstance(datasets, str | os.PathLike | Dataset) else datasets
    if not (named := _by_short_name([Dataset.of(dataset) for dataset in given])):
        raise UserError("Give at least one data set to score on.")
    for dataset in named.values():  # All are checked before any takes its time.
        refuse_leaks(run, dataset)
        model_targets(run, dataset, read_aliases(settings.aliases))
    runs = {run.folder.resolve().name: run}
    choose_device(device)
    with writing(folder, RESULTS, "evaluate"):
        scores = [
            score
            for name, dataset in named.items()
            for score in score_runs(runs, name, dataset, folder, settings, workers, device)
        ]
        results = Results(scores, score_table(scores), folder)
        ranks.by_leader(lambda: results.save(runs, named, settings))
    return results


def score_runs(
    runs: dict[str, Run],
    name: str,
    dataset: Dataset,
    folder: Path,
    settings: EvaluateSettings,
    workers: int | None,
    device: Device,
) -> list[Score]:
    """Score several models on one data set, keeping their answers under `folder`."""
    targets = []
    for run in runs.values():
        refuse_leaks(run, dataset)
        targets.append(model_targets(run, dataset, read_aliases(settings.aliases)))
    predictor = Predictor(list(runs.values()), dataset, folder / "predictions", choose_device(device), workers)
    subset = balanced_subset(dataset, settings.subset, settings.seed)
    clean = predictor.clean()
    corrupted = predictor.corrupted(subset, settings.seed) if settings.corruptions else None
    scores = []
    for n, (run_name, run) in enumerate(runs.items()):
        answers = Answers(
            dataset, clean[n] == targets[n], subset, corrupted[n] == targets[n][subset] if corrupted else None
        )
        familiar, known = run.familiar_views(dataset), run.known_objects(dataset)
        overall = answers.tally(np.ones(len(dataset), bool))
        assert overall
        scores.append(Score(run_name, name, overall, *map(answers.tally, (familiar, ~familiar, known, ~known))))
    return scores


def _by_short_name(datasets: list[Dataset]) -> dict[str, Dataset]:
    """Named by the fewest last parts of their paths that tell them apart."""
    paths = {dataset.folder.resolve(): dataset for dataset in datasets}
    depth = next(n for n in range(1, 4096) if len({path.parts[-n:] for path in paths}) == len(paths))
    return {"/".join(path.parts[-depth:]): dataset for path, dataset in paths.items()}
