"""The worker of `render`: some of one object's samples in, packed tar members out."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from viewsphere.assets.catalog import Asset
from viewsphere.render.backdrops import panorama_of
from viewsphere.render.engine import Frame, open_engine
from viewsphere.render.pictures import DEPTH_UNIT, bounding_box, encode_pictures
from viewsphere.render.plan import Plan, Shot, Span
from viewsphere.shards.writer import Chunk, Sample, pack
from viewsphere.support.errors import UserError
from viewsphere.support.files import sha256
from viewsphere.support.pool import Failure
from viewsphere.support.worker import report_steps

_ATTEMPTS = 12


@dataclass(frozen=True)
class Painted:
    chunk: Chunk
    made_with: dict[str, str]


class Painter:
    def __init__(self, job: tuple[Plan, bool], threads: int) -> None:
        self.plan, gpu = job
        self._engine = open_engine(self.plan.settings, gpu, threads)
        self._loaded: Asset | None = None

    def __call__(self, span: Span) -> Painted | Failure:
        plan = self.plan
        asset = plan.objects[span.object_index]
        self.load(asset)
        class_index = plan.classes.index(asset.category)
        samples: dict[int, Sample] = {}
        for attempt in range(_ATTEMPTS):
            shots = {number: plan.shot(asset, number, attempt) for number in span.numbers if number not in samples}
            for number, frame in self._frames(shots):
                shot = shots[number]
                if box := bounding_box(frame, plan.settings.size):
                    pictures, labels = encode_pictures(frame, shot, plan.settings), self._labels(asset, shot, box)
                    samples[number] = Sample(
                        shot.key, pictures, labels, class_index, span.object_index, shot.scene_index
                    )
                report_steps(1 if box else 0)
            if len(samples) == len(span.numbers):
                return Painted(pack(samples[number] for number in span.numbers), self._engine.made_with)
        return Failure(f"it came out blank in {_ATTEMPTS} views in a row")

    def load(self, asset: Asset) -> None:
        if asset != self._loaded:
            path = self.plan.assets / asset.file
            if not path.is_file() or sha256(path) != asset.sha256:
                raise UserError(f"{path} ({asset.id}) is missing or was changed. Run `viewsphere prepare` again.")
            self._engine.load(path)
            self._loaded = asset

    def _frames(self, shots: dict[int, Shot]) -> Iterator[tuple[int, Frame]]:
        by_light = defaultdict(list)
        for number, shot in shots.items():
            by_light[shot.light].append(number)
        for light, numbers in by_light.items():
            batch = [shots[number] for number in numbers]
            try:
                panorama = panorama_of(batch[0])
            except (OSError, ValueError, RuntimeError) as error:
                raise UserError(f"The scene {light.file} cannot be read: {error}") from error
            yield from zip(numbers, self._engine.draw(panorama, batch), strict=True)

    def _labels(self, asset: Asset, shot: Shot, box: list[int]) -> dict[str, Any]:
        """Every sample has the same keys with the same types, since readers guess a schema from the first few."""
        camera, settings = shot.camera, self.plan.settings
        return {
            "object": asset.id,
            "category": asset.category,
            "front_known": asset.front_known,
            "geometry": asset.geometry,
            "split": settings.split,
            "scene": shot.scene.name,
            "scene_yaw": shot.yaw,
            "scene_crop": shot.crop,
            "light": shot.light.name,
            **{name: float(getattr(camera, name)) for name in ("azimuth", "polar", "tilt", "distance", "fov")},
            "aim": camera.aim,
            "size": camera.size,
            "K": camera.K.tolist(),
            "world_to_camera": camera.world_to_camera.tolist(),
            "bbox": box,
            "engine": settings.engine,
            "quality": settings.quality,
            "noise_seed": shot.noise_seed,
            **({"depth_unit": DEPTH_UNIT} if "depth" in settings.passes else {}),
        }
