"""Changes of brightness, contrast and saturation."""

import torch

from viewsphere.benchmarks.corruptions.draws import Draws


def brightness(images: torch.Tensor, level: int, draws: Draws) -> torch.Tensor:
    """Adds to the value, as in HSV. Black has no hue, and turns grey."""
    value = images.amax(1, keepdim=True)
    raised = (value + 25.5 * (level + 1)).clamp_(max=255)
    return raised - (value - images).mul_(raised / value.clamp(min=1))


def contrast(images: torch.Tensor, level: int, draws: Draws) -> torch.Tensor:
    kept = (0.4, 0.3, 0.2, 0.1, 0.05)[level]
    means = (
        images.sum(3, keepdim=True).double().mean(2, keepdim=True) / images.shape[3]
    )  # Sums of whole numbers are exact.
    return images.mul_(kept).add_(((1 - kept) * means).float())


def saturate(images: torch.Tensor, level: int, draws: Draws) -> torch.Tensor:
    factor, added = ((0.3, 0), (0.1, 0), (2, 0), (5, 0.1), (20, 0.2))[level]
    value = images.amax(1, keepdim=True)
    spread = value - images.amin(1, keepdim=True)
    wanted = torch.minimum(spread * factor + value * added, value)
    below = value - images
    below[:, 1:] += (1 - spread).clamp_(min=0)  # In HSV, grey has the hue of red.
    return value - below.mul_(wanted).div_(spread.clamp_(min=1))
