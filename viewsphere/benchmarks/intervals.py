"""Confidence intervals. Views of one object are alike, so it is objects that are resampled."""

import numpy as np

_DRAWS, _MOST_OBJECTS = 2000, 5000


def interval(values: np.ndarray, objects: np.ndarray) -> tuple[float, float] | None:
    """95% bootstrap limits of the mean of (seeds, N) values. Seeds are resampled too. None for a single object."""
    _, numbers = np.unique(objects, return_inverse=True)
    chance = np.random.default_rng(0)
    if (count := int(numbers.max()) + 1) < 2:
        return None
    if count > _MOST_OBJECTS:  # Objects are independent, so random groups of them give the same spread.
        numbers, count = chance.permutation(count)[numbers] % _MOST_OBJECTS, _MOST_OBJECTS
    sums, sizes = np.stack([np.bincount(numbers, own) for own in values]), np.bincount(numbers)
    taken = chance.multinomial(count, np.full(count, 1 / count), _DRAWS).astype(float)
    seeds = chance.multinomial(len(values), np.full(len(values), 1 / len(values)), _DRAWS) / len(values)
    low, high = np.percentile(((taken @ sums.T) * seeds).sum(axis=1) / (taken @ sizes), [2.5, 97.5])
    return float(low), float(high)
