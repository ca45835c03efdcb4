"""`fetch weights`: pretrained weights into the cache, for a node with no network."""

from pathlib import Path

from viewsphere.benchmarks.models import open_model
from viewsphere.support.errors import UserError
from viewsphere.support.files import cache_root
from viewsphere.training.networks import has_weights, pretrained_weights, torchvision_file
from viewsphere.viewpoint.coco import WEIGHTS, coco_weights


def fetch_weights(name: str) -> Path:
    """Takes a timm model's name, torchvision:NAME, or coco for the detector's. Returns the folder of all weights."""
    if (name := name.strip().lower()) == "coco":
        coco_weights()
    elif name.startswith("torchvision:"):
        open_model(name)
    else:
        pretrained_weights(name)
    return cache_root() / "weights"


def require_weights(name: str) -> None:
    """For a job that is to train from them."""
    if not (torchvision_file(WEIGHTS).is_file() if name == "coco" else has_weights(name)):
        raise UserError(f"The weights of {name} are not downloaded. Run `viewsphere fetch weights {name}` first.")
