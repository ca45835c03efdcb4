"""What `render` can be asked for."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, field_validator, model_validator

from viewsphere.support.settings import CommaList, Settings, setting_name
from viewsphere.views.ranges import Views

Quality = Literal["draft", "standard", "reference"]
_Distance = Annotated[float, Field(ge=0.5, le=6)]
_Tilt = Annotated[float, Field(ge=-180, le=180)]


class RenderSettings(Settings):
    views: str
    """fixed, extra-restricted, restricted, full, held-out, or a range like azimuth=300:60,polar=45:90.
    "not" before any of them gives all other views."""
    split: Literal["train", "val", "test"] = "train"
    """Each split has its own views."""
    per_scene: PositiveInt = 30
    """Images of each object for each scene."""
    per_object: PositiveInt | None = None
    """Images of each object in all, in place of --per-scene, with the scenes drawn at random."""
    size: Annotated[int, Field(ge=32, le=2048)] = 256
    """Width and height in pixels."""
    scenes: str | None = None
    """A folder of panoramas and photos, or names of built-in scenes as a,b."""
    backgrounds: Literal["balanced", "category", "none"] = "balanced"
    """balanced shows every object in every scene, category picks scenes that suit it, and none writes RGBA."""
    scene_kinds: Path | None = None
    """A CSV file with the columns category and kind, which extends the table behind --backgrounds category."""
    engine: Literal["cycles", "raster"] = "cycles"
    """cycles traces light in Blender. raster draws much the same picture far faster, and needs no Blender."""
    quality: Quality = "standard"
    """draft is for a quick look, and reference is converged."""
    format: Literal["jpg", "png"] = "jpg"
    """The image's format. With no background it is png."""
    passes: Annotated[tuple[Literal["depth", "normals", "background"], ...], CommaList] = ()
    """Further pictures for each sample, as depth,normals,background. The last is the image without its object."""
    seed: int = 0
    """Chooses the views."""
    holdout: Annotated[float, Field(ge=0, lt=1)] = 0
    """The share of objects kept out of train and val. The test split then shows those alone."""
    known_objects: bool = False
    """Render the training objects in this split, although some objects are held out."""
    known_fronts: bool = False
    """Leave out the objects whose front is not known, as their azimuths mean nothing to a viewpoint estimator."""
    view_labels: Path | None = None
    """Draw the views and tilts as they occur in this CSV file of labelled photos, or in PASCAL3D+'s training part."""
    view_aliases: Path | None = None
    """A CSV file with the columns dataset and model, which pairs the classes of --view-labels with the meshes'."""
    sampling: Literal["angle", "area"] = "angle"
    """Views are uniform in their angles, which crowds the poles, or uniform over the sphere."""
    fixed_world: bool = False
    """Keep the panorama still, as in the diversity paper. The background then gives the azimuth away."""
    tilt: tuple[_Tilt, _Tilt] = (0, 0)
    """The least and greatest turn in the image plane, in degrees. With --view-labels the default is -45 45."""
    distance: tuple[_Distance, _Distance] = (1, 1)
    """The camera's least and greatest distance. Objects have radius 0.4."""
    aim: Annotated[float, Field(ge=0, le=0.4)] = 0.1
    """The camera aims at a point up to this far from the object's centre."""
    fov: Annotated[float, Field(ge=5, le=120)] = 60
    """The field of view in degrees."""

    @field_validator("views")
    @classmethod
    def _spell_views(cls, views: str) -> str:
        return str(Views.parse(views))

    @model_validator(mode="before")
    @classmethod
    def _make_room_for_tilts(cls, values: Any) -> Any:
        given = {setting_name(key): value for key, value in values.items()} if isinstance(values, dict) else {}
        return values | {"tilt": (-45, 45)} if given.get("view_labels") and "tilt" not in given else values

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.tilt[0] > self.tilt[1] or self.distance[0] > self.distance[1]:
            raise ValueError("tilt and distance are each given as the least and then the greatest")
        if self.backgrounds == "none" and self.format == "jpg" and "format" in self.model_fields_set:
            raise ValueError("JPEG cannot hold transparency: use the format png for images with no background")
        if self.per_object and self.per_scene != 30:
            raise ValueError("give either per-scene or per-object, not both")
        return self

    @property
    def extension(self) -> str:
        return "png" if self.backgrounds == "none" else self.format

    def record(self) -> dict[str, Any]:
        """The settings that decide the samples. Paths are left out: what they hold counts instead."""
        record = self.model_dump(mode="json", exclude={"scenes", "scene_kinds", "view_labels", "view_aliases"})
        return record | {"format": self.extension, "passes": sorted(self.passes)}
