"""A data set as plain data. Any sample can be worked out alone, from the seed and its identity."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from viewsphere.assets.catalog import Asset, Catalog, Scene
from viewsphere.assets.scene_kinds import suitable_kinds
from viewsphere.render.likely_views import LikelyViews
from viewsphere.render.selection import choose_objects, choose_scenes
from viewsphere.render.settings import RenderSettings
from viewsphere.support.seeds import name_of, seed_of, uniforms
from viewsphere.views.camera import Camera
from viewsphere.views.ranges import Views

# Shards stay few enough for a cluster's file system, and small enough to lose to a killed job.
_SHARDS, _LEAST_SAMPLES, _MOST_SAMPLES = 200, 512, 8192
# Where labelled views seldom fall in the range, the uniform draw stands.
_MOST_LIKELY_DRAWS = 50


@dataclass(frozen=True)
class Shot:
    """All that is drawn at random for one sample."""

    key: str
    camera: Camera
    scene_index: int
    scene: Scene
    #: The scene itself, unless that is a photo.
    light: Scene
    #: The turn of `light` about +Z.
    yaw: float
    #: For a photo: how far right and down its square lies, from 0 to 1, and its share of the shorter side.
    crop: tuple[float, float, float]
    noise_seed: int


class Span(NamedTuple):
    """Some of one object's samples."""

    object_index: int
    numbers: range


class Plan:
    def __init__(self, assets: Path, settings: RenderSettings) -> None:
        catalog = Catalog.load(assets)
        self.assets, self.settings, self.detail = assets.absolute(), settings, catalog.detail
        self.views = Views.parse(settings.views)
        self.classes = sorted({asset.category for asset in catalog.assets})
        self.objects, self.held_out = choose_objects(catalog, settings)
        self.scenes, self.lights = choose_scenes(assets, catalog, settings)
        self.per_object = settings.per_object or settings.per_scene * len(self.scenes)
        self._of_kind = defaultdict(list)
        for index, scene in enumerate(self.scenes):
            self._of_kind[scene.kind].append(index)
        self._suitable = {}
        if settings.backgrounds == "category":
            categories = (asset.category for asset in self.objects)
            self._suitable = suitable_kinds(categories, self._of_kind, settings.scene_kinds)
        self._likely = None
        if settings.view_labels:
            self._likely = LikelyViews(
                settings.view_labels, settings.view_aliases, (asset.category for asset in self.objects)
            )

    def inputs(self) -> dict[str, Any]:
        """Everything that decides the samples, and so the data set's identity."""
        facts = ("category", "up", "front", "front_known", "geometry", "sha256")
        return {
            "settings": self.settings.record(),
            "classes": self.classes,
            "held_out": self.held_out,
            "objects": {asset.id: {fact: getattr(asset, fact) for fact in facts} for asset in self.objects},
            "scenes": {scene.name: {"kind": scene.kind, "sha256": scene.sha256} for scene in self.scenes},
            "lights": {scene.name: scene.sha256 for scene in self.lights},
            "suitable_kinds": self._suitable,
            "view_labels": self._likely and self._likely.identity,
        }

    @cached_property
    def shards(self) -> list[list[Span]]:
        """What each shard holds: whole objects, unless one has more samples than a shard."""
        count, each = len(self.objects), self.per_object
        room = min(max(count * each // _SHARDS, _LEAST_SAMPLES, each), _MOST_SAMPLES)
        spans = [
            Span(index, range(each)[start : start + room]) for index in range(count) for start in range(0, each, room)
        ]
        together = max(room // each, 1)
        return [spans[start : start + together] for start in range(0, len(spans), together)]

    def shot(self, asset: Asset, number: int, attempt: int = 0) -> Shot:
        """Sample `number` of an object. Each further `attempt` is another view, for when one came out blank."""
        settings = self.settings
        of_object = (settings.seed, settings.split, settings.views, asset.id)
        if settings.per_object or self._suitable:
            identity: tuple[str | int, ...] = (*of_object, number)
            kinds = _shuffled(tuple(self._suitable.get(asset.category, self._of_kind)), of_object)
            choices = self._of_kind[kinds[number % len(kinds)]]
            scene_index = choices[int(uniforms(1, *identity, "scene")[0] * len(choices))]
        else:
            scene_index, view = divmod(number, settings.per_scene)
            identity = (*of_object, self.scenes[scene_index].name, view)

        u = uniforms(13, *identity, "attempt", attempt)
        azimuth, polar = self.views.draw(u[0], u[1], u[2], by_area=settings.sampling == "area")
        tilt, distance = _within(settings.tilt, u[3]), _within(settings.distance, u[4])
        for turn in range(_MOST_LIKELY_DRAWS if self._likely else 0):
            assert self._likely
            *angles, own_tilt = self._likely.draw(asset.category, uniforms(5, *identity, "likely", attempt, turn))
            if self.views.contains(*angles):
                (azimuth, polar), tilt = angles, min(max(own_tilt, settings.tilt[0]), settings.tilt[1])
                break
        aim = _point_in_ball(settings.aim * u[5], u[6], u[7])
        camera = Camera(azimuth, polar, tilt, distance, aim, settings.fov, settings.size)
        scene = self.scenes[scene_index]
        light = scene if scene.is_panorama else self.lights[int(u[8] * len(self.lights))]
        yaw = 0.0 if settings.fixed_world else _within((0, 360), u[9])
        crop = (0.0, 0.0, 1.0) if scene.is_panorama else (round(u[10], 6), round(u[11], 6), _within((0.7, 1), u[12]))
        return Shot(name_of(*identity), camera, scene_index, scene, light, yaw, crop, seed_of(*identity, "noise"))


@lru_cache(maxsize=4)
def _shuffled(kinds: tuple[str, ...], identity: tuple[str | int, ...]) -> list[str]:
    """An object takes the kinds in turn, so each class sees each kind equally often."""
    return sorted(kinds, key=lambda kind: seed_of(*identity, kind))


def _within(limits: tuple[float, float], share: float) -> float:
    return round(limits[0] + share * (limits[1] - limits[0]), 9)


def _point_in_ball(radius: float, around: float, along: float) -> tuple[float, float, float]:
    z = 2 * along - 1
    ring, angle = radius * math.sqrt(1 - z * z), 2 * math.pi * around
    return round(ring * math.cos(angle), 9), round(ring * math.sin(angle), 9), round(radius * z, 9)
