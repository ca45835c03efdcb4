"""The report's page, with each of its figures also as a PDF file."""

import io
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from viewsphere.benchmarks.estimators import EstimatorEntry
from viewsphere.benchmarks.metrics import Answers
from viewsphere.benchmarks.report import figures
from viewsphere.benchmarks.report.figures import Pools
from viewsphere.support.files import write_bytes
from viewsphere.support.html import PLOT_STYLE, write_page
from viewsphere.training.runs import Run
from viewsphere.viewpoint.pictures import Picture

REPORT = "report.html"
_FAILURES, _THUMBNAIL = 12, 160


class Plot(NamedTuple):
    name: str
    figure: Figure
    caption: str


def _only(pools: Pools, test: Callable[[Answers], object]) -> Pools:
    return {name: pool for name, pool in pools.items() if test(pool[0])}


def _plots(pools: Pools) -> Iterator[Plot]:
    rendered = figures.on_rendered_views(pools)
    estimators = _only(pools, lambda own: isinstance(own.entry, EstimatorEntry))
    trained = _only(pools, lambda own: isinstance(own.entry.model, Run))
    has_ood = any(own.parts["ood"].any() for pool in rendered.values() for own in pool)
    curves = "Training loss and accuracy, with a line for each seed. Any dashed line is the validation set."
    wanted: list[tuple[str, Any, Pools, str]] = [
        (
            "sphere",
            figures.sphere_maps,
            rendered,
            "Accuracy over the view sphere. Red outlines the training range, and a blank cell has no sample.",
        ),
        (
            "distance",
            figures.distance_curves,
            _only(rendered, lambda own: own.entry.model.views) if has_ood else {},
            "Accuracy against the angle along the sphere to the nearest view of the training range.",
        ),
        ("learning", figures.learning_curves, {n: p for n, p in trained.items() if n not in estimators}, curves),
        ("learning-viewpoints", figures.learning_curves, estimators, curves),
        ("angle-errors", figures.errors_by_angle, estimators, "Azimuth errors. Those near 180 take front for back."),
        (
            "embeddings",
            figures.embedding_plots,
            figures.with_embeddings(estimators),
            "The viewpoint head's embeddings of one class, laid out by t-SNE.",
        ),
    ]
    return (Plot(name, draw(own), caption) for name, draw, own, caption in wanted if own)


def worst_failures(pool: list[Answers]) -> list[tuple[Image.Image, str, str]]:
    """The wrong answers given with most confidence, one for each object: a picture, its caption and its key."""
    wrong = []
    for own in pool:
        samples, confidence = np.flatnonzero(own.parts["all"] & ~own.right), own.entry.confidence(own.clean)
        samples = samples[np.argsort(-confidence[samples], kind="stable")]
        firsts = samples[np.sort(np.unique(own.objects[samples], return_index=True)[1])[:_FAILURES]]
        wrong += [(float(confidence[sample]), int(sample), own) for sample in firsts]
    shown: dict[int, tuple[Image.Image, str, str]] = {}
    for sure, sample, own in sorted(wrong, key=lambda failure: -failure[0]):
        entry, data = own.entry, own.entry.data
        if len(shown) < _FAILURES and own.objects[sample] not in shown:
            image = Image.fromarray(data.image(sample))
            if isinstance(entry, EstimatorEntry):
                image = Picture.unposed(image, entry.boxes[sample], [0]).crop(0, _THUMBNAIL).image
            image.thumbnail((_THUMBNAIL, _THUMBNAIL))
            caption = (
                f"{data.classes[data.targets[sample]]}, {entry.mistake(own.clean, sample)} ({100 * sure:.0f}% sure)"
            )
            shown[own.objects[sample]] = image, caption, f"{own.dataset}: {data.key(sample)}"
    return list(shown.values())


def write_report(folder: Path, pools: Pools, first_plots: Callable[[], list[Plot]], **values: Any) -> None:
    with matplotlib.rc_context(PLOT_STYLE):
        leading, plots = first_plots(), list(_plots(pools))
        confusions = {
            name: Plot(
                f"confusions-{number + 1}-{re.sub(r'[^A-Za-z0-9]+', '-', name).strip('-')[:60]}",
                figures.confusions(pool),
                "Confusions over all the data sets that this model was scored on.",
            )
            for number, (name, pool) in enumerate(pools.items())
            if not isinstance(pool[0].entry, EstimatorEntry)
        }
        for old in folder.glob("figures/*.pdf"):
            old.unlink()
        for plot in (*leading, *plots, *confusions.values()):
            plot.figure.savefig(data := io.BytesIO(), format="pdf", metadata={"CreationDate": None})
            plot.figure.set_layout_engine("none")  # It is laid out now, and that is most of the time of drawing.
            write_bytes(folder / "figures" / f"{plot.name}.pdf", data.getvalue())
    failures = {name: worst_failures(pool) for name, pool in pools.items()}
    write_page(
        folder / REPORT, REPORT, leading=leading, plots=plots, confusions=confusions, failures=failures, **values
    )
