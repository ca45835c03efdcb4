"""From light to pixel values and back."""

import numpy as np

_SHOULDER = 0.76
_DESATURATION = 0.15
_STEPS = 2**14
_BRIGHTEST = 0.977  # What a light of 3 shows as. Taken for brighter, a white background would eat into edges.


def srgb_to_linear(values: np.ndarray) -> np.ndarray:
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4).astype(np.float32)


def _srgb_table() -> np.ndarray:
    linear = (np.arange(_STEPS + 1) + 0.5) / _STEPS
    return np.rint(255 * np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)).astype(
        np.uint8
    )


_TO_SRGB = _srgb_table()
_TO_LINEAR = srgb_to_linear(np.arange(256) / 255)


def display(light: np.ndarray) -> np.ndarray:
    """Linear (..., 3) to uint8 sRGB by the Khronos PBR Neutral curve, which keeps hues and rolls highlights off."""
    planes = np.moveaxis(light, -1, 0).astype(np.float32, order="C")  # Whole planes keep NumPy's loops long.
    np.fmin(np.fmax(planes, 0, out=planes), 1e6, out=planes)
    least = np.minimum(planes.min(axis=0), 0.08)
    planes -= least - 6.25 * least * least
    peak = np.maximum(planes.max(axis=0), _SHOULDER)
    new_peak = 1 - (1 - _SHOULDER) ** 2 / (peak + (1 - 2 * _SHOULDER))
    kept = 1 / (_DESATURATION * (peak - new_peak) + 1)
    planes *= kept * new_peak / peak * _STEPS
    planes += (1 - kept) * new_peak * _STEPS
    return np.stack(tuple(_TO_SRGB.take(planes.astype(np.int32), mode="clip")), axis=-1)


def _light_shown_as(pixels: np.ndarray) -> np.ndarray:
    """About the light (N, 3) that `display` would show as these pixels."""
    planes = _TO_LINEAR.take(pixels.T)
    peak = planes.max(axis=0).clip(_SHOULDER, _BRIGHTEST)
    planes *= ((1 - _SHOULDER) ** 2 / (1 - peak) - (1 - 2 * _SHOULDER)) / peak
    return (planes + np.minimum(0.4 * np.sqrt(least := planes.min(axis=0).clip(max=0.04)) - least, 0.04)).T


def lay_over(picture: np.ndarray, light: np.ndarray, coverage: np.ndarray) -> None:
    """Paint `light` (H, W, 3) into the uint8 `picture`. Partly covered pixels mix as light, as in a camera."""
    covered = np.flatnonzero(coverage > 0.002)
    share, light = coverage.take(covered), light.reshape(-1, 3).take(covered, axis=0)
    edge = np.flatnonzero(share < 0.998)
    pixels = picture.copy().reshape(-1, 3)
    behind, through = pixels.take(covered[edge], axis=0), 1 - share[edge, None]
    light_behind = _light_shown_as(behind)
    light[edge] += through * (light_behind - light[edge])
    shown = display(np.concatenate([light, light_behind]))
    # No light shows as some colours of a photo. What the round trip loses is given back.
    lost = behind - shown[len(light) :].astype(np.float32)
    shown[edge] = (shown[edge] + through * lost + 0.5).clip(0, 255)
    pixels.view("V3").put(covered, shown[: len(light)].view("V3"))  # Whole pixels move faster than their channels.
    picture[:] = pixels.reshape(picture.shape)
