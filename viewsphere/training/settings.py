"""What `train` can be asked for."""

from typing import Annotated

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from viewsphere.support.settings import Settings

RECORD = "run.json"


class TrainSettings(Settings):
    model: Annotated[str, AfterValidator(str.lower)] = "resnet18"
    """A torchvision classifier, which starts from random weights."""
    pretrained: bool = False
    """Take the model from timm instead, and start from its pretrained weights."""
    epochs: PositiveInt = 30
    """Passes over the data set. Raising it continues a finished run."""
    batch_size: Annotated[int, Field(ge=4)] = 64
    """Images a step."""
    learning_rate: PositiveFloat = 1e-3
    """AdamW's rate, between the warm-up and the final decay."""
    weight_decay: NonNegativeFloat = 0.05
    """AdamW's weight decay."""
    shift: Annotated[float, Field(ge=0, le=0.5)] = 0.06
    """The only augmentation: images move by up to this share of their width."""
    seed: int = 0
    """Chooses the first weights, the order of the samples and the shifts."""
