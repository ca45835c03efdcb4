"""The worker of `show ASSETS`: one object from its front, side and top, under even light."""

from pathlib import Path

import cv2
import numpy as np

from viewsphere.assets.catalog import Scene
from viewsphere.assets.panoramas import Panorama
from viewsphere.render.engine import open_engine
from viewsphere.render.plan import Shot
from viewsphere.render.settings import RenderSettings
from viewsphere.support.colour import display, lay_over
from viewsphere.views.camera import Camera

_SIZE, _FOV, _DISTANCE = 128, 20, 2.4
_ANGLES = ((0, 90), (90, 90), (0, 0))


class Previewer:
    def __init__(self, engine: str, threads: int) -> None:
        settings = RenderSettings(views="full", size=_SIZE, fov=_FOV, engine=engine)
        self._engine = open_engine(settings, False, threads)
        down, around = np.mgrid[0 : np.pi : 32j, 0 : 2 * np.pi : 64j]
        light = (0.75 + 0.3 * np.cos(down) + 0.35 * np.sin(down) * np.cos(around - 4.2)).astype(np.float32)
        self._panorama = Panorama("preview", np.dstack([light] * 3), display(np.dstack([light] * 3)))

    def __call__(self, asset: Path) -> bytes:
        """A JPEG of the three views, on a chequer against which both white and black show."""
        self._engine.load(asset)
        plain = Scene("preview", "", "", "", "", "")
        cameras = (Camera(azimuth, polar, distance=_DISTANCE, fov=_FOV, size=_SIZE) for azimuth, polar in _ANGLES)
        shots = [Shot("", camera, 0, plain, plain, 0, (0, 0, 1), 0) for camera in cameras]
        squares = (np.indices((_SIZE, _SIZE)) // 16).sum(axis=0) % 2
        views = []
        for frame in self._engine.draw(self._panorama, shots):
            views.append(np.array([[140, 158, 178], [150, 168, 188]], np.uint8)[squares])
            lay_over(views[-1][frame.window], frame.colour, frame.coverage)
        return cv2.imencode(".jpg", np.hstack(views)[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, 90))[1].tobytes()
