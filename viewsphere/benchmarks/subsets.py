"""Which samples are corrupted."""

import numpy as np

from viewsphere.benchmarks.samples import Samples
from viewsphere.shards.reader import Dataset
from viewsphere.support.seeds import seed_of


def balanced_subset(data: Samples, most: int, seed: int) -> np.ndarray:
    """Sample numbers: equally many of each class, and within a class of each scene. Every class gets at least one.

    A class with too few gives all that it has, and where there is room for every sample, all are taken.
    """
    if most >= len(data):
        return np.arange(len(data))
    order = np.random.default_rng(seed_of("subset", seed)).permutation(len(data))
    by_class = [order[data.targets[order] == target] for target in np.unique(data.targets)]
    each = max(most // len(by_class), 1)
    scenes = data.rows["scene"] if isinstance(data, Dataset) else np.zeros(len(data), int)
    kinds = len(np.unique(scenes))
    each -= each % kinds if each >= kinds else 0
    chosen = []
    for samples in by_class:
        scene = scenes[samples]
        grouped = np.argsort(scene, kind="stable")
        turn = np.empty(len(samples), int)
        turn[grouped] = np.arange(len(samples)) - np.searchsorted(scene[grouped], scene[grouped])
        chosen.append(samples[np.argsort(turn, kind="stable")[:each]])
    return np.sort(np.concatenate(chosen))
