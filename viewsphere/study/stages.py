"""`study`: prepare, render, train and score. Each stage skips what is already there."""

from collections import defaultdict
from pathlib import Path

from viewsphere.benchmarks.evaluation import answer, pair
from viewsphere.benchmarks.metrics import Answers
from viewsphere.benchmarks.report.results import Contender, Results
from viewsphere.benchmarks.samples import Samples
from viewsphere.photos.labelled import LabelledPhotos
from viewsphere.shards.reader import Dataset
from viewsphere.study import layout, published, summary
from viewsphere.study.checks import check_study
from viewsphere.study.data import complete_data, open_data, prepare_assets
from viewsphere.study.downloads import fetch_study_weights
from viewsphere.study.plots import paper_plots
from viewsphere.study.settings import Study
from viewsphere.support.files import RESULTS, StrPath
from viewsphere.support.progress import say
from viewsphere.support.settings import Device
from viewsphere.training import ranks
from viewsphere.training.classifying import train
from viewsphere.training.devices import choose_device
from viewsphere.training.lifecycle import writing
from viewsphere.training.runs import Run
from viewsphere.viewpoint.settings import ViewpointSettings

PHOTOS = "photos"


def run_study(study: StrPath | Study, out: StrPath, *, workers: int | None = None, device: Device = "auto") -> Results:
    """Run a study, or the TOML file of one, and write its report."""
    study, folder = study if isinstance(study, Study) else Study.load(study), Path(out)
    say("checking the study")
    choose_device(device)
    check_study(study)

    def make_data() -> None:
        fetch_study_weights(study)
        layout.write_outputs(study, folder)
        prepare_assets(study, folder, workers)
        complete_data(study, folder, workers, device)

    with writing(folder, RESULTS, "study"):
        ranks.by_leader(make_data)
        return _train_and_score(study, folder, workers, device)


def train_one(study: Study, folder: Path, number: int, device: Device) -> None:
    _train(layout.cells(study)[number], open_data(study, folder), folder, None, device)


def finish(study: Study, folder: Path, device: Device) -> None:
    choose_device(device)
    with writing(folder, RESULTS, "study"):
        print(_train_and_score(study, folder, None, device))


def _train(cell: layout.Cell, datasets: dict[str, Dataset], folder: Path, workers: int | None, device: Device) -> Run:
    data, out = datasets[cell.train_set], folder / "runs" / cell.name
    if isinstance(cell.recipe, ViewpointSettings):
        from viewsphere.viewpoint.training import train_estimator

        return train_estimator(data, out, cell.recipe, workers=workers, device=device)
    return train(
        data, out, cell.recipe, val=datasets.get(layout.set_name(cell.views, "val")), workers=workers, device=device
    )


def _train_and_score(study: Study, folder: Path, workers: int | None, device: Device) -> Results:
    datasets, cells, scoring = open_data(study, folder), layout.cells(study), study.evaluate_settings()
    runs = {cell.name: _train(cell, datasets, folder, workers, device) for cell in cells}
    tests: dict[str, Samples] = {**datasets, **({PHOTOS: LabelledPhotos(study.photos, "val")} if study.photos else {})}
    answers: dict[str, dict[str, Answers]] = defaultdict(dict)
    for name, data in tests.items():
        own = [
            c
            for c in cells
            if name in summary.test_sets(c, study.ood) or (name == PHOTOS and runs[c.name].is_estimator)
        ]
        # The full set covers what a model's ID and OOD sets leave of the sphere.
        for_map = [cell for cell in cells if name == layout.set_name("full", "test") and cell not in own]
        settings = scoring if name.endswith("-test") else scoring.but(corruptions=False)
        for takers, clean_only in ((own, False), (for_map, True)):
            entries = [pair(cell.name, runs[cell.name], data, settings) for cell in takers]
            for sheet in answer(entries, name, folder, settings, workers, device, clean_only) if entries else ():
                answers[sheet.entry.name][name] = sheet

    groups: dict[tuple[str, str], list[layout.Cell]] = defaultdict(list)
    for cell in cells:
        groups[cell.model, cell.level].append(cell)
    order = list(dict.fromkeys(cell.model for cell in cells))
    lines = [
        summary.Line(seeds[0], len(order) > 1, study.ood, [answers[cell.name] for cell in seeds])
        for _, seeds in sorted(groups.items(), key=lambda item: order.index(item[0][0]))
    ]
    results = Results(
        [Contender(line.name, [own for seed in line.seeds for own in seed.values()]) for line in lines],
        summary.main_table(lines),
        folder,
        scoring,
        next((line.name for line in lines if line.cell.level == study.baseline), None),
        [
            ("Mirrored views, new objects and backgrounds", summary.further_table(lines)),
            *published.sections(study, lines),
        ],
        lambda: paper_plots(lines),
        [line.record() for line in lines],
    )
    ranks.by_leader(lambda: summary.write_summary(folder, lines))
    ranks.by_leader(results.save)
    return results
