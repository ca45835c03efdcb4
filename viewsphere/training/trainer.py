"""The optimisation: its schedule, one epoch, and a state that can be saved."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import nn

from viewsphere.support.errors import UserError
from viewsphere.support.seeds import seed_of
from viewsphere.training.loading import shifted
from viewsphere.training.models import Classifier, mixed_precision
from viewsphere.training.settings import TrainSettings

_WARM_UP_STEPS = 30


def plateau_epochs(epochs: int) -> int:
    """The rate is constant for this many epochs, and then falls to zero.

    Up to here a run does not depend on its length, so a longer one can take over its state.
    """
    return epochs * 3 // 5


class Trainer:
    def __init__(
        self, settings: TrainSettings, targets: np.ndarray, classes: int, size: int, device: torch.device
    ) -> None:
        self.settings, self.device = settings, device
        self.steps_an_epoch = math.ceil(len(targets) / settings.batch_size)
        self._targets = torch.from_numpy(targets).to(device)
        torch.manual_seed(seed_of("weights", settings.seed))
        self.model = Classifier(settings, classes, size).to(device)
        self._optimiser = torch.optim.AdamW(self.model.parameters(), weight_decay=settings.weight_decay, fused=True)
        #: One entry for each finished epoch.
        self.log: list[dict[str, float]] = []
        #: The weights of the best epoch on the validation set, if there is one.
        self.best: dict[str, torch.Tensor] | None = None

    def rate(self, step: int) -> float:
        epochs = self.settings.epochs
        left = (epochs * self.steps_an_epoch - step) / ((epochs - plateau_epochs(epochs)) * self.steps_an_epoch)
        return self.settings.learning_rate * min((step + 1) / _WARM_UP_STEPS, 1, left)

    def train_epoch(self, batches: Iterable[tuple[np.ndarray, torch.Tensor]]) -> dict[str, float]:
        epoch = len(self.log)
        torch.manual_seed(seed_of("epoch", self.settings.seed, epoch))
        self.model.train()
        sums, count = torch.zeros(2, device=self.device), 0
        for step, (samples, images) in enumerate(batches, epoch * self.steps_an_epoch):
            targets = self._targets[torch.from_numpy(samples).to(self.device, non_blocking=True)]
            with mixed_precision(self.device):
                scores = self.model(shifted(images.to(self.device, non_blocking=True), self.settings.shift))
                loss = nn.functional.cross_entropy(scores, targets)
            self._optimiser.zero_grad()
            loss.backward()
            self._optimiser.param_groups[0]["lr"] = self.rate(step)
            self._optimiser.step()
            sums += torch.stack([loss.detach() * len(samples), (scores.argmax(dim=1) == targets).sum()])
            count += len(samples)
        mean_loss, accuracy = (sums / count).tolist()
        if not math.isfinite(mean_loss):
            raise UserError(f"The loss diverged in epoch {epoch + 1}. Lower --learning-rate, and choose another --out.")
        self.log.append({"epoch": epoch + 1, "samples": count, "loss": mean_loss, "accuracy": accuracy})
        return self.log[-1]

    def weights(self) -> dict[str, torch.Tensor]:
        return {name: value.to("cpu", copy=True) for name, value in self.model.network.state_dict().items()}

    def state(self) -> dict[str, Any]:
        stored = {"weights": self.weights(), "optimiser": self._optimiser.state_dict()}
        return stored | {"epochs": self.settings.epochs, "log": self.log, "best": self.best}

    def resume(self, state: dict[str, Any]) -> bool:
        """Take over a saved state, if this run would have passed through it."""
        epochs = (state["epochs"], self.settings.epochs)
        if epochs[0] != epochs[1] and len(state["log"]) > plateau_epochs(min(epochs)):
            return False
        self.model.network.load_state_dict(state["weights"])
        self._optimiser.load_state_dict(state["optimiser"])
        self.log, self.best = state["log"], state["best"]
        return True
