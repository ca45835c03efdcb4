"""Labelled objects to learn from: in renders, and in photos."""

from abc import ABC, abstractmethod
from collections.abc import Collection

import numpy as np
from PIL import Image

from viewsphere.photos.labelled import LabelledPhotos
from viewsphere.shards.reader import Dataset
from viewsphere.support.errors import UserError
from viewsphere.viewpoint.angles import apart
from viewsphere.viewpoint.pictures import Picture
from viewsphere.viewpoint.randomising import Cutout, Randomiser
from viewsphere.views.ranges import Views

_POSITIVE_WITHIN = 5
# The mean and deviation of a negative's distance from its reference.
_EASY, _HARD = (100, 20), (15, 2)
_MOST_IN_A_SCENE = 5


class Source(ABC):
    """`targets` numbers each sample's class as the model does, with -1 for a class that it lacks."""

    #: Whether mirror images stay within the views that the source is meant to show.
    may_flip = True

    def __init__(
        self, data: Dataset | LabelledPhotos, targets: np.ndarray, is_usable: np.ndarray | bool = True
    ) -> None:
        self.targets, self.angles, self.boxes = targets, data.angles(), data.boxes()
        self.usable = np.flatnonzero(is_usable & (targets >= 0) & ~np.isnan(self.angles[:, 0]))
        if not len(self.usable):
            raise UserError(f"{data.folder} has no object with a known front and azimuth.")
        by_azimuth = self.usable[np.argsort(self.angles[self.usable, 0], kind="stable")]
        self._members = {int(t): by_azimuth[targets[by_azimuth] == t] for t in np.unique(targets[by_azimuth])}
        self._azimuths = {target: self.angles[members, 0] for target, members in self._members.items()}

    @abstractmethod
    def crop(self, sample: int, side: int, chance: np.random.Generator) -> Picture: ...

    @abstractmethod
    def scene(self, sample: int, side: int, chance: np.random.Generator) -> Picture:
        """The sample is the picture's first object."""

    def reference(self, chance: np.random.Generator) -> int:
        """Each class is equally likely."""
        return int(chance.choice(self._members[chance.choice(list(self._members))]))

    def positive(self, sample: int, chance: np.random.Generator) -> int:
        members, gaps = self._around(sample)
        return _nearest(members, gaps, _POSITIVE_WITHIN, chance)

    def negative(self, sample: int, is_easy: bool, chance: np.random.Generator) -> int:
        members, gaps = self._around(sample)
        return _nearest(members, np.abs(gaps - chance.normal(*(_EASY if is_easy else _HARD))), 0.5, chance)

    def _around(self, sample: int) -> tuple[np.ndarray, np.ndarray]:
        """The samples of its class, and how far their azimuths are from its own."""
        members = self._members[self.targets[sample]]
        return members, np.where(
            members == sample, 1000, apart(self._azimuths[self.targets[sample]], self.angles[sample, 0])
        )


def _nearest(members: np.ndarray, misses: np.ndarray, within: float, chance: np.random.Generator) -> int:
    """Any that misses by no more than this, or else the one that misses least."""
    return int(chance.choice(members[misses <= max(within, misses.min())]))


class Renders(Source):
    def __init__(self, data: Dataset, targets: np.ndarray, randomise: Collection[str]) -> None:
        super().__init__(data, targets)
        self._data, self._randomise = data, randomise
        self.may_flip = Views.parse(data.settings["views"]).is_symmetric and not sum(data.settings["tilt"])

    def _cutout(self, sample: int, image: Image.Image | None = None) -> Cutout:
        image, box = image or Image.fromarray(self._data.image(sample)), tuple(self.boxes[sample])
        mask = Image.fromarray(self._data.mask(sample))
        return Cutout(image.crop(box), mask.crop(box), self.targets[sample], self.angles[sample])

    def crop(self, sample: int, side: int, chance: np.random.Generator) -> Picture:
        varied, image = Randomiser(self._randomise, chance), Image.fromarray(self._data.image(sample))
        whole = Picture(image, self.boxes[[sample]], self.targets[[sample]], self.angles[[sample]])
        occluder = self._cutout(chance.choice(self.usable)) if varied.wants_occluder() else None
        return varied.crop(whole, self._cutout(sample, image), occluder, side)

    def scene(self, sample: int, side: int, chance: np.random.Generator) -> Picture:
        samples = [sample, *(self.reference(chance) for _ in range(chance.integers(_MOST_IN_A_SCENE)))]
        background = Image.fromarray(self._data.background(sample))
        return Randomiser(self._randomise, chance).scene(background, [self._cutout(n) for n in samples], side)


class Photos(Source):
    def __init__(self, data: LabelledPhotos, targets: np.ndarray) -> None:
        super().__init__(data, targets, ~data.labels.difficult)
        data.check()
        self._data = data

    def _whole(self, sample: int) -> Picture:
        others = self._data.rows_of[name := self._data.key(sample)]
        rows = [sample, *others[(others != sample) & (self.targets[others] >= 0)]]
        return Picture(self._data.picture(name), self.boxes[rows], self.targets[rows], self.angles[rows])

    def crop(self, sample: int, side: int, chance: np.random.Generator) -> Picture:
        return self._whole(sample).crop(0, side)

    def scene(self, sample: int, side: int, chance: np.random.Generator) -> Picture:
        return self._whole(sample).fitted(side)
