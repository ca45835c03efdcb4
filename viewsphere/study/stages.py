"""`study`: prepare, render, train and score. Each stage skips what is already there."""

from dataclasses import asdict
from pathlib import Path

from viewsphere.assets.catalog import CATALOG
from viewsphere.benchmarks.evaluation import score_runs
from viewsphere.benchmarks.metrics import Score
from viewsphere.benchmarks.pairing import read_aliases
from viewsphere.benchmarks.report import Results
from viewsphere.benchmarks.settings import RESULTS
from viewsphere.shards.reader import Dataset
from viewsphere.study import layout
from viewsphere.study.data import complete_data, open_data, prepare_assets
from viewsphere.study.downloads import fetch_weights, require_meshes
from viewsphere.study.settings import Study
from viewsphere.study.summary import Outcome, plots, summary_table
from viewsphere.support.errors import UserError
from viewsphere.support.files import StrPath
from viewsphere.support.settings import Device
from viewsphere.training import ranks
from viewsphere.training.lifecycle import writing
from viewsphere.training.loop import train
from viewsphere.training.models import check_fits, choose_device
from viewsphere.training.runs import Run


def run_study(study: StrPath | Study, out: StrPath, *, workers: int | None = None, device: Device = "auto") -> Results:
    """Run a study, or the TOML file of one, and write its report."""
    study, folder = study if isinstance(study, Study) else Study.load(study), Path(out)
    choose_device(device)
    check_study(study)

    def make_data() -> None:
        fetch_weights(study)
        layout.write_outputs(study, folder)
        prepare_assets(study, folder, workers)
        complete_data(study, folder, workers, device)

    with writing(folder, RESULTS, "study"):
        ranks.by_leader(make_data)
        return _train_and_score(study, folder, workers, device)


def check_study(study: Study) -> None:
    """What would otherwise go wrong only after hours of rendering."""
    read_aliases(study.evaluate_settings().aliases)
    for recipe in study.recipes(0).values():
        check_fits(recipe, study.render_settings(study.ood, "train").size)
    require_meshes(study)
    if (study.source / CATALOG).is_file() and study.prepare.model_fields_set:
        raise UserError(f"{study.source} is prepared already, so [prepare] would do nothing. Remove that table.")


def train_one(study: Study, folder: Path, number: int, device: Device) -> None:
    _train(layout.cells(study)[number], open_data(study, folder), folder, None, device)


def finish(study: Study, folder: Path, device: Device) -> None:
    choose_device(device)
    with writing(folder, RESULTS, "study"):
        print(_train_and_score(study, folder, None, device))


def _train(cell: layout.Cell, datasets: dict[str, Dataset], folder: Path, workers: int | None, device: Device) -> Run:
    data, val = datasets[layout.set_name(cell.views, "train")], datasets.get(layout.set_name(cell.views, "val"))
    return train(data, folder / "runs" / cell.name, cell.recipe, val=val, workers=workers, device=device)


def _train_and_score(study: Study, folder: Path, workers: int | None, device: Device) -> Results:
    datasets, cells, scoring = open_data(study, folder), layout.cells(study), study.evaluate_settings()
    runs = {cell.name: _train(cell, datasets, folder, workers, device) for cell in cells}
    kinds = ("test", "new-objects")
    tests = {c.name: [layout.set_name(views, kind) for kind in kinds for views in (c.views, study.ood)] for c in cells}

    scores: dict[tuple[str, str], Score] = {}
    for name, dataset in datasets.items():
        if takers := {run: runs[run] for run in runs if name in tests[run]}:
            settings = scoring.but(corruptions=False) if dataset.description["held_out"] else scoring
            scores |= {(s.run, name): s for s in score_runs(takers, name, dataset, folder, settings, workers, device)}

    outcomes = [
        Outcome.of(
            c.level, c.model, c.recipe.seed, runs[c.name], *(scores.get((c.name, name)) for name in tests[c.name])
        )
        for c in cells
    ]
    results = Results(list(scores.values()), summary_table(outcomes), folder)
    ranks.by_leader(lambda: results.save(runs, datasets, scoring, plots(outcomes), summary=list(map(asdict, outcomes))))
    return results
