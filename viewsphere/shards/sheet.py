"""Choosing samples to look at."""

from typing import Any

import numpy as np
from PIL import Image

from viewsphere.shards.reader import Dataset


def examples(dataset: Dataset, count: int) -> list[tuple[Image.Image, dict[str, Any]]]:
    """Up to `count` images with their labels, taken from each class in turn."""
    order = np.argsort(dataset.rows["camera"], kind="stable")
    by_class = [order[dataset.targets[order] == target][:count] for target in np.unique(dataset.targets)]
    turns = sorted((turn, int(sample)) for samples in by_class for turn, sample in enumerate(samples))
    chosen = sorted((sample for _, sample in turns[:count]), key=lambda sample: dataset.targets[sample])
    return [(Image.fromarray(dataset.image(sample)), dataset.labels(sample)) for sample in chosen]
