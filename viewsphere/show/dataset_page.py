"""A data set's contact sheet, and its cameras on the sphere."""

from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from viewsphere.shards.reader import Dataset
from viewsphere.shards.sheet import examples
from viewsphere.support.html import PLOT_STYLE, write_page

_MOST_CAMERAS = 3000


def write_dataset_page(folder: Path, page: Path) -> None:
    dataset = Dataset(folder)
    with matplotlib.rc_context(PLOT_STYLE):
        cameras = _cameras(dataset)
    write_page(
        page,
        "dataset.html",
        name=folder.resolve().name,
        dataset=dataset,
        cameras=cameras,
        examples=examples(dataset, 96),
    )


def _cameras(dataset: Dataset) -> Figure:
    rows = dataset.rows[np.argsort(dataset.rows["camera"])[:_MOST_CAMERAS]]
    figure = Figure((9, 3.6), layout="constrained")
    globe, chart = figure.add_subplot(1, 3, 1, projection="3d"), figure.add_subplot(1, 3, (2, 3))

    def on_sphere(azimuth: np.ndarray, polar: np.ndarray) -> tuple[np.ndarray, ...]:
        a, p = np.radians(azimuth), np.radians(polar)
        return np.sin(p) * np.sin(a), -np.sin(p) * np.cos(a), np.cos(p)

    globe.plot_wireframe(*on_sphere(*np.mgrid[0:361:10, 0:181:10]), rstride=3, cstride=3, color="0.8", linewidth=0.5)
    globe.scatter(*on_sphere(rows["azimuth"], rows["polar"]), s=5)
    globe.quiver(0, 0, 0, 0, -1.3, 0, color="C3", arrow_length_ratio=0.2)
    globe.set(xlim=(-1, 1), ylim=(-1, 1), zlim=(-1, 1))
    globe.set_box_aspect((1, 1, 1), zoom=1.4)
    globe.set_axis_off()
    chart.scatter(rows["azimuth"], rows["polar"], s=5, clip_on=False)
    chart.set(xlim=(0, 360), ylim=(180, 0), xticks=range(0, 361, 45), yticks=range(0, 181, 45))
    chart.set(xlabel="azimuth (0 is the front)", ylabel="polar (0 is above)")
    return figure
