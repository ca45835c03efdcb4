"""What the `viewpoint` commands can be asked for."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from viewsphere.support.settings import CommaList, Names, Settings
from viewsphere.training.settings import NetworkName

Loss = Literal["cross-entropy", "geometric", "contrastive", "flip", "triplet", "viewpoint"]
Randomisation = Literal["light", "colour", "blur", "truncation", "occlusion", "none"]
STAGES = ("detector", "synthetic", "real", "refine", "video")
PREDICTIONS = "predictions.json"


class ViewpointSettings(Settings):
    architecture: Literal["crop", "detector"] = "crop"
    """crop estimates the viewpoint in a given box. detector is Faster R-CNN, which finds the objects as well."""
    backbone: NetworkName = "resnet18"
    """A timm model. The detector takes a ResNet."""
    skip_last: NonNegativeInt = 0
    """For crops, leave out this many of the backbone's last blocks or stages. Earlier ones tell more of the pose."""
    pretrained: bool = False
    """Start the backbone from timm's pretrained weights."""
    coco: bool = False
    """Start from torchvision's Faster R-CNN, which was trained on COCO. Its backbone is resnet50."""
    start_from: Path | None = None
    """Start from the weights of this estimator."""
    size: Annotated[int, Field(ge=32, le=2048)] | None = None
    """The side of a crop, by default 224, or the shorter side of the detector's pictures, by default 600."""
    real: Path | None = None
    """Labelled photos to train on: PASCAL3D+'s folder, or a CSV file with its photos beside or below it."""
    videos: Path | None = None
    """A folder for each class, with unlabelled video files or folders of frames."""
    aliases: Path | None = None
    """A CSV file with the columns dataset and model, which pairs the photos' and videos' classes with the renders'."""
    loss: Loss = "geometric"
    """viewpoint is the paper's equation 7: the triplet loss and five times the flip loss."""
    randomise: Annotated[tuple[Randomisation, ...], CommaList] = ("light", "colour", "blur", "truncation", "occlusion")
    """How renders are varied as they are loaded."""
    detector_steps: NonNegativeInt = 10_000
    """Steps that train the whole detector: on the photos if there are any, and otherwise on the renders."""
    synthetic_steps: NonNegativeInt = 5_000
    """Steps on the renders."""
    synthetic_trains: Literal["head", "all"] = "head"
    """What those steps train. A network that has not been trained yet is never frozen."""
    real_steps: NonNegativeInt = 5_000
    """Steps that train everything on the photos."""
    refine_steps: NonNegativeInt = 2_000
    """Steps that train the head alone on the photos, at a tenth of the rate."""
    video_steps: NonNegativeInt = 2_000
    """Steps that train the head alone on triplets of video frames, at a tenth of the rate."""
    batch_size: PositiveInt | None = None
    """Reference pictures a step: by default 32 crops, or 4 for the detector. Flips and triplets come on top."""
    learning_rate: PositiveFloat = 3e-4
    """Adam's highest rate."""
    schedule: Literal["plateau", "constant"] = "plateau"
    """With plateau, each stage warms up, holds the rate and then lowers it to zero."""
    easy_triplets: NonNegativeInt | None = None
    """A stage's first triplets, by default half, have a negative about 100 degrees away. Then it is about 15 away."""
    video_gap: Annotated[int, Field(ge=2)] = 15
    """A video's negative frame comes between one and two times this many frames after the reference."""
    seed: int = 0
    """Chooses the first weights, the samples and their variation."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.coco and (self.architecture, self.backbone) != ("detector", "resnet50"):
            raise ValueError("the COCO weights are for the architecture detector with the backbone resnet50")
        if self.is_detector and not any(part in self.backbone for part in ("resnet", "resnext")):
            raise ValueError(f"the detector's backbone must be a ResNet, such as resnet50, and not {self.backbone}")
        if not set(self.stages) - {"video"} and not (self.stages and self.start_from):
            raise ValueError("no stage has both steps and labelled data")
        return self

    @property
    def is_detector(self) -> bool:
        return self.architecture == "detector"

    @property
    def side(self) -> int:
        return self.size or (600 if self.is_detector else 224)

    @property
    def references(self) -> int:
        return self.batch_size or (4 if self.is_detector else 32)

    @property
    def weights(self) -> str | None:
        """What `fetch weights` has to download."""
        return None if self.start_from else "coco" if self.coco else self.backbone if self.pretrained else None

    @property
    def stages(self) -> dict[str, int]:
        """The steps of each stage that has any, and has data."""
        has_data = (self.is_detector, True, self.real, self.real, self.videos)
        steps = {name: getattr(self, f"{name}_steps") for name, has in zip(STAGES, has_data, strict=True) if has}
        return {name: count for name, count in steps.items() if count}


class PredictSettings(Settings):
    boxes: Path | None = None
    """A CSV file with the columns image, class, x1, y1, x2 and y2. Without it a detector finds the objects."""
    category: str | None = None
    """Take each whole picture for one object of this class."""
    aliases: Path | None = None
    """A CSV file with the columns dataset and model, which pairs the classes in --boxes with the estimator's."""
    threshold: Annotated[float, Field(ge=0, le=1)] = 0.5
    """Detections of at least this score are drawn. The table has weaker ones too, as scoring needs them."""
    every: PositiveInt = 1
    """Take only every so many frames of a video."""
    table_only: bool = False
    """Draw no pictures."""


class ScoreSettings(Settings):
    leave_out: Names = ("bottle",)
    """Classes that mAP and mAVP leave out. PASCAL3D+ leaves out bottles, which have no azimuth."""
    aliases: Path | None = None
    """A CSV file with the columns dataset and model, which pairs the truth's class names with the detections'."""
