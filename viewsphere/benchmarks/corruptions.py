"""The 19 corruptions of `imagecorruptions`, made repeatable, and the subset that they are applied to."""

import warnings
from dataclasses import dataclass

import imagecorruptions
import numpy as np
import torch

from viewsphere.shards.reader import Dataset
from viewsphere.support.seeds import seed_of
from viewsphere.training.loading import as_batch

NAMES: list[str] = imagecorruptions.get_corruption_names("all")
SEVERITIES = (1, 2, 3, 4, 5)
_OWN_GENERATOR = ("impulse_noise", "glass_blur")


def corrupt_image(image: np.ndarray, name: str, severity: int, seed: int, key: str) -> np.ndarray:
    """(H, W, 3) uint8. The result depends on the arguments alone."""
    own_seed = seed_of("corruption", seed, key, name, severity)
    callers_state = np.random.get_state()
    np.random.seed(own_seed)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            options = {"seed": own_seed} if name in _OWN_GENERATOR else {}
            corrupted = imagecorruptions.corrupt(image, severity, name, **options)
    finally:
        np.random.set_state(callers_state)
    return corrupted


@dataclass
class CorruptedImages:
    """Turns a corruption, a severity and sample numbers into a uint8 batch."""

    dataset: Dataset
    seed: int

    def __post_init__(self) -> None:
        # Compiles glass_blur here, once, and not in every loader process.
        corrupt_image(np.zeros((32, 32, 3), np.uint8), "glass_blur", 1, 0, "")

    def __call__(self, job: tuple[str, int, np.ndarray]) -> torch.Tensor:
        name, severity, samples = job
        data = self.dataset
        return as_batch(corrupt_image(data.image(s), name, severity, self.seed, data.key(s)) for s in samples)


def balanced_subset(dataset: Dataset, most: int, seed: int) -> np.ndarray:
    """Sample numbers: equally many of each class, and within a class of each scene. Every class gets at least one."""
    order = np.random.default_rng(seed_of("subset", seed)).permutation(len(dataset))
    by_class = [order[dataset.targets[order] == target] for target in np.unique(dataset.targets)]
    each = min(max(most // len(by_class), 1), *map(len, by_class))
    scenes = len(np.unique(dataset.rows["scene"]))
    each -= each % scenes if each >= scenes else 0
    chosen = []
    for samples in by_class:
        scene = dataset.rows["scene"][samples]
        grouped = np.argsort(scene, kind="stable")
        turn = np.empty(len(samples), int)
        turn[grouped] = np.arange(len(samples)) - np.searchsorted(scene[grouped], scene[grouped])
        chosen.append(samples[np.argsort(turn, kind="stable")[:each]])
    return np.sort(np.concatenate(chosen))
