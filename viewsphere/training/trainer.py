"""The optimisation: its schedule, one step, and a state that can be saved after any step."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import nn

from viewsphere.support.errors import UserError
from viewsphere.support.seeds import seed_of
from viewsphere.training import ranks
from viewsphere.training.loading import epoch_batches, shifted
from viewsphere.training.models import Classifier, mixed_precision
from viewsphere.training.settings import TrainSettings

_WARM_UP_STEPS = 30


def plateau_epochs(epochs: int) -> int:
    """The rate is constant for this many epochs, and then falls to zero.

    Up to here a run does not depend on its length, so a longer one can take over its state.
    """
    return epochs * 3 // 5


class Trainer:
    """The ranks share each batch out, so their number changes neither the batches nor the schedule."""

    def __init__(
        self, settings: TrainSettings, targets: np.ndarray, classes: int, size: int, device: torch.device
    ) -> None:
        self.settings, self.device = settings, device
        self.steps_an_epoch = math.ceil(len(targets) / settings.batch_size)
        if len(targets) // self.steps_an_epoch < 2 * ranks.count():
            raise UserError(
                f"{ranks.count()} ranks need batches of at least {2 * ranks.count()} images. Raise --batch-size."
            )
        self._targets = torch.from_numpy(targets).to(device)
        torch.manual_seed(seed_of("weights", settings.seed))
        self.model = Classifier(settings, classes, size).to(device)
        self._shared: nn.Module = self.model
        if ranks.count() > 1:
            if device.type == "cuda":  # torch has no such layer for CPUs.
                from timm.layers import convert_sync_batchnorm  # torch's own would drop timm's fused activations.

                convert_sync_batchnorm(self.model)
            self._shared = nn.parallel.DistributedDataParallel(self.model)
        self._optimiser = torch.optim.AdamW(self.model.parameters(), weight_decay=settings.weight_decay, fused=True)
        #: The number of steps taken, and this rank's summed loss, right answers and samples in the current epoch.
        self.step = 0
        self._sums = torch.zeros(3, dtype=torch.float64, device=device)
        #: One entry for each finished epoch.
        self.log: list[dict[str, float]] = []
        #: The weights of the best epoch on the validation set, if there is one.
        self.best: dict[str, torch.Tensor] | None = None

    def batches_left(self) -> Iterator[np.ndarray]:
        """This rank's samples for each remaining step."""
        first, done = divmod(self.step, self.steps_an_epoch)
        for epoch in range(first, self.settings.epochs):
            batches = epoch_batches(len(self._targets), self.settings.batch_size, self.settings.seed, epoch)
            yield from (batch[ranks.rank() :: ranks.count()] for batch in batches[done if epoch == first else 0 :])

    def rate(self) -> float:
        epochs = self.settings.epochs
        left = (epochs * self.steps_an_epoch - self.step) / ((epochs - plateau_epochs(epochs)) * self.steps_an_epoch)
        return self.settings.learning_rate * min((self.step + 1) / _WARM_UP_STEPS, 1, left)

    def take_step(self, samples: np.ndarray, images: torch.Tensor) -> None:
        # Seeded afresh, a step is the same whether or not the run was resumed before it.
        torch.manual_seed(seed_of("step", self.settings.seed, self.step, ranks.rank()))
        targets = self._targets[torch.from_numpy(samples.copy()).to(self.device, non_blocking=True)]
        self._shared.train()
        with mixed_precision(self.device):
            scores = self._shared(shifted(images.to(self.device, non_blocking=True), self.settings.shift))
            loss = nn.functional.cross_entropy(scores, targets)
        self._optimiser.zero_grad()
        loss.backward()
        self._optimiser.param_groups[0]["lr"] = self.rate()
        self._optimiser.step()
        self._sums[:2] += torch.stack([loss.detach() * len(samples), (scores.argmax(dim=1) == targets).sum()])
        self._sums[2] += len(samples)
        self.step += 1

    def end_epoch(self) -> dict[str, float]:
        loss, right, count = self._all_sums()
        if not math.isfinite(loss):
            raise UserError(
                f"The loss diverged in epoch {len(self.log) + 1}. Lower --learning-rate, and choose another --out."
            )
        self._sums.zero_()
        for buffer in self.model.buffers() if ranks.count() > 1 else ():
            torch.distributed.broadcast(buffer, 0)  # So that every rank scores with the model that is saved.
        self.log.append(
            {"epoch": len(self.log) + 1, "samples": int(count), "loss": loss / count, "accuracy": right / count}
        )
        return self.log[-1]

    def _all_sums(self) -> list[float]:
        return np.sum(ranks.gathered(self._sums.tolist()), axis=0).tolist()

    def weights(self) -> dict[str, torch.Tensor]:
        return {name: value.to("cpu", copy=True) for name, value in self.model.network.state_dict().items()}

    def state(self) -> dict[str, Any]:
        """Every rank must call this."""
        stored = {"weights": self.weights(), "optimiser": self._optimiser.state_dict(), "sums": self._all_sums()}
        return stored | {"epochs": self.settings.epochs, "step": self.step, "log": self.log, "best": self.best}

    def resume(self, state: dict[str, Any]) -> bool:
        """Take over a saved state, if this run would have passed through it."""
        epochs = (state["epochs"], self.settings.epochs)
        if epochs[0] != epochs[1] and state["step"] > plateau_epochs(min(epochs)) * self.steps_an_epoch:
            return False
        self.model.network.load_state_dict(state["weights"])
        self._optimiser.load_state_dict(state["optimiser"])
        self._sums += self._sums.new_tensor(state["sums"]) * (ranks.rank() == 0)
        self.step, self.log, self.best = state["step"], state["log"], state["best"]
        return True
