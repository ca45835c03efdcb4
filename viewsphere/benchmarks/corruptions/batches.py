"""`corrupt`: any of the corruptions on a batch of images."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from viewsphere.benchmarks.corruptions import blur, colour, digital, noise, spatter, weather
from viewsphere.benchmarks.corruptions.draws import Draws
from viewsphere.benchmarks.corruptions.filters import layer_shape
from viewsphere.benchmarks.corruptions.names import NAMES, check_severity, checked_name
from viewsphere.support.errors import UserError, naming_missing_extras

_FUNCTIONS = {
    name: getattr(module, name)
    for module in (blur, colour, digital, noise, spatter, weather)
    for name in NAMES
    if hasattr(module, name)
}
# A CPU is fastest on what fits its cache. A GPU wants all that its memory allows.
_PIXELS_AT_ONCE = {"cpu": 1 << 18, "cuda": 1 << 24}
_WITH_LAYERS = ("snow", "spatter", "elastic_transform")


def corrupt(
    images: torch.Tensor | np.ndarray, name: str, severity: int, seed: int = 0, *, keys: Sequence[str] | None = None
) -> torch.Tensor:
    """Corrupt uint8 (N, 3, H, W) images, on their own device. Grey (N, 1, H, W) images come back in colour.

    An image's randomness comes from the seed and its key. Without `keys`, that is its place in the batch.
    """
    name, batch = checked_name(name), images if isinstance(images, torch.Tensor) else torch.tensor(np.array(images))
    check_severity(severity)
    if batch.dtype != torch.uint8 or batch.ndim != 4 or batch.shape[1] not in (1, 3) or 0 in batch.shape[2:]:
        raise UserError(
            f"corrupt takes uint8 images of the shape (N, 3, H, W), and not {batch.dtype} of {tuple(batch.shape)}."
        )
    if keys is not None and len(keys) != len(batch):
        raise UserError(f"corrupt was given {len(batch)} images and {len(keys)} keys.")
    identities = [f"{seed} {name} {int(severity)} {key}" for key in (range(len(batch)) if keys is None else keys)]
    batch = batch.expand(-1, 3, -1, -1)
    result = batch.new_empty(batch.shape)
    pixels = math.prod(layer_shape(batch) if name in _WITH_LAYERS else batch.shape[2:])
    count = max(_PIXELS_AT_ONCE.get(batch.device.type, 1 << 22) // pixels, 1)
    with torch.autocast(batch.device.type, enabled=False), naming_missing_extras():
        for start in range(0, len(batch), count):
            part = slice(start, start + count)
            levels = batch[part].contiguous().float()
            changed = _FUNCTIONS[name](levels, int(severity) - 1, Draws(identities[part], batch.device))
            result[part] = changed.clamp_(0, 255)  # This cuts off the fraction, as the reference does.
    return result
