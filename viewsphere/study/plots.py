"""The two plots of the diversity paper's Figure 2."""

import numpy as np
from matplotlib.figure import Figure

from viewsphere.benchmarks.corruptions.names import NAMES, SEVERITIES
from viewsphere.benchmarks.report.figures import legend, line_style
from viewsphere.benchmarks.report.page import Plot
from viewsphere.study.summary import Line

_BARS = "Accuracy on the training set, on familiar views (ID) and on unseen views (OOD), with 95% intervals."
_SEVERITIES = "Accuracy under corruption, on ID (solid) and OOD (dashed) views. Severity 0 is the same subset, clean."


def paper_plots(lines: list[Line]) -> list[Plot]:
    plots = [Plot("accuracy", _bars(lines), _BARS)]
    if lines[0].on(0)[0].when_corrupted is not None:
        plots.append(Plot("severity", _severity_lines(lines), _SEVERITIES))
    return plots


def _bars(lines: list[Line]) -> Figure:
    figure, names = Figure((9, 3.8), layout="constrained"), ("train", "ID", "OOD")
    axes, width = figure.subplots(), 0.8 / len(lines)
    for number, line in enumerate(lines):
        measures = [measure for name in names if (measure := line.measures[name])]
        means = 100 * np.array([measure.mean for measure in measures])
        reach = np.abs(100 * np.array([measure.interval or (measure.mean,) * 2 for measure in measures]).T - means)
        places = np.arange(3) - 0.4 + (number + 0.5) * width
        bars = axes.bar(places, means, width, yerr=reach, label=line.name + line.mark, color=f"C{number % 10}")
        axes.bar_label(bars, fmt="%.0f", fontsize=7)
    axes.set(xticks=range(3), xticklabels=names, ylabel="accuracy (%)", ylim=(0, 108))
    legend(figure, axes, "trained on")
    return figure


def _severity_lines(lines: list[Line]) -> Figure:
    figure = Figure((9, 3.8), layout="constrained")
    kinds = {"Gaussian blur": [NAMES.index("gaussian_blur")], "mean of all 19": list(range(len(NAMES)))}
    for axes, (title, rows) in zip(figure.subplots(1, 2, sharey=True), kinds.items(), strict=True):
        for number, line in enumerate(lines):
            for test, dashes in enumerate(("-", "--")):
                seeds = line.on(test)
                if (part := line.chosen(test)[subset := seeds[0].subset]).any():
                    clean = np.mean([own.right[subset][part] for own in seeds])
                    curve = np.mean([own.right_when_corrupted[rows][..., part] for own in seeds], axis=(0, 1, 3))
                    style = line_style(number) | {"linestyle": dashes, "label": None if test else line.name + line.mark}
                    axes.plot([0, *SEVERITIES], 100 * np.array([clean, *curve]), **style)
        axes.set(title=title, xlabel="severity", ylim=(0, 105))
    figure.axes[0].set_ylabel("accuracy (%)")
    legend(figure, figure.axes[0], "trained on")
    return figure
