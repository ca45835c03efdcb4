"""A picture with its objects, and the ways to bring it to a network's size."""

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from viewsphere.viewpoint.angles import mirrored

#: A crop shows this share of its box's size beyond each side.
_CONTEXT = 0.06
_LONGEST_RATIO = 5 / 3


class Picture(NamedTuple):
    image: Image.Image
    #: (K, 4) from 0 and with exclusive ends, (K,) and (K, 3). What is unknown is NaN.
    boxes: np.ndarray
    classes: np.ndarray
    angles: np.ndarray

    @classmethod
    def unposed(cls, image: Image.Image, boxes: object = (), classes: object = ()) -> "Picture":
        numbers = np.array(classes, int)
        return cls(image, np.array(boxes, float).reshape(-1, 4), numbers, np.full((len(numbers), 3), np.nan))

    def flipped(self) -> "Picture":
        boxes = self.boxes.copy()
        boxes[:, [0, 2]] = self.image.width - self.boxes[:, [2, 0]]
        return Picture(ImageOps.mirror(self.image), boxes, self.classes, mirrored(self.angles))

    def fitted(self, shorter: int) -> "Picture":
        """With this shorter side, unless that would make it very long."""
        size = np.array(self.image.size)
        wanted = np.maximum(np.rint(size * min(shorter / size.min(), _LONGEST_RATIO * shorter / size.max())), 1)
        image = self.image.resize((int(wanted[0]), int(wanted[1])), Image.Resampling.BILINEAR)
        return self._replace(image=image, boxes=self.boxes * np.tile(wanted / size, 2))

    def crop(self, number: int, side: int) -> "Picture":
        """One object in the middle of a square. Grey fills the rest, so that no neighbour is taken for it."""
        box, size = self.boxes[number], np.array(self.image.size)
        margin = _CONTEXT * (box[2:] - box[:2])
        start, end = np.maximum(box[:2] - margin, 0), np.minimum(box[2:] + margin, size)
        width, height = np.maximum(np.rint((end - start) * side / (end - start).max()), 1).astype(int).tolist()
        square = Image.new("RGB", (side, side), "grey")
        part = self.image.resize((width, height), Image.Resampling.BILINEAR, (*start, *end))
        square.paste(part, ((side - width) // 2, (side - height) // 2))
        return Picture(square, np.array([[0.0, 0, side, side]]), self.classes[[number]], self.angles[[number]])
