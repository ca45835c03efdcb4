"""torchvision's Faster R-CNN with the viewpoint head."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import nn
from torchvision import ops
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.roi_heads import fastrcnn_loss
from torchvision.ops.poolers import LevelMapper

from viewsphere.training.models import Normalise
from viewsphere.training.networks import IMAGENET, from_timm
from viewsphere.viewpoint.coco import load_coco
from viewsphere.viewpoint.estimator import Estimator, Regions
from viewsphere.viewpoint.head import GRID, Head
from viewsphere.viewpoint.pictures import Picture
from viewsphere.viewpoint.settings import ViewpointSettings

ANCHORS = (64, 128, 256, 512)
_LAYERS = ("layer2", "layer3", "layer4")
_MODES = ("train", "test")
_REGIONS_A_PICTURE, _OBJECT_SHARE = 32, 0.5
_SAME_OBJECT, _LEAST_SCORE, _MOST_DETECTIONS = 0.5, 0.02, 100
# A video's frame need not show its object.
_LEAST_IN_A_FRAME = 0.3


class Detections(NamedTuple):
    """One picture's, the best first."""

    boxes: np.ndarray
    classes: np.ndarray
    scores: np.ndarray
    #: (N, 3, 360) chances of each degree of the azimuth, the elevation and the tilt.
    distributions: np.ndarray


def vote(
    boxes: torch.Tensor, classes: torch.Tensor, scores: torch.Tensor, distributions: torch.Tensor, kept: torch.Tensor
) -> torch.Tensor:
    """Equation 1: for each kept box, the distributions of its class's overlapping boxes, weighted by their scores."""
    weights = scores * (ops.box_iou(boxes[kept], boxes) > _SAME_OBJECT) * (classes[kept, None] == classes)
    return torch.einsum("kn,nad->kad", weights / weights.sum(dim=1, keepdim=True), distributions)


def _in_float32(module: nn.Module, inputs: Any, outputs: Any) -> Any:
    """Boxes decoded in bfloat16 would be several pixels off."""
    return tuple([level.float() for level in levels] for levels in outputs)


class Detector(Estimator):
    def __init__(self, settings: ViewpointSettings, classes: Sequence[str], first_weights: bool) -> None:
        super().__init__(settings, classes)
        options: dict[str, Any] = (
            {"norm_layer": lambda width, **_: ops.FrozenBatchNorm2d(width, eps=0)} if settings.coco else {}
        )
        resnet = from_timm(settings.backbone, settings.pretrained and first_weights and not settings.coco, **options)
        widths = [stage["num_chs"] for stage in resnet.feature_info[2:]]
        channels = min(widths[0], 256)
        backbone = BackboneWithFPN(resnet, {name: str(n) for n, name in enumerate(_LAYERS)}, widths, channels)
        # The first layers of a pretrained network suit any picture, and take a third of the time to train.
        self._fixed = [name for name in backbone.body if name not in _LAYERS and (settings.pretrained or settings.coco)]
        for name in self._fixed:
            backbone.body[name].requires_grad_(False)
        proposals = min(max(self.side**2 // 1200, 50), 300)
        self.rcnn = FasterRCNN(
            backbone,
            len(classes) + 1,
            rpn_anchor_generator=AnchorGenerator([(size,) for size in ANCHORS], [(0.5, 1.0, 2.0)] * len(ANCHORS)),
            box_roi_pool=ops.MultiScaleRoIAlign([str(n) for n in range(len(_LAYERS))], GRID, 2 if settings.coco else 1),
            box_batch_size_per_image=_REGIONS_A_PICTURE,
            box_positive_fraction=_OBJECT_SHARE,
            **{
                f"rpn_{when}_nms_top_n_{mode}": n * proposals
                for when, n in (("pre", 4), ("post", 1))
                for mode in _MODES
            },
        )
        # torchvision would guess these from the first picture, and wrongly if that is very wide.
        pool = self.rcnn.roi_heads.box_roi_pool
        pool.scales, pool.map_levels = [1 / 8, 1 / 16, 1 / 32], LevelMapper(3, 5)
        self.rcnn.rpn.head.register_forward_hook(_in_float32)
        if settings.coco and first_weights:
            load_coco(self.rcnn, classes)
        self.normalise = Normalise(IMAGENET["mean"], IMAGENET["std"])
        self.head = Head(channels, GRID, len(classes))
        self.to(memory_format=torch.channels_last)

    def train(self, mode: bool = True) -> "Detector":
        super().train(mode)
        for name in self._fixed:
            self.rcnn.backbone.body[name].eval()
        return self

    def sized(self, pictures: Sequence[Picture]) -> list[list[Picture]]:
        """Only pictures of one size share a batch, since padding would change the answers."""
        fitted = (picture.fitted(self.side) for picture in pictures)
        return [list(same) for _, same in itertools.groupby(fitted, lambda picture: picture.image.size)]

    def _look(self, pictures: Sequence[Picture]) -> tuple[ImageList, dict[str, torch.Tensor]]:
        sizes = [(picture.image.height, picture.image.width) for picture in pictures]
        pixels = np.full((len(pictures), *(-(-np.max(sizes, axis=0) // 32) * 32), 3), 128, np.uint8)
        for canvas, picture, (height, width) in zip(pixels, pictures, sizes, strict=True):
            canvas[:height, :width] = picture.image
        images = self.normalise(self.tensor(pixels, torch.uint8).permute(0, 3, 1, 2))
        return ImageList(images, sizes), {name: level.float() for name, level in self.rcnn.backbone(images).items()}

    def _pooled(self, images: ImageList, features: dict[str, torch.Tensor], boxes: list[torch.Tensor]) -> torch.Tensor:
        return self.rcnn.roi_heads.box_roi_pool(features, boxes, images.image_sizes)

    def _judged(self, pooled: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        scores, moves = self.rcnn.roi_heads.box_predictor(self.rcnn.roi_heads.box_head(pooled))
        return scores.float(), moves.float()

    def _candidates(self, images: ImageList, features: dict[str, torch.Tensor]) -> list[tuple[torch.Tensor, ...]]:
        """For each picture, (proposal, class, 4) boxes and their (proposal, class) scores."""
        proposals, _ = self.rcnn.rpn(images, features)
        scores, moves = self._judged(self._pooled(images, features, proposals))
        boxes, counts = self.rcnn.roi_heads.box_coder.decode(moves, proposals)[:, 1:], list(map(len, proposals))
        clipped = map(ops.clip_boxes_to_image, boxes.split(counts), images.image_sizes)
        return list(zip(clipped, scores.softmax(dim=1)[:, 1:].split(counts), strict=True))

    def regions(self, pictures: Sequence[Picture], labelled: int) -> Regions:
        images, features = self._look(pictures)
        boxes = [self.tensor(picture.boxes) for picture in pictures]
        missed = []
        if unknown := [n for n, picture in enumerate(pictures) if np.isnan(picture.boxes).any()]:
            candidates = self._candidates(images, features)
            for n in unknown:
                found, scores = (part[:, pictures[n].classes[0]] for part in candidates[n])
                boxes[n] = found[scores.argmax()][None]
                missed += [n] if scores.max() < _LEAST_IN_A_FRAME else []
        own = self._pooled(images, features, boxes)
        objects = torch.arange(len(own), device=own.device)
        if not labelled:
            return Regions(own, objects)

        images = ImageList(images.tensors[:labelled], images.image_sizes[:labelled])
        features = {name: level[:labelled] for name, level in features.items()}
        targets = [
            {"boxes": boxes[n], "labels": self.tensor(pictures[n].classes + 1, torch.long)} for n in range(labelled)
        ]
        proposals, proposal_losses = self.rcnn.rpn(images, features, targets)
        sampled, matches, labels, moves = self.rcnn.roi_heads.select_training_samples(proposals, targets)
        pooled, is_object = self._pooled(images, features, sampled), torch.cat(labels) > 0
        starts = itertools.accumulate(map(len, boxes), initial=0)
        owners = torch.cat([start + match for start, match in zip(starts, matches, strict=False)])
        losses = (
            (*proposal_losses.values(), *fastrcnn_loss(*self._judged(pooled), labels, moves)) if self.training else ()
        )
        return Regions(
            torch.cat([own, pooled[is_object]]), torch.cat([objects, owners[is_object]]), sum(losses), missed
        )

    @torch.no_grad()
    def detect(self, images: Sequence[Image.Image], voting: bool = True) -> list[Detections]:
        self.eval()
        found = [d for batch in self.sized([Picture.unposed(i) for i in images]) for d in self._detect(batch, voting)]
        return [d._replace(boxes=d.boxes * np.tile(image.size, 2)) for d, image in zip(found, images, strict=True)]

    def _detect(self, pictures: list[Picture], voting: bool) -> list[Detections]:
        """With boxes as shares of the picture."""
        images, features = self._look(pictures)
        likely = []
        for boxes, scores in self._candidates(images, features):
            is_solid = (boxes[..., 2:] - boxes[..., :2]).amin(dim=2) >= 1
            rows, classes = torch.where((scores >= _LEAST_SCORE) & is_solid)
            likely.append((boxes[rows, classes], classes, scores[rows, classes]))
        pooled = self._pooled(images, features, [boxes for boxes, _, _ in likely])
        chances = self.head(pooled, torch.cat([classes for _, classes, _ in likely]))[1].softmax(dim=2)
        found = []
        for (boxes, classes, scores), own in zip(likely, chances.split([len(b) for b, _, _ in likely]), strict=True):
            kept = ops.batched_nms(boxes, scores, classes, _SAME_OBJECT)[:_MOST_DETECTIONS]
            voted = vote(boxes, classes, scores, own, kept) if voting else own[kept]
            shares = boxes[kept] / boxes.new_tensor(pictures[0].image.size * 2)
            found.append(Detections(*(part.cpu().numpy() for part in (shares, classes[kept], scores[kept], voted))))
        return found
