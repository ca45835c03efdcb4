"""Making renders as varied as photos, and composing scenes of several."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFilter

from viewsphere.viewpoint.pictures import Picture

# Of an object's longer side, as a share of the scene's.
_SIZES = (0.3, 0.8)
# A large scene has smaller ones too, down to this many pixels, for the detector's smallest anchors.
_SMALLEST = 48
_MOST_HIDDEN, _MOST_CUT, _TRIES = 0.35, 0.25, 6


class Cutout(NamedTuple):
    """An object, as its box of a render."""

    image: Image.Image
    mask: Image.Image
    target: int
    angles: np.ndarray

    def scaled(self, factor: float) -> "Cutout":
        size = (max(round(self.image.width * factor), 1), max(round(self.image.height * factor), 1))
        return self._replace(**{n: getattr(self, n).resize(size, Image.Resampling.BILINEAR) for n in ("image", "mask")})


class Randomiser:
    def __init__(self, kinds: Collection[str], chance: np.random.Generator) -> None:
        self._kinds, self._chance = kinds, chance

    def _does(self, kind: str, share: float) -> bool:
        return kind in self._kinds and self._chance.random() < share

    def relit(self, image: Image.Image) -> Image.Image:
        """With another exposure, contrast and colour, through one matrix."""
        chance, matrix, offset = self._chance, np.eye(3), 0.0
        if self._does("colour", 0.8):
            kept = 0 if chance.random() < 0.15 else chance.uniform(0.3, 1.3)
            matrix = kept * matrix[chance.permutation(3) if chance.random() < 0.5 else slice(None)] + (1 - kept) / 3
        if self._does("light", 0.9):
            matrix = matrix * np.exp(chance.uniform(-0.6, 0.4) + chance.normal(0, 0.06, (3, 1)))
            offset = chance.uniform(-30, 30)
        return image.convert("RGB", tuple(np.column_stack([matrix, np.full(3, offset)]).flatten()))

    def developed(self, image: Image.Image) -> Image.Image:
        """As a poor camera would record it."""
        if self._does("blur", 0.4):
            image = image.filter(ImageFilter.GaussianBlur(self._chance.uniform(0.002, 0.012) * min(image.size)))
        if self._does("blur", 0.3):
            grain = self._chance.integers(-12, 13, (image.height, image.width, 1), np.int16)
            image = Image.fromarray((np.asarray(image) + grain).clip(0, 255).astype(np.uint8))
        return image

    def wants_occluder(self) -> bool:
        return self._does("occlusion", 0.3)

    def crop(self, whole: Picture, own: Cutout, occluder: Cutout | None, side: int) -> Picture:
        chance, image, box = self._chance, self.relit(whole.image), whole.boxes[0].copy()
        size = np.tile(box[2:] - box[:2], 2)
        image.paste(self.relit(own.image), (int(box[0]), int(box[1])), own.mask)
        if occluder:
            occluder = occluder.scaled(chance.uniform(0.3, 0.7) * np.sqrt(size[0] * size[1]) / max(occluder.image.size))
            left, top = (box[:2] + chance.random(2) * size[:2] - np.array(occluder.image.size) / 2).astype(int)
            image.paste(self.relit(occluder.image), (left, top), occluder.mask)
        if self._does("truncation", 1):
            inward = chance.normal(0, 0.03, 4).clip(-0.1, 0.1) + chance.uniform(0, 0.35, 4) * (chance.random(4) < 0.12)
            box += inward * size * [1, 1, -1, -1]
        cut = whole._replace(image=image, boxes=box[None]).crop(0, side)
        return cut._replace(image=self.developed(cut.image))

    def scene(self, background: Image.Image, cutouts: Sequence[Cutout], side: int) -> Picture:
        """The first object is in front. One that finds no room is left out."""
        chance, placed = self._chance, []
        boxes = np.empty((0, 4))
        for cutout in cutouts:
            for _ in range(_TRIES):
                factor = (
                    side
                    * np.exp(chance.uniform(*np.log([min(_SIZES[0], _SMALLEST / side), _SIZES[1]])))
                    / max(cutout.image.size)
                )
                size = np.maximum(np.rint(np.array(cutout.image.size) * factor), 1)
                beyond = _MOST_CUT * size * self._does("truncation", 0.4)
                corner = np.rint(chance.uniform(-beyond, side - size + beyond))
                box = np.concatenate([corner, corner + size]).clip(0, side)
                sides = np.minimum(box[2:], boxes[:, 2:]) - np.maximum(box[:2], boxes[:, :2])
                hidden = sides.clip(min=0).prod(axis=1).sum() / (box[2:] - box[:2]).prod()
                if hidden <= _MOST_HIDDEN * ("occlusion" in self._kinds):
                    boxes = np.vstack([boxes, box])
                    placed.append((cutout.scaled(factor), corner.astype(int).tolist()))
                    break
        image = self.relit(background).resize((side, side), Image.Resampling.BILINEAR)
        for cutout, (left, top) in reversed(placed):
            image.paste(self.relit(cutout.image), (left, top), cutout.mask)
        classes, angles = np.array([c.target for c, _ in placed]), np.array([c.angles for c, _ in placed])
        return Picture(self.developed(image), boxes, classes, angles)
