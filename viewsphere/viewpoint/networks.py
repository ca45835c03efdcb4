"""Making an estimator, and opening a trained one."""

from collections.abc import Sequence

import torch

from viewsphere.support.errors import UserError
from viewsphere.support.files import StrPath
from viewsphere.training.networks import check_name
from viewsphere.training.runs import Run
from viewsphere.viewpoint.detector import Detector
from viewsphere.viewpoint.estimator import CropEstimator, Estimator
from viewsphere.viewpoint.settings import ViewpointSettings

#: The settings that decide a network's layers.
SHAPE = ("architecture", "backbone", "skip_last", "pretrained", "coco", "size")


def build(settings: ViewpointSettings, classes: Sequence[str], first_weights: bool) -> Estimator:
    check_name(settings.backbone, settings.pretrained, timm_only=True)
    try:
        return (Detector if settings.is_detector else CropEstimator)(settings, classes, first_weights)
    except (RuntimeError, AssertionError, ValueError, LookupError) as error:
        raise UserError(f"{settings.backbone} cannot be the backbone at {settings.side} px: {error}") from error


def untrained(settings: ViewpointSettings, classes: Sequence[str] = ("any",)) -> Estimator:
    with torch.random.fork_rng(devices=[]):
        return build(settings, classes, first_weights=False)


def load_estimator(run: StrPath | Run, device: torch.device | str = "cpu") -> Estimator:
    run = run if isinstance(run, Run) else Run(run)
    if not run.is_estimator:
        raise UserError(f"{run.folder} holds a classifier. Train an estimator with `viewsphere viewpoint train`.")
    model = untrained(ViewpointSettings(**run.record["settings"]), run.classes)
    model.load_state_dict(run.weights())
    return model.to(device).eval()
