"""What `fetch` can be asked for."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import PositiveFloat, PositiveInt, model_validator

from viewsphere.support.settings import CommaList, Names, Settings


class ObjaverseSettings(Settings):
    categories: Names = ()
    """LVIS categories, as a,b."""
    preset: Literal["diversity"] | None = None
    """The 32 categories of the viewpoint-diversity study."""
    uids: Path | None = None
    """A file with one uid a line, or a CSV file with the columns uid and category."""
    per_category: PositiveInt | None = None
    """At most this many objects a category. A larger count keeps the same ones and adds more."""
    licences: Annotated[tuple[Literal["cc0", "by", "by-sa", "by-nc", "by-nc-sa"], ...], CommaList] = ()
    """Only objects under these licences, as a,b."""
    max_megabytes: PositiveFloat | None = None
    """Only files up to this size."""
    max_triangles: PositiveInt | None = None
    """Only meshes with up to this many triangles."""
    seed: int = 0
    """Chooses among a category's objects."""
    cache: Path | None = None
    """Where downloads are kept. The default is under VIEWSPHERE_CACHE."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.categories or self.preset) == bool(self.uids):
            raise ValueError("give categories or a preset, or else a file of uids")
        return self


class ShapeNetSettings(Settings):
    categories: Names = ()
    """Names or synset numbers, as a,b. The default is all 55."""
