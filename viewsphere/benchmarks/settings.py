"""What `evaluate` and `corrupt` can be asked for."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt

from viewsphere.benchmarks.corruptions.names import NAMES, SEVERITIES, checked_name
from viewsphere.support.settings import CommaList, Names, Settings

CORRUPTED = "corrupted.json"


class EvaluateSettings(Settings):
    corruptions: bool = False
    """Also score under the 19 corruptions, at five severities each."""
    subset: PositiveInt = 640
    """How many images of each data set are corrupted, balanced by class and scene. Each class gets at least one."""
    seed: int = 0
    """Chooses the subset and the corruptions' randomness."""
    aliases: Path | None = None
    """A CSV file with the columns dataset and model. Each row counts one of the model's classes as the data set's."""
    photo_size: Annotated[int, Field(ge=32)] = 512
    """A plain folder's pictures are first shrunk to at most this shorter side, or corruptions would hardly show."""
    baseline: str | None = None
    """The model that corruption errors are divided by. It is scored too. In a study, it is a level."""


class ExportSettings(Settings):
    """For an exported model, which does not say these things itself."""

    classes: Path | None = None
    """A text file that names the model's outputs, one on each line. The default is ImageNet's 1,000."""
    input_size: PositiveInt = 224
    """The side of the square that the model takes."""
    crop: Annotated[float, Field(gt=0, le=1)] = 0.875
    """That square's share of an image's shorter side."""
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    """Subtracted from red, green and blue, which run from 0 to 1."""
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (0.229, 0.224, 0.225)
    """What they are then divided by."""


class CorruptSettings(Settings):
    names: Annotated[Names, AfterValidator(lambda names: tuple(map(checked_name, names))), Field(min_length=1)] = NAMES
    """Only these corruptions, as a,b."""
    severities: Annotated[tuple[Annotated[int, Field(ge=1, le=5)], ...], CommaList, Field(min_length=1)] = SEVERITIES
    """Only these severities, as 1,3,5."""
    seed: int = 0
    """With an image's name, this chooses its randomness."""
    format: Literal["png", "jpg"] = "png"
    """png keeps every pixel. jpg has quality 85, as in ImageNet-C, which changes the scores."""
