"""The parts that built-in objects are made of. +Z is up and the front faces -Y."""

import colorsys
import random
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import trimesh

Colour = tuple[float, float, float]
Point = Sequence[float]
RUBBER, STEEL, WHITE, GLASS = (0.025, 0.025, 0.03), (0.45, 0.46, 0.48), (0.8, 0.8, 0.78), (0.05, 0.11, 0.17)
HEADLIGHT, RED = (0.95, 0.9, 0.55), (0.7, 0.02, 0.02)


def _paint(turn: float) -> Colour:
    """Any hue but green, which would be lost in the forest."""
    return colorsys.hsv_to_rgb((0.5 + 0.65 * (turn % 1)) % 1, 0.9, 0.75)


class Kit:
    """Collects parts. With `pair`, a part is also added mirrored from left to right."""

    def __init__(self, generator: random.Random, number: int) -> None:
        self.between = generator.uniform
        self._parts: dict[Colour, list[trimesh.Trimesh]] = defaultdict(list)
        # The same number has the same colours in every category, so colour tells nothing about the class.
        self.main, self.accent = _paint(0.382 * number + 0.6), _paint(0.382 * number + 0.2 + 0.05 * (number % 3))

    def maybe(self, chance: float = 0.5) -> bool:
        return self.between(0, 1) < chance

    def box(self, centre: Point, size: Point, colour: Colour, pair: bool = False) -> None:
        self._add(trimesh.creation.box(size).apply_translation(centre), colour, pair)

    def hull(self, points: Sequence[Point], colour: Colour, pair: bool = False) -> None:
        self._add(trimesh.convex.convex_hull(np.array(points)), colour, pair)

    def body(self, half: Sequence[Point], colour: Colour) -> None:
        """The hull of some points and their mirror images."""
        self.hull([(side * x, y, z) for x, y, z in half for side in (1, -1)], colour)

    def rod(self, start: Point, end: Point, radius: float, colour: Colour, pair: bool = False) -> None:
        self._add(trimesh.creation.cylinder(radius, segment=np.array([start, end]), sections=16), colour, pair)

    def blob(self, centre: Point, radii: Point, colour: Colour, pair: bool = False) -> None:
        self._add(trimesh.creation.icosphere(2).apply_scale(radii).apply_translation(centre), colour, pair)

    def ring(self, centre: Point, radius: float, thickness: float, colour: Colour) -> None:
        """Stands like a wheel."""
        ring = trimesh.creation.torus(radius, thickness, 24, 8)
        ring.apply_transform(trimesh.transformations.rotation_matrix(np.pi / 2, (0, 1, 0)))
        self._add(ring.apply_translation(centre), colour, False)

    def wheels(self, x: float, y: float, radius: float) -> None:
        self.rod((x - 0.26, y, radius), (x, y, radius), radius, RUBBER, pair=True)
        self.rod((x - 0.1, y, radius), (x + 0.02, y, radius), 0.55 * radius, STEEL, pair=True)

    def _add(self, part: trimesh.Trimesh, colour: Colour, pair: bool) -> None:
        self._parts[colour] += [part, part.copy().apply_scale((-1, 1, 1))] if pair else [part]

    def glb(self) -> bytes:
        scene = trimesh.Scene()
        for number, (colour, parts) in enumerate(self._parts.items()):
            mesh = trimesh.graph.smooth_shade(trimesh.util.concatenate(parts), np.radians(35), facet_minarea=None)
            paint = trimesh.visual.material.PBRMaterial(
                baseColorFactor=(*colour, 1.0), metallicFactor=0, roughnessFactor=0.5
            )
            mesh.visual = trimesh.visual.TextureVisuals(material=paint)
            scene.add_geometry(mesh, geom_name=f"part{number}")
        return scene.export(file_type="glb", include_normals=True)
