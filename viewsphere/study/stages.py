"""`study`: prepare, render, train and score. Each stage skips what is already there."""

import re
from dataclasses import asdict
from pathlib import Path

from viewsphere.assets.catalog import CATALOG, Catalog
from viewsphere.assets.preparation import prepare
from viewsphere.benchmarks.evaluation import score_runs
from viewsphere.benchmarks.metrics import Score
from viewsphere.benchmarks.pairing import read_aliases
from viewsphere.benchmarks.report import RESULTS, Results
from viewsphere.render.job import render_dataset
from viewsphere.render.selection import object_splits
from viewsphere.render.settings import RenderSettings
from viewsphere.shards.reader import Dataset
from viewsphere.study.downloads import fetch_weights, require_meshes
from viewsphere.study.settings import Study
from viewsphere.study.summary import Outcome, plots, summary_table
from viewsphere.support.errors import UserError
from viewsphere.support.files import StrPath, claiming
from viewsphere.support.settings import Device
from viewsphere.training.loop import train
from viewsphere.training.models import choose_device
from viewsphere.training.networks import check_name
from viewsphere.training.runs import Run
from viewsphere.views.ranges import Views


def run_study(study: StrPath | Study, out: StrPath, *, workers: int | None = None, device: Device = "auto") -> Results:
    """Run a study, or the TOML file of one, and write its report."""
    study, folder = study if isinstance(study, Study) else Study.load(study), Path(out)
    scoring = study.evaluate_settings()
    choose_device(device)
    read_aliases(scoring.aliases)
    for recipe in study.recipes(0).values():
        check_name(recipe.model, recipe.pretrained)
    require_meshes(study)
    fetch_weights(study)
    with claiming(folder, RESULTS):
        datasets = _render(study, _assets(study, folder, workers), folder / "data", workers, device)

        runs: dict[str, Run] = {}
        crossed = []
        for level, views in study.levels.items():
            for seed in dict.fromkeys(study.seeds):
                for model, recipe in study.recipes(seed).items():
                    name = f"{_slug(views)}-{_safe(model)}-seed{seed}"
                    data, val = datasets[_name(views, "train")], datasets.get(_name(views, "val"))
                    runs[name] = train(data, folder / "runs" / name, recipe, val=val, workers=workers, device=device)
                    crossed.append((name, level, views, model, seed))

        scores: dict[tuple[str, str], Score] = {}
        for name, dataset in datasets.items():
            if dataset.settings["split"] == "test":
                takers = [run for run, _, views, *_ in crossed if name in _test_sets(study, views)]
                settings = scoring.but(corruptions=False) if dataset.description["held_out"] else scoring
                for score in score_runs(
                    {run: runs[run] for run in takers}, name, dataset, folder, settings, workers, device
                ):
                    scores[score.run, name] = score

        outcomes = [
            Outcome.of(level, model, seed, runs[run], *(scores.get((run, name)) for name in _test_sets(study, views)))
            for run, level, views, model, seed in crossed
        ]
        results = Results(list(scores.values()), summary_table(outcomes), folder)
        results.save(runs, datasets, scoring, plots(outcomes), summary=[asdict(outcome) for outcome in outcomes])
    return results


def _assets(study: Study, folder: Path, workers: int | None) -> Path:
    if not (study.source / CATALOG).is_file():
        prepare(study.source, folder / "assets", study.prepare, workers=workers)
        return folder / "assets"
    if study.prepare.model_fields_set:
        raise UserError(f"{study.source} is prepared already, so [prepare] would do nothing. Remove that table.")
    return study.source


def _render(study: Study, assets: Path, folder: Path, workers: int | None, device: Device) -> dict[str, Dataset]:
    """Every data set, without the objects that failed in any, so that the sets stay comparable."""
    holdout = study.render_settings(study.ood, "test").holdout
    has_new_objects = "test" in object_splits(Catalog.load(assets).assets, holdout).values()
    wanted: dict[str, RenderSettings] = {}
    for views in study.levels.values():
        for split in ("train", *(["val"] if study.val_set is not None else [])):
            wanted[_name(views, split)] = study.render_settings(views, split)
    for views in (*study.levels.values(), study.ood):
        wanted[_name(views, "test")] = study.render_settings(views, "test", known_objects=True)
        if has_new_objects:
            wanted[_name(views, "new-objects")] = study.render_settings(views, "test")
    failed = set()
    for name, settings in wanted.items():
        failed |= set(
            render_dataset(assets, folder / name, settings, workers=workers, device=device).description["failed"]
        )
    return {name: Dataset(folder / name, without=failed) for name in wanted}


def _test_sets(study: Study, views: str) -> list[str]:
    return [_name(each, kind) for kind in ("test", "new-objects") for each in (views, study.ood)]


def _name(views: str, kind: str) -> str:
    return f"{_slug(views)}-{kind}"


def _slug(views: str) -> str:
    """From the range itself, so that renaming a level redoes nothing."""
    return _safe(str(Views.parse(views)).replace(":", "-"))


def _safe(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name)
