"""Differences and bins of angles, in degrees."""

from typing import Any

import numpy as np

from viewsphere.photos.labels import BIN_COUNTS

#: An estimate's columns: the three angles, the confidence, and the middle of the best bin for each of BIN_COUNTS.
COLUMNS = ("azimuth", "elevation", "tilt", "confidence", *(f"azimuth_{count}" for count in BIN_COUNTS))
_NEAR = 15


def apart(one: Any, other: Any) -> Any:
    """The shorter way round. Takes numbers, arrays or tensors."""
    return abs((one - other + 180) % 360 - 180)


_GAPS = apart(np.arange(360)[:, None], np.arange(360))
_TENT = np.maximum(_NEAR - _GAPS, 0).astype(np.float32)


def bin_of(azimuth: np.ndarray, count: int) -> np.ndarray:
    """Bins are centred on 0. An edge belongs to the upper bin, but PASCAL3D+'s toolkit keeps 352.5 in the last."""
    return np.where((azimuth == 352.5) & (count == 24), count - 1, np.floor(azimuth % 360 * count / 360 + 0.5) % count)


def mirrored(angles: np.ndarray) -> np.ndarray:
    """(N, 3) azimuth, elevation and tilt after a horizontal flip."""
    return np.stack([-angles[:, 0] % 360, angles[:, 1], -angles[:, 2]], axis=1)


def _rotations(angles: np.ndarray) -> np.ndarray:
    from scipy.spatial.transform import Rotation

    return Rotation.from_euler("zxz", angles * [-1, 1, 1] - [0, 90, 0], degrees=True).as_matrix()


def pose_error(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The turn between (N, 3) poses. Where an elevation or tilt is unknown, it is that between the azimuths."""
    errors, whole = apart(one[:, 0], other[:, 0]), ~np.isnan(one + other).any(axis=1)
    if whole.any():
        traces = np.einsum("nij,nij->n", _rotations(one[whole]), _rotations(other[whole]))
        errors[whole] = np.degrees(np.arccos(np.clip((traces - 1) / 2, -1, 1)))
    return errors


def peak(distributions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For (N, 360) chances of each degree: the mean angle around the heaviest spot, and the chance of being near it."""
    # Not by matmul, whose threads would take the cores from torch's.
    near = distributions * (_GAPS[np.einsum("nd,de->ne", distributions, _TENT).argmax(axis=1)] <= _NEAR)
    return np.degrees(np.angle((near * np.exp(1j * np.radians(np.arange(360)))).sum(axis=1))) % 360, near.sum(axis=1)


def read_out(distributions: np.ndarray, integrate: bool = True) -> np.ndarray:
    """From (N, 3, 360) chances to (N, COLUMNS). Without `integrate`, a bin is the one with the likeliest degree."""
    azimuth, confidence = peak(chances := distributions[:, 0])
    elevation, tilt = ((peak(distributions[:, axis])[0] + 180) % 360 - 180 for axis in (1, 2))
    bins = []
    for count in BIN_COUNTS:
        own = bin_of(np.arange(360), count)
        best = (
            (chances @ (own[:, None] == np.arange(count))).argmax(axis=1) if integrate else own[chances.argmax(axis=1)]
        )
        bins.append(best * 360 / count)
    return np.stack([azimuth, elevation.clip(-90, 90), tilt, confidence, *bins], axis=1)
