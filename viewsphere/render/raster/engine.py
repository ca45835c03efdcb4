"""Drawing frames: shadow maps, the surfaces, their light, what is translucent, and the pixel filter."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import moderngl
import numpy as np

from viewsphere.assets.panoramas import Panorama
from viewsphere.render.engine import Frame
from viewsphere.render.lattice import FILTER_SIGMA, Lattice
from viewsphere.render.plan import Shot
from viewsphere.render.raster import reflectance
from viewsphere.render.raster.context import full_screen, open_context
from viewsphere.render.raster.model import OPENNESS_UNITS, SHADOW_UNIT, Model, seen_from
from viewsphere.render.raster.sky import LOBES, MOST_SUNS, Sky
from viewsphere.render.settings import RenderSettings
from viewsphere.views.camera import OBJECT_RADIUS, Camera, turn_z

_REFLECTIONS_UNIT, _REFLECTANCE_UNIT, _SURFACES_UNIT, _DEPTH_UNIT, _LIT_UNIT = range(8, 13)
_REACH = 1.05 * OBJECT_RADIUS


@dataclass(frozen=True)
class Level:
    #: Of the lattice: (2, 1) gives five samples a pixel.
    step: tuple[int, int]
    #: From how many sides an object's shadows on itself are worked out, and how far apart on its surface.
    directions: int
    texel: float


LEVELS = {
    "draft": Level((1, 1), 32, 0.03),
    "standard": Level((2, 1), 64, 0.018),
    "reference": Level((3, 2), 256, 0.008),
}


class Raster:
    def __init__(self, settings: RenderSettings, gpu: bool, threads: int) -> None:
        self._settings, self._level = settings, LEVELS[settings.quality]
        self._context = context = open_context(gpu, threads)
        self.made_with = {"device": context.info["GL_RENDERER"], "opengl": context.info["GL_VERSION"]}
        context.front_face = "cw"  # Images are drawn with their top row first, which OpenGL calls the bottom.
        context.blend_func = moderngl.ONE, moderngl.ONE_MINUS_SRC_ALPHA
        size, step = settings.size, self._level.step

        side = (math.ceil(sum(step) * (size + 6)),) * 2
        surfaces, depth = context.texture(side, 4, dtype="u4"), context.depth_texture(side)
        lit = context.texture(side, 4, dtype="f2")
        depth.compare_func = ""
        for unit, texture in ((_SURFACES_UNIT, surfaces), (_DEPTH_UNIT, depth), (_LIT_UNIT, lit)):
            texture.filter = moderngl.NEAREST, moderngl.NEAREST
            texture.use(unit)
        self._surfaces, self._lit = context.framebuffer([surfaces], depth), context.framebuffer([lit], depth)
        self._lit.depth_mask = False
        self._shadow_side = max(size, 192)
        self._shadows = context.framebuffer(
            depth_attachment=context.depth_texture((MOST_SUNS * self._shadow_side, self._shadow_side))
        )
        self._table = context.texture((reflectance.SIDE,) * 2, 4, reflectance.reflectance_table())
        self._table.repeat_x = self._table.repeat_y = False
        self._table.use(_REFLECTANCE_UNIT)
        self._block = context.buffer(reserve=1024, dynamic=True)
        self._block.bind_to_uniform_block(0)
        self._sky = lru_cache(maxsize=16)(self._make_sky)

        # A GPU shared by many workers is slow to answer, so it draws many frames for each reading.
        self._batch = max(min(32, 4096 // size), 1) if gpu else 1
        self._pictures = 2 if {"depth", "normals"} & set(settings.passes) else 1
        self._results = context.framebuffer(
            [context.renderbuffer((size, size * self._batch * self._pictures), 4, dtype="f4")]
        )
        self._filter = full_screen(context, "filter.frag", f"SIGMA {FILTER_SIGMA * math.hypot(*step):.4f}")

    def load(self, asset: Path) -> None:
        self._model = Model(self._context, asset, self._level.directions, self._level.texel)
        for unit, texture in zip(OPENNESS_UNITS, self._model.openness, strict=True):
            texture.use(unit)

    def _make_sky(self, panorama: Panorama) -> tuple[Sky, moderngl.TextureArray]:
        sky = Sky(panorama.light)
        reflections = self._context.texture_array(sky.reflections.shape[2::-1], 4, sky.reflections)
        reflections.repeat_x = reflections.repeat_y = False
        return sky, reflections

    def draw(self, panorama: Panorama, shots: Sequence[Shot]) -> Iterator[Frame]:
        sky, reflections = self._sky(panorama)
        reflections.use(_REFLECTIONS_UNIT)
        for start in range(0, len(shots), self._batch):
            windows, row = [], 0
            for shot in shots[start : start + self._batch]:
                windows.append(window := self._draw_one(sky, shot, row))
                row += self._pictures * (window[3] - window[1])
            width = max(x1 - x0 for x0, _, x1, _ in windows)
            results = np.empty((row, width, 4), np.float32)
            self._results.read_into(results, (0, 0, width, row), components=4, dtype="f4")
            for x0, y0, x1, y1 in windows:
                own, results = np.split(results, [self._pictures * (y1 - y0)])
                colour, geometry = own[: y1 - y0, : x1 - x0], own[y1 - y0 :, : x1 - x0]
                depth = geometry[..., 3] if "depth" in self._settings.passes else None
                normals = geometry[..., :3] if "normals" in self._settings.passes else None
                yield Frame(x0, y0, cv2.cvtColor(colour, cv2.COLOR_RGBA2RGB), colour[..., 3].copy(), depth, normals)

    def _draw_one(self, sky: Sky, shot: Shot, row: int) -> tuple[int, int, int, int]:
        """Draw the object's window into the results from `row` on, and return that window."""
        context, model = self._context, self._model
        pixels = shot.camera.project(model.points)
        x0, y0, x1, y1 = window = shot.camera.window(pixels)
        lattice = Lattice.over(window, pixels, self._level.step)
        area = (0, 0, lattice.width, lattice.height)
        suns = sky.suns(shot.yaw)
        to_suns = [seen_from(direction) for direction, _ in suns]
        self._block.write(self._frame_block(sky, shot, lattice, row, suns, to_suns))

        context.enable_only(moderngl.DEPTH_TEST)
        context.depth_func = "<"
        if suns:
            self._shadows.use()
            self._shadows.clear()
        for tile, to_sun in enumerate(to_suns):
            self._shadows.viewport = (tile * self._shadow_side, 0, self._shadow_side, self._shadow_side)
            model.draw_shadow(to_sun)
        self._shadows.depth_attachment.use(SHADOW_UNIT)

        self._surfaces.use()
        self._surfaces.viewport = area
        self._surfaces.clear(viewport=area)
        for piece in model.pieces:
            if piece.has_opaque or piece.is_glass:
                piece.draw("BEHIND_GLASS" if piece.is_glass else "OPAQUE")

        self._lit.use()
        self._lit.viewport = area
        self._lit.clear(viewport=area)
        context.depth_func = ">"  # Passes only where a surface was drawn.
        full_screen(context, "light.frag", f"SUNS {len(suns)}").render()
        context.depth_func = "<"
        if blended := [piece for piece in model.pieces if piece.is_blended]:
            context.enable(moderngl.BLEND | moderngl.CULL_FACE)
            for context.cull_face in ("front", "back"):  # Far sides first: enough of an order for panes and bottles.
                for piece in blended:
                    piece.draw("BLENDED", f"SUNS {len(suns)}")

        context.enable_only(moderngl.NOTHING)
        self._results.use()
        self._results.viewport = (0, row, x1 - x0, y1 - y0)
        self._filter.render()
        if self._pictures == 2:
            context.enable_only(moderngl.DEPTH_TEST)
            self._surfaces.use()
            for piece in blended:
                piece.draw("ANY_SURFACE")
            context.enable_only(moderngl.NOTHING)
            self._results.use()
            self._results.viewport = (0, row + y1 - y0, x1 - x0, y1 - y0)
            full_screen(context, "geometry.frag").render()
        return window

    def _frame_block(
        self,
        sky: Sky,
        shot: Shot,
        lattice: Lattice,
        row: int,
        suns: list[tuple[np.ndarray, np.ndarray]],
        to_suns: list[np.ndarray],
    ) -> np.ndarray:
        """The rows of common.glsl's Frame block. Its matrices are row-major."""
        block = np.zeros((44, 4), np.float32)
        block[0:4] = to_clip = _to_clip(shot.camera, lattice)
        block[4:8] = np.linalg.inv(to_clip)
        lobes = sky.lobes(shot.yaw)
        for number, ((direction, colour), to_sun) in enumerate(zip(suns, to_suns, strict=True)):
            lobes[1] += np.maximum(-LOBES @ direction, 0)[:, None] * colour
            block[26 + 4 * number : 30 + 4 * number] = to_sun
            block[34 + number, :3], block[36 + number, :3] = direction, colour
        block[8:26] = lobes.reshape(6, 4, 3).transpose(0, 2, 1).reshape(18, 4)
        pose = shot.camera.world_to_camera
        block[38, :3], block[39] = -pose[:3, 3] @ pose[:3, :3], pose[2]
        block[40] = (*self._model.mean_colour, self._model.emission_scale)
        block[41] = (*turn_z(shot.yaw)[:2, 0], lattice.width, lattice.height)
        block[42:44, :3] = lattice.from_window
        block[42:44, 3] = row, row + lattice.window[3] - lattice.window[1]
        return block


def _to_clip(camera: Camera, lattice: Lattice) -> np.ndarray:
    """(4, 4) from the world to the clip space of a viewport that is the lattice."""
    to_image = camera.K @ camera.world_to_camera[:3]
    across = lattice.from_image @ to_image * [[2 / lattice.width], [2 / lattice.height]] - to_image[2]
    centre = to_image[2, 3]
    near, far = max(centre - _REACH, 0.01), centre + _REACH
    depth = (to_image[2] * (far + near) - [0, 0, 0, 2 * far * near]) / (far - near)
    return np.vstack([across, depth, to_image[2]])
