"""What `train` can be asked for, and the record that it leaves."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from viewsphere.support.files import read_record
from viewsphere.support.settings import Settings

FORMAT_VERSION = 1
RECORD = "run.json"
Compile = Literal["auto", "on", "off"]
NetworkName = Annotated[str, AfterValidator(str.lower)]


def read_run_record(folder: Path) -> dict[str, Any]:
    return read_record(folder / RECORD, "train", FORMAT_VERSION)


class TrainSettings(Settings):
    model: NetworkName = "resnet18"
    """A torchvision or timm classifier. Where both have the name, timm:NAME takes timm's."""
    pretrained: bool = False
    """Start from timm's pretrained weights."""
    epochs: PositiveInt = 30
    """Passes over the data set. Raising it continues a finished run."""
    batch_size: Annotated[int, Field(ge=4)] = 64
    """Images a step."""
    optimiser: Literal["adamw", "sgd"] = "adamw"
    """sgd has momentum 0.9."""
    schedule: Literal["plateau", "steps"] = "plateau"
    """plateau warms up, holds the rate and then lowers it to zero. steps divides it by ten every ten epochs."""
    learning_rate: PositiveFloat = 1e-3
    """The optimiser's highest rate."""
    weight_decay: NonNegativeFloat | None = None
    """The default is 0.05 for adamw and 0.001 for sgd."""
    shift: Annotated[float, Field(ge=0, le=0.5)] = 0.06
    """Images move by up to this share of their width."""
    flips: bool = False
    """Mirror half of the images. This shows a symmetric object from azimuths outside the training range."""
    crop: Annotated[float, Field(ge=0.5, le=1)] = 1
    """The model sees only this central share of every image, in training and in scoring."""
    seed: int = 0
    """Chooses the first weights, the order of the samples and the augmentation."""
    compile: Compile = "auto"
    """Compile the network, with CUDA graphs on a GPU. auto does so for long runs on a GPU."""

    @property
    def decay(self) -> float:
        return {"adamw": 0.05, "sgd": 0.001}[self.optimiser] if self.weight_decay is None else self.weight_decay
