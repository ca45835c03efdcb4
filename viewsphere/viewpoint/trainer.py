"""An estimator's steps, stage after stage."""

import bisect
import itertools
from collections.abc import Generator
from contextlib import closing
from typing import Any

import torch

from viewsphere.support.errors import UserError
from viewsphere.support.seeds import seed_of
from viewsphere.training import ranks
from viewsphere.training.loading import made_ahead
from viewsphere.training.runs import Run
from viewsphere.training.trainer import PLATEAU_SHARE, Trainer, plateau_rate, shared
from viewsphere.viewpoint.angles import apart
from viewsphere.viewpoint.batches import Batches
from viewsphere.viewpoint.networks import build
from viewsphere.viewpoint.objective import needs_triplets, objective
from viewsphere.viewpoint.pictures import Picture
from viewsphere.viewpoint.scoring import WITHIN

_STEPS_A_LINE = 100


class EstimatorTrainer(Trainer):
    def __init__(self, batches: Batches, classes: list[str], device: torch.device, workers: int) -> None:
        self._batches, self._workers, self._settings = batches, workers, (settings := batches.settings)
        if settings.references < ranks.count():
            raise UserError(f"{ranks.count()} ranks need batches of at least as many pictures. Raise --batch-size.")
        *self._starts, self.steps = itertools.accumulate((stage.steps for stage in batches.stages), initial=0)
        plateau = self._starts[-1] + int(PLATEAU_SHARE * batches.stages[-1].steps)
        self.branch_step = plateau if settings.schedule == "plateau" else self.steps

        torch.manual_seed(seed_of("weights", settings.seed))
        self.model = build(settings, classes, first_weights=not settings.start_from).to(device)
        if settings.start_from:
            self.model.load_state_dict(Run(settings.start_from).weights())
        self._forward = shared(self.model, device, some_idle=True)
        super().__init__(self.model, torch.optim.Adam(self.model.parameters(), fused=True), settings.seed, device)

    def _place(self, step: int) -> tuple[int, int]:
        """A step's stage, and its number within that."""
        number = bisect.bisect_right(self._starts, step) - 1
        return number, step - self._starts[number]

    def batches_left(self) -> Generator[dict[str, list[Picture]], None, None]:
        own = range(ranks.rank(), self._settings.references, ranks.count())
        jobs = ((*self._place(step), own) for step in range(self.step, self.steps))
        with closing(made_ahead(self._batches, jobs, self._workers)) as made:
            yield from (batch for _, batch in made)

    def measure(self, batch: dict[str, list[Picture]]) -> tuple[torch.Tensor, torch.Tensor]:
        stage = self._batches.stages[self._place(self.step)[0]]
        roles, detection_loss, scale = self._forward(batch, stage.head_alone)
        with torch.autocast(self.device.type, enabled=False):
            # As in the paper, the head sees no photo's angles before it has learnt from the renders.
            weight = 0 if stage.name == "detector" and self._settings.real else 1
            loss = weight * objective(stage.loss, roles, scale) + detection_loss
        own = roles["left"]
        is_right = apart(own.scores[:, 0].argmax(dim=1), own.angles[:, 0]) < WITHIN
        return loss, is_right[~own.angles[:, 0].isnan()]

    def plan(self, step: int) -> tuple[str, float]:
        number, within = self._place(step)
        stage = self._batches.stages[number]
        is_constant = self._settings.schedule == "constant"
        shape = 1 if is_constant else plateau_rate(within, int(PLATEAU_SHARE * stage.steps), stage.steps)
        easy = min(self._batches.easy_triplets(stage), (within + 1) * self._settings.references)
        facts = f"{stage.name} {stage.head_alone}" + (f" {easy}" if needs_triplets(stage.loss) else "")
        return facts, self._settings.learning_rate * stage.rate * shape

    def line_title(self) -> dict[str, Any] | None:
        number, within = self._place(self.step - 1)
        stage = self._batches.stages[number]
        return {"stage": stage.name} if (within + 1) % _STEPS_A_LINE == 0 or within + 1 == stage.steps else None
