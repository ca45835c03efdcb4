"""Starting from torchvision's Faster R-CNN, which was trained on COCO and never saw VOC's pictures."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn
from torchvision.models.detection import FasterRCNN_ResNet50_FPN_Weights, fasterrcnn_resnet50_fpn

from viewsphere.training.networks import torchvision_weights

WEIGHTS = FasterRCNN_ResNet50_FPN_Weights.COCO_V1
_COCO_NAMES = {
    "aeroplane": "airplane",
    "car_(automobile)": "car",
    "diningtable": "dining table",
    "motorbike": "motorcycle",
    "sofa": "couch",
    "tvmonitor": "tv",
}


def coco_numbers(classes: Sequence[str]) -> list[int | None]:
    known = WEIGHTS.meta["categories"]
    names = (_COCO_NAMES.get(name, name.replace("_", " ")) for name in classes)
    return [known.index(name) if name in known else None for name in names]


def coco_weights() -> dict[str, Any]:
    return torchvision_weights(WEIGHTS, "coco")


@torch.no_grad()
def load_coco(rcnn: Any, classes: Sequence[str]) -> None:
    """Its finest level, which has anchors of 32 pixels, is left out."""
    source = fasterrcnn_resnet50_fpn(weights=None, weights_backbone=None)
    source.load_state_dict(coco_weights())  # This also renames the layers of the release that wrote the file.
    for name in ("inner_blocks", "layer_blocks"):
        setattr(source.backbone.fpn, name, nn.ModuleList(getattr(source.backbone.fpn, name)[1:]))
    for name in ("backbone", "rpn", "roi_heads.box_head"):
        rcnn.get_submodule(name).load_state_dict(source.get_submodule(name).state_dict())
    for own, stored in zip(
        rcnn.roi_heads.box_predictor.parameters(), source.roi_heads.box_predictor.parameters(), strict=True
    ):
        rows = len(own) // (len(classes) + 1)
        for number, theirs in enumerate([0, *coco_numbers(classes)]):
            if theirs is not None:
                own[rows * number : rows * (number + 1)] = stored[rows * theirs : rows * (theirs + 1)]
