"""The pictures of one training step. They follow from the seed and the step alone."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from viewsphere.photos.files import open_picture
from viewsphere.photos.videos import Clip
from viewsphere.support.seeds import seed_of
from viewsphere.viewpoint.objective import needs_flips, needs_triplets
from viewsphere.viewpoint.pictures import Picture
from viewsphere.viewpoint.settings import Loss, ViewpointSettings
from viewsphere.viewpoint.sources import Source


class Stage(NamedTuple):
    name: str
    steps: int
    source: Source
    loss: Loss
    head_alone: bool
    #: As a share of the learning rate.
    rate: float


@dataclass
class Batches:
    settings: ViewpointSettings
    stages: list[Stage]
    #: Each with its class's number.
    clips: list[tuple[int, Clip]]

    def easy_triplets(self, stage: Stage) -> int:
        given = self.settings.easy_triplets
        return stage.steps * self.settings.references // 2 if given is None else given

    def __call__(self, job: tuple[int, int, range]) -> dict[str, list[Picture]]:
        """From a stage's number, a step within it and some of its references, to the pictures for each role."""
        stage, step = self.stages[job[0]], job[1]
        roles: dict[str, list[Picture]] = {}
        for place in job[2]:
            chance = np.random.default_rng([seed_of(self.settings.seed, stage.name), step, place])
            is_easy = step * self.settings.references + place < self.easy_triplets(stage)
            for role, picture in self._pictures(stage, is_easy, chance).items():
                roles.setdefault(role, []).append(picture)
        return roles

    def _pictures(self, stage: Stage, is_easy: bool, chance: np.random.Generator) -> dict[str, Picture]:
        source = stage.source
        samples = {"labelled": (reference := source.reference(chance))}
        if needs_triplets(stage.loss) and stage.name != "video":
            samples["positive"] = source.positive(reference, chance)
            samples["negative"] = source.negative(reference, is_easy, chance)
        load = source.scene if self.settings.is_detector else source.crop
        pictures = {role: load(sample, self.settings.side, chance) for role, sample in samples.items()}
        if source.may_flip and chance.random() < 0.5:
            pictures = {role: picture.flipped() for role, picture in pictures.items()}
        if needs_flips(stage.loss):
            pictures["flipped"] = pictures["labelled"].flipped()
        return pictures | (self._frames(chance) if stage.name == "video" else {})

    def _frames(self, chance: np.random.Generator) -> dict[str, Picture]:
        target, clip = self.clips[chance.integers(len(self.clips))]
        least, side = self.settings.video_gap, self.settings.side
        gap = chance.integers(least, min(2 * least + 1, len(clip.frames)))
        first, pictures = chance.integers(len(clip.frames) - gap), {}
        for role, number in {"anchor": first, "positive": first + 1, "negative": first + gap}.items():
            image = open_picture(clip.frames[number])
            if self.settings.is_detector:  # It finds the box itself.
                pictures[role] = Picture.unposed(image, [np.nan] * 4, [target]).fitted(side)
            else:
                pictures[role] = Picture.unposed(image, [0, 0, *image.size], [target]).crop(0, side)
        return pictures
