"""The figures of every report. Each takes the answers of each contender by its name."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from viewsphere.benchmarks.entries import ClassifierEntry
from viewsphere.benchmarks.estimators import EstimatorEntry
from viewsphere.benchmarks.metrics import DISTANCES, Answers
from viewsphere.shards.reader import Dataset
from viewsphere.training.logs import read_log
from viewsphere.training.runs import Run
from viewsphere.viewpoint.angles import apart

Pools = dict[str, list[Answers]]
_CELL, _MOST_NAMED_CLASSES, _FEWEST_EMBEDDED = 20, 60, 8


def _panels(pools: Pools, size: tuple[float, float], most: int = 4, **options: Any) -> tuple[Figure, list[Any]]:
    columns = min(len(pools), most)
    rows = math.ceil(len(pools) / columns)
    figure = Figure((size[0] * columns + 0.8, size[1] * rows), layout="constrained")
    panels = [figure.add_subplot(rows, columns, number + 1, **options) for number in range(len(pools))]
    for axes, name in zip(panels, pools, strict=True):
        axes.set_title(name, fontsize=9)
        axes.tick_params(labelsize=8)
    return figure, panels


def line_style(number: int) -> dict[str, Any]:
    return {"color": f"C{number % 10}", "marker": "os^"[number // 10 % 3], "markersize": 3.5}


def on_rendered_views(pools: Pools) -> Pools:
    """New objects would muddle a map of views, unless there is nothing else."""
    kept = {name: [own for own in pool if isinstance(own.entry.data, Dataset)] for name, pool in pools.items()}
    return {
        name: [own for own in pool if own.parts["known_objects"].any()] or pool for name, pool in kept.items() if pool
    }


def sphere_maps(pools: Pools) -> Figure:
    figure, panels = _panels(pools, (4.6, 2.5), most=2)
    edges = (np.arange(0, 181, _CELL), np.arange(0, 361, _CELL))
    for axes, pool in zip(panels, pools.values(), strict=True):
        rows = np.concatenate([getattr(own.entry.data, "rows")[own.parts["all"]] for own in pool])  # noqa: B009
        right = np.concatenate([own.right[own.parts["all"]] for own in pool])
        hits, counts = (np.histogram2d(rows["polar"], rows["azimuth"], edges, weights=w)[0] for w in (right, None))
        image = axes.pcolormesh(*edges[::-1], 100 * hits / np.where(counts, counts, np.nan), vmin=0, vmax=100)
        if views := pool[0].entry.model.views:
            start, end, top, bottom = views.box
            for turn in (0, -360):
                corners = np.add([start, end, end, start, start], turn), [top, top, bottom, bottom, top]
                axes.plot(*corners, color="red", linewidth=2, marker="o" if (start, top) == (end, bottom) else None)
        axes.set(xlim=(0, 360), ylim=(180, 0), xticks=range(0, 361, 90), yticks=range(0, 181, 45))
        axes.set(xlabel="azimuth", ylabel="polar")
    figure.colorbar(image, ax=panels, label="accuracy (%)", shrink=min(1, 5 / figure.get_figheight()))
    return figure


def distance_curves(pools: Pools) -> Figure:
    axes = (figure := Figure((9, 3.8), layout="constrained")).subplots()
    middles = np.convolve([0, *DISTANCES], [0.5, 0.5], "valid")
    for number, (name, pool) in enumerate(pools.items()):
        bands = np.concatenate([own.bands[own.parts["all"]] for own in pool if own.bands is not None])
        right = np.concatenate([own.right[own.parts["all"]] for own in pool])
        present = np.unique(bands)
        axes.plot(
            middles[present], [100 * right[bands == band].mean() for band in present], label=name, **line_style(number)
        )
    axes.set(xlabel="degrees from the training range", ylabel="accuracy (%)", ylim=(0, 105))
    legend(figure, axes)
    return figure


def legend(figure: Figure, axes: Any, title: str | None = None) -> None:
    """Left to itself, matplotlib would drop a name that starts with an underscore."""
    named = [
        artist
        for artist in (*axes.lines, *axes.containers)
        if not artist.get_label().startswith(("_child", "_no", "_cont"))
    ]
    labels = [f" {artist.get_label()}" for artist in named]
    figure.legend(named, labels, title=title, loc="outside right center", frameon=False, fontsize=9)


def learning_curves(pools: Pools) -> Figure:
    losses, accuracies = (figure := Figure((9, 3.6), layout="constrained")).subplots(1, 2)
    for number, (name, pool) in enumerate(pools.items()):
        folders = dict.fromkeys(own.entry.model.folder for own in pool if isinstance(own.entry.model, Run))
        for turn, log in enumerate(map(read_log, folders)):
            steps, style = [line["step"] for line in log], line_style(number) | {"markersize": 2}
            losses.plot(steps, [line["loss"] for line in log], label=None if turn else name, **style)
            for measure, dashes in (("accuracy", "-"), ("val_accuracy", "--")):
                accuracies.plot(steps, [100 * line.get(measure, np.nan) for line in log], linestyle=dashes, **style)
    losses.set(xlabel="step", ylabel="loss", ylim=(0, None))
    accuracies.set(xlabel="step", ylabel="accuracy (%)", ylim=(0, 105))
    legend(figure, losses)
    return figure


def confusion_counts(pool: list[Answers]) -> tuple[list[str], np.ndarray]:
    """The names, and how often each (true, answered) pair occurs."""
    entries = [own.entry for own in pool if isinstance(own.entry, ClassifierEntry)]
    names = sorted({name for entry in entries for name in entry.map.choices})
    counts = np.zeros((len(names), len(names)), int)
    for own, entry in zip(pool, entries, strict=True):
        places, kept = np.searchsorted(names, entry.map.choices), own.parts["all"] & (own.clean[:, 0] >= 0)
        np.add.at(counts, (places[entry.targets[kept]], places[own.clean[kept, 0].astype(int)]), 1)
    return names, counts


def confusions(pool: list[Answers]) -> Figure:
    names, counts = confusion_counts(pool)
    side = 3.5 + 0.11 * min(len(names), _MOST_NAMED_CLASSES)
    axes = (figure := Figure((side + 0.8, side), layout="constrained")).subplots()
    image = axes.imshow(100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), "Blues", vmin=0, vmax=100)
    if len(names) <= _MOST_NAMED_CLASSES:
        short = [name if len(name) < 26 else f"{name[:24]}…" for name in names]
        axes.set_xticks(range(len(names)), short, rotation=90, fontsize=7)
        axes.set_yticks(range(len(names)), short, fontsize=7)
    axes.set(xlabel="answer", ylabel="truth")
    figure.colorbar(image, label="share of the true class (%)", shrink=0.6)
    return figure


def errors_by_angle(pools: Pools) -> Figure:
    by_azimuth, sizes = (figure := Figure((9, 3.6), layout="constrained")).subplots(1, 2)
    for number, (name, pool) in enumerate(pools.items()):
        pairs = [(own, own.entry) for own in pool if isinstance(own.entry, EstimatorEntry)]
        truth = np.concatenate([entry.angles[own.parts["all"], 0] for own, entry in pairs])
        errors = apart(np.concatenate([own.clean[own.parts["all"], 0] for own in pool]), truth)
        sectors = np.rint(truth / 30) % 12
        medians = [np.median(errors[sectors == sector]) for sector in np.unique(sectors)]
        by_azimuth.plot(30 * np.unique(sectors), medians, label=name, **line_style(number))
        sizes.stairs(
            100 * np.histogram(errors, 18, (0, 180))[0] / len(errors), range(0, 181, 10), color=f"C{number % 10}"
        )
    by_azimuth.set(
        xlabel="true azimuth", ylabel="median azimuth error (degrees)", xticks=range(0, 361, 90), ylim=(0, None)
    )
    sizes.set(xlabel="azimuth error (degrees)", ylabel="share of samples (%)", xticks=range(0, 181, 45))
    legend(figure, by_azimuth)
    return figure


def with_embeddings(pools: Pools) -> Pools:
    def count(own: Answers) -> int:
        return 0 if own.embeddings is None else len(own.embeddings)

    return {name: [best] for name, pool in pools.items() if count(best := max(pool, key=count)) >= _FEWEST_EMBEDDED}


def embedding_plots(pools: Pools) -> Figure:
    from sklearn.manifold import TSNE

    figure, panels = _panels(pools, (3.6, 3.4), most=3, xticks=[], yticks=[])
    for axes, (own,) in zip(panels, pools.values(), strict=True):
        entry = own.entry
        assert isinstance(entry, EstimatorEntry) and own.embeddings is not None
        points = TSNE(perplexity=min(30, len(own.embeddings) / 4), metric="cosine", random_state=0).fit_transform(
            own.embeddings
        )
        dots = axes.scatter(*points.T, 12, entry.angles[entry.embedded, 0], cmap="hsv", vmin=0, vmax=360)
        axes.set_xlabel(f"{entry.model.classes[entry.targets[entry.embedded[0]]]} in {own.dataset}", fontsize=8)
    figure.colorbar(dots, ax=panels, label="true azimuth", ticks=range(0, 361, 90))
    return figure
