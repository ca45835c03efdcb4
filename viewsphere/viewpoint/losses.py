"""The losses of Divon and Tal's paper. Each gives one value for each row."""

import torch
from torch.nn import functional

from viewsphere.viewpoint.angles import apart

SIGMA = 3
#: Views at most this far apart are a similar pair for the contrastive loss.
SIMILAR = 10
MARGIN = 1
#: The weight of the flip loss in equation 7.
FLIP_WEIGHT = 5


def cross_entropy(scores: torch.Tensor, degrees: torch.Tensor) -> torch.Tensor:
    """Takes (N, 360) scores for bins that are centred on whole degrees."""
    return functional.cross_entropy(scores, degrees.round().long() % 360, reduction="none")


def geometric(scores: torch.Tensor, degrees: torch.Tensor) -> torch.Tensor:
    """Equation 2, with distances taken round the circle and weights that sum to 1."""
    weights = (-apart(torch.arange(360, device=scores.device), degrees[:, None]) / SIGMA).softmax(dim=1)
    return functional.cross_entropy(scores, weights, reduction="none")


def contrastive(one: torch.Tensor, other: torch.Tensor, is_similar: torch.Tensor) -> torch.Tensor:
    """Equation 3, on embeddings scaled to length 1."""
    distance = torch.linalg.vector_norm(functional.normalize(one) - functional.normalize(other), dim=1)
    return torch.where(is_similar, distance, (MARGIN - distance).clamp(min=0)).square() / 2


def flip_distance(embeddings: torch.Tensor, of_flipped: torch.Tensor) -> torch.Tensor:
    """The last term of equation 4, on embeddings scaled to length 1. To flip one is to reverse its order."""
    return (functional.normalize(embeddings) - functional.normalize(of_flipped).flip(1)).square().sum(dim=1)


def triplet(anchor: torch.Tensor, positive: torch.Tensor, negative: torch.Tensor, scale: torch.Tensor) -> torch.Tensor:
    """Equation 5 on the cosines of equation 6, for which the positive's share is to reach 1."""
    cosines = torch.stack([functional.cosine_similarity(anchor, other) for other in (positive, negative)], dim=1)
    near, far = (scale * cosines).softmax(dim=1).unbind(dim=1)
    return (1 - near).square() + far.square()
