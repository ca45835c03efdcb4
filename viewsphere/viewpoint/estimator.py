"""What the two kinds of estimator share, and the one that works on crops."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from viewsphere.training.devices import sent
from viewsphere.training.loading import as_batch
from viewsphere.training.models import Normalise
from viewsphere.training.networks import from_timm
from viewsphere.viewpoint.head import GRID, Head
from viewsphere.viewpoint.objective import Seen
from viewsphere.viewpoint.pictures import Picture
from viewsphere.viewpoint.settings import ViewpointSettings

_CROPS_AT_ONCE = 32
# Batch norm over fewer pictures would take out what tells them apart, so it then keeps its statistics.
_LEAST_FOR_STATISTICS = 4


class Regions(NamedTuple):
    """The pictures' own boxes in order, and then any further regions on the same objects."""

    features: torch.Tensor
    #: For each region, the number of its object among all the pictures'.
    objects: torch.Tensor
    detection_loss: torch.Tensor | float = 0
    #: The pictures that had no box, and in which none was found.
    missed: Sequence[int] = ()


class Estimator(nn.Module):
    head: Head
    normalise: Normalise

    def __init__(self, settings: ViewpointSettings, classes: Sequence[str]) -> None:
        super().__init__()
        self.classes, self.side = list(classes), settings.side
        self._is_batch_small = settings.references < _LEAST_FOR_STATISTICS

    def tensor(self, values: Any, kind: torch.dtype = torch.float32) -> torch.Tensor:
        return sent(torch.as_tensor(values, dtype=kind), self.normalise.mean.device)

    def regions(self, pictures: Sequence[Picture], labelled: int) -> Regions:
        """Takes pictures at the network's size. The first `labelled` are to be learnt from in full."""
        raise NotImplementedError

    def sized(self, pictures: Sequence[Picture]) -> list[list[Picture]]:
        """Whole pictures as batches at the network's size, with their objects in the same order."""
        raise NotImplementedError

    def forward(self, roles: dict[str, list[Picture]], head_alone: bool) -> tuple[dict[str, Seen], Any, torch.Tensor]:
        """For training: the roles that `objective` takes, the detector's own loss, and the triplets' scale."""
        order = sorted(roles, key=lambda role: role not in ("labelled", "flipped"))
        pictures = [picture for role in order for picture in roles[role]]
        self.train(not head_alone).head.train()
        for layer in self.modules() if self._is_batch_small else ():
            if isinstance(layer, nn.modules.batchnorm._BatchNorm):
                layer.eval()
        with torch.set_grad_enabled(not head_alone):
            regions = self.regions(pictures, len(roles["labelled"]) + len(roles.get("flipped", ())))
        classes = self.tensor(np.concatenate([picture.classes for picture in pictures]), torch.long)
        angles = self.tensor(np.concatenate([picture.angles for picture in pictures]))
        embeddings, scores = self.head(regions.features, classes[regions.objects])
        everything = Seen(embeddings, scores, angles[regions.objects])

        starts = np.cumsum([0, *(len(picture.classes) for picture in pictures)])
        rows: dict[str, Any] = {}
        whole = np.setdiff1d(np.arange(count := len(roles["labelled"])), np.array(regions.missed, int) % count)
        for number, role in enumerate(order):
            own = starts[number * count :][: count + 1]
            if role in ("labelled", "flipped"):
                rows[role] = (regions.objects >= own[0]) & (regions.objects < own[-1])
                rows["left" if role == "labelled" else "right"] = slice(own[0], own[-1])
            rows.setdefault("anchor" if role == "labelled" and "anchor" not in roles else role, own[whole])
        seen = {role: Seen(*(part[chosen] for part in everything)) for role, chosen in rows.items()}
        return seen, regions.detection_loss, self.head.log_scale.exp()

    @torch.no_grad()
    def estimate(self, pictures: Sequence[Picture]) -> tuple[np.ndarray, np.ndarray]:
        """For all the pictures' boxes: (N, 3, 360) chances of each degree, and (N, 1024) embeddings."""
        self.eval()
        answers = []
        for batch in self.sized(pictures):
            classes = self.tensor(np.concatenate([picture.classes for picture in batch]), torch.long)
            answers.append(self.head(self.regions(batch, 0).features, classes))
        embeddings, scores = map(torch.cat, zip(*answers, strict=True))
        return scores.softmax(dim=2).cpu().numpy(), embeddings.cpu().numpy()


class CropEstimator(Estimator):
    def __init__(self, settings: ViewpointSettings, classes: Sequence[str], first_weights: bool) -> None:
        super().__init__(settings, classes)
        load = settings.pretrained and first_weights
        self.backbone = from_timm(
            settings.backbone, load, self.side, features_only=True, out_indices=[-1 - settings.skip_last]
        ).eval()
        self.normalise = Normalise(self.backbone.pretrained_cfg["mean"], self.backbone.pretrained_cfg["std"])
        self._is_channels_last = str(getattr(self.backbone, "output_fmt", "")).endswith("NHWC")
        with torch.no_grad():
            _, channels, grid, _ = self._features(torch.zeros(1, 3, self.side, self.side)).shape
        self.head = Head(channels, grid, len(classes))
        self.to(memory_format=torch.channels_last)

    def _features(self, images: torch.Tensor) -> torch.Tensor:
        (features,) = self.backbone(self.normalise(images))
        features = features.permute(0, 3, 1, 2) if self._is_channels_last else features
        return nn.functional.adaptive_avg_pool2d(features, GRID) if features.shape[2] > GRID else features

    def regions(self, pictures: Sequence[Picture], labelled: int) -> Regions:
        images = self.tensor(as_batch(np.asarray(picture.image) for picture in pictures), torch.uint8)
        return Regions(self._features(images), torch.arange(len(pictures), device=images.device))

    def sized(self, pictures: Sequence[Picture]) -> list[list[Picture]]:
        crops = [picture.crop(number, self.side) for picture in pictures for number in range(len(picture.boxes))]
        return [crops[start : start + _CROPS_AT_ONCE] for start in range(0, len(crops), _CROPS_AT_ONCE)]
