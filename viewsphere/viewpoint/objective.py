"""Each selectable loss, put together from a batch's roles."""

from typing import NamedTuple

import torch

from viewsphere.viewpoint import losses
from viewsphere.viewpoint.angles import apart
from viewsphere.viewpoint.settings import Loss

_OTHER_ANGLES_WEIGHT = 0.5


class Seen(NamedTuple):
    """What the head made of some boxes."""

    #: (N, 1024), (N, 3, 360), and the true (N, 3) angles with NaN where one is unknown.
    embeddings: torch.Tensor
    scores: torch.Tensor
    angles: torch.Tensor


def needs_flips(loss: Loss) -> bool:
    return loss in ("flip", "viewpoint")


def needs_triplets(loss: Loss) -> bool:
    return loss in ("contrastive", "triplet", "viewpoint")


def objective(loss: Loss, roles: dict[str, Seen], scale: torch.Tensor) -> torch.Tensor:
    """The roles "labelled" and "flipped" have every region of the reference pictures and of their mirror images.

    "left" and "right" pair those pictures' true boxes. "anchor", "positive" and "negative" are the triplets.
    """
    total = _supervised(loss, roles["labelled"])
    if needs_flips(loss):
        distance = losses.flip_distance(roles["left"].embeddings, roles["right"].embeddings).mean()
        total = total + _supervised(loss, roles["flipped"]) + distance
    if loss == "contrastive":
        anchor = roles["anchor"]
        for other in (roles["positive"], roles["negative"]):
            is_similar = apart(anchor.angles[:, 0], other.angles[:, 0]) <= losses.SIMILAR
            total = total + losses.contrastive(anchor.embeddings, other.embeddings, is_similar).mean() / 2
    elif needs_triplets(loss):
        anchor_, positive, negative = (roles[name].embeddings for name in ("anchor", "positive", "negative"))
        weight = losses.FLIP_WEIGHT if loss == "viewpoint" else 1
        total = weight * total + losses.triplet(anchor_, positive, negative, scale).sum() / max(len(anchor_), 1)
    return total


def _supervised(loss: Loss, seen: Seen) -> torch.Tensor:
    function = losses.cross_entropy if loss == "cross-entropy" else losses.geometric
    is_known = ~seen.angles.isnan()
    each = function(seen.scores.flatten(0, 1), seen.angles.nan_to_num().flatten()).view(-1, 3) * is_known
    means = each.sum(dim=0) / is_known.sum(dim=0).clamp(min=1)
    return means[0] + _OTHER_ANGLES_WEIGHT * means[1:].sum()
