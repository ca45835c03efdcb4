"""One asset on the device, with the shading that it casts on itself worked out once for all its views."""

import math
from functools import cache
from pathlib import Path

import moderngl
import numpy as np

from viewsphere.render.raster.charts import lay_out
from viewsphere.render.raster.context import full_screen, program
from viewsphere.render.raster.glb import Glb, Map, Part
from viewsphere.support.colour import srgb_to_linear
from viewsphere.views.camera import OBJECT_RADIUS

#: Texture units, as the shaders bind them.
UNITS = {"base": 0, "metal_rough": 1, "normal": 2, "emission": 3, "specular": 13}
SHADOW_UNIT, OPENNESS_UNITS = 4, (5, 6, 7)
_MATERIAL_BLOCK = 1
_TILE, _TILES_ACROSS = 144, 8


def seen_from(direction: np.ndarray) -> np.ndarray:
    """(4, 4) from the world to the clip space of a light in that direction. bake.frag has the same axes."""
    x, y, z = direction.tolist()
    level = math.hypot(x, y) or 1e-9
    axes = [[-y / level, x / level, 0, 0], [-z * x / level, -z * y / level, level, 0], [-x, -y, -z, 0]]
    return np.array([*axes, [0, 0, 0, 1.05 * OBJECT_RADIUS]], np.float32) / (1.05 * OBJECT_RADIUS)


class Piece:
    """The faces of one material."""

    def __init__(
        self, context: moderngl.Context, part: Part, chart_uv: np.ndarray, textures: dict[str, moderngl.Texture]
    ) -> None:
        self._context, self._textures = context, textures
        self.is_glass = part.transmission > 0.1
        self.is_blended = part.alpha_mode == "BLEND" or self.is_glass
        self.is_solid = part.alpha_mode == "OPAQUE" and not self.is_glass
        varies = "base" in part.maps or part.colours is not None
        self.has_opaque = not self.is_glass and (not self.is_blended or part.base[3] > 0.98)
        self.casts = not (self.is_glass or part.is_unlit)
        self.is_blended &= self.is_glass or varies or part.base[3] <= 0.98

        columns = {"point": part.points, "normal": part.normals, **{f"{k}_uv": m.uv for k, m in part.maps.items()}}
        columns |= {} if part.colours is None else {"colour": part.colours}
        corners = np.hstack([*columns.values()], dtype=np.float32).take(part.triangles.ravel(), axis=0)
        self._buffer = context.buffer(np.hstack([corners, chart_uv.reshape(-1, 2)]))
        self._widths = {name: column.shape[1] for name, column in columns.items()} | {"chart_uv": 2}
        self._defines = [f"HAS_{name.upper()}" for name in list(columns)[2:]] + ["UNLIT"] * part.is_unlit
        self._defines += [f"ALPHA_{part.alpha_mode}"]
        values = [*part.base, *part.emission, part.alpha_cutoff, *part.reflectance, part.metallic, part.roughness]
        self._material = context.buffer(np.array([*values, part.normal_scale, part.transmission, 0], np.float32))
        self._arrays: dict[tuple[str, ...], moderngl.VertexArray] = {}

    def draw(self, *stage: str) -> None:
        """`stage` is one of those in surface.frag, and any further defines."""
        if stage not in self._arrays:
            shader = program(self._context, "surface.vert", "surface.frag", *stage, *self._defines)
            used = {name: shader.get(name, None) is not None for name in self._widths}
            layout = " ".join(f"{width}f" if used[name] else f"{width}x4" for name, width in self._widths.items())
            self._arrays[stage] = self._context.vertex_array(shader, [(self._buffer, layout, *filter(used.get, used))])
        self._material.bind_to_uniform_block(_MATERIAL_BLOCK)
        for name, texture in self._textures.items():
            texture.use(UNITS[name])
        self._arrays[stage].render()


class Model:
    def __init__(self, context: moderngl.Context, path: Path, directions: int, texel: float) -> None:
        self._context = context
        glb = Glb(path)
        corners = np.concatenate([part.points.take(part.triangles, axis=0) for part in glb.parts])
        charts = lay_out(corners, texel)
        starts = np.cumsum([0, *(len(part.triangles) for part in glb.parts)])
        images = {number: glb.image(number) for number in {m.image for part in glb.parts for m in part.maps.values()}}
        made: dict[tuple, moderngl.Texture] = {}

        def texture(use: Map) -> moderngl.Texture:
            if (key := (use.image, use.repeats, use.mirrors, use.is_blocky)) not in made:
                image = images[use.image]
                for axis in np.flatnonzero(use.mirrors[::-1]):
                    image = np.concatenate([image, np.flip(image, axis)], axis)
                made[key] = context.texture(image.shape[1::-1], 4, image)
                made[key].build_mipmaps()
                made[key].filter = (
                    moderngl.LINEAR_MIPMAP_NEAREST,
                    moderngl.NEAREST if use.is_blocky else moderngl.LINEAR,
                )
                made[key].repeat_x, made[key].repeat_y = use.repeats
            return made[key]

        self.pieces = [
            Piece(context, part, charts.uv[start:end], {name: texture(use) for name, use in part.maps.items()})
            for part, start, end in zip(glb.parts, starts, starts[1:], strict=False)
        ]
        self.emission_scale = min(max(1, *(max(part.emission) for part in glb.parts)), 8)
        areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
        self.mean_colour = areas @ np.concatenate([_face_colours(part, images) for part in glb.parts]) / areas.sum()

        # Shadows need places alone, so corners that differ only in normal or colour are drawn as one.
        points = np.concatenate([part.points for part in glb.parts])
        _, first, joined = np.unique(points.view("V12").ravel(), return_index=True, return_inverse=True)
        self.points = points[first]
        offsets = np.cumsum([0, *(len(part.points) for part in glb.parts)])
        solid = [
            joined[p.triangles + o]
            for p, o, piece in zip(glb.parts, offsets, self.pieces, strict=False)
            if piece.is_solid and piece.casts
        ]
        self._solid = solid and context.vertex_array(
            program(context, "surface.vert", "surface.frag", "SHADOW", "ALPHA_OPAQUE"),
            [(context.buffer(self.points), "3f", "point")],
            context.buffer(np.concatenate(solid).astype(np.uint32)),
        )
        self.openness = self._bake(charts.points, charts.normals, directions // 2)

    def draw_shadow(self, to_light: np.ndarray) -> None:
        """Into the current depth buffer."""
        _light_block(self._context).write(to_light.T.tobytes())
        if self._solid:
            self._solid.render()
        for piece in self.pieces:
            if piece.casts and not piece.is_solid:
                piece.draw("SHADOW")

    def _bake(self, points: np.ndarray, normals: np.ndarray, pairs: int) -> list[moderngl.Texture]:
        """The share of each lobe of the sky that each texel sees: front sides below, and back sides above."""
        context = self._context
        height = (np.arange(pairs) + 0.5) / pairs
        around, level = 2.399963 * np.arange(pairs), np.sqrt(1 - height**2)
        upward = np.stack([level * np.cos(around), level * np.sin(around), height], axis=1).astype(np.float32)
        depths = context.depth_texture((_TILES_ACROSS * _TILE, 2 * pairs // _TILES_ACROSS * _TILE))
        depths.filter = moderngl.NEAREST, moderngl.NEAREST
        target = context.framebuffer(depth_attachment=depths)
        target.use()
        target.clear()
        context.enable_only(moderngl.DEPTH_TEST)
        for tile, direction in enumerate(np.stack([upward, -upward], axis=1).reshape(-1, 3)):
            target.viewport = (tile % _TILES_ACROSS * _TILE, tile // _TILES_ACROSS * _TILE, _TILE, _TILE)
            self.draw_shadow(seen_from(direction))

        rows, columns = points.shape[:2]
        inputs = [context.texture((columns, rows), 3, values, dtype="f4") for values in (points, normals)]
        for unit, texture in zip((0, 1, SHADOW_UNIT), (*inputs, depths), strict=True):
            texture.use(unit)
        openness = [context.texture((columns, 2 * rows), 4) for _ in OPENNESS_UNITS]
        target = context.framebuffer(openness)
        target.use()
        context.enable_only(moderngl.NOTHING)
        bake = full_screen(context, "bake.frag", f"PAIRS {pairs}", f"TILE {_TILE}", f"ACROSS {_TILES_ACROSS}")
        bake.program["upward"].write(upward)
        bake.render()
        return openness


@cache
def _light_block(context: moderngl.Context) -> moderngl.Buffer:
    block = context.buffer(reserve=64, dynamic=True)
    block.bind_to_uniform_block(2)
    return block


def _face_colours(part: Part, images: dict[int, np.ndarray]) -> np.ndarray:
    """(F, 3): roughly each face's base colour."""
    first = part.triangles[:, 0]
    colours = np.tile(np.array(part.base[:3], float), (len(first), 1)) * (
        1 if part.colours is None else part.colours[first, :3]
    )
    if use := part.maps.get("base"):
        image = images[use.image]
        column, row = (
            (
                use.uv[part.triangles].mean(axis=1)
                * np.where(use.mirrors, 2, 1)
                % 1
                * (np.array(image.shape[1::-1]) - 0.01)
            )
            .astype(int)
            .T
        )
        colours *= srgb_to_linear(image[row, column, :3] / np.float32(255))
    return colours
