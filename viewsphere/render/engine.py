"""What an engine does: turn one asset, one panorama and some cameras into colour and coverage."""

import pkgutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from viewsphere.assets.panoramas import Panorama
from viewsphere.render.plan import Shot
from viewsphere.render.settings import RenderSettings

_ENGINES = {"cycles": "viewsphere.render.cycles:Cycles", "raster": "viewsphere.render.raster.engine:Raster"}


@dataclass(frozen=True)
class Frame:
    """The rectangle of an image that holds the object."""

    left: int
    top: int
    #: (H, W, 3) float32 linear light, not multiplied by coverage.
    colour: np.ndarray
    #: (H, W) float32 from 0 to 1.
    coverage: np.ndarray
    #: (H, W) along the camera's axis at each pixel's centre, and 0 where nothing is. Only if asked for.
    depth: np.ndarray | None = None
    #: (H, W, 3) in world axes, of any length. Only if asked for.
    normals: np.ndarray | None = None

    @property
    def window(self) -> tuple[slice, slice]:
        height, width = self.coverage.shape
        return slice(self.top, self.top + height), slice(self.left, self.left + width)


class Engine(Protocol):
    #: The device's name and the libraries' versions, for the data set's record.
    made_with: dict[str, str]

    def load(self, asset: Path) -> None: ...

    def draw(self, panorama: Panorama, shots: Sequence[Shot]) -> Iterator[Frame]: ...


def open_engine(settings: RenderSettings, gpu: bool, threads: int) -> Engine:
    """Call this in a worker process only."""
    return pkgutil.resolve_name(_ENGINES[settings.engine])(settings, gpu, threads)
