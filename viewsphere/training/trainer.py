"""What every kind of training shares: one step, the log, and a state that can be saved after any step."""

import math
from abc import ABC, abstractmethod
from collections.abc import Generator
from typing import Any

import numpy as np
import torch
from torch import nn

from viewsphere.support.errors import UserError
from viewsphere.support.identity import digest
from viewsphere.support.seeds import seed_of
from viewsphere.training import ranks
from viewsphere.training.devices import mixed_precision

_WARM_UP_STEPS = 30
#: The rate is constant for this share of the time, and then falls to zero.
PLATEAU_SHARE = 3 / 5


def plateau_rate(step: int, plateau_end: int, steps: int) -> float:
    """As a share of the highest rate. Up to `plateau_end` it does not depend on the run's length."""
    return min((step + 1) / _WARM_UP_STEPS, 1, (steps - step) / (steps - plateau_end))


def shared(model: nn.Module, device: torch.device, some_idle: bool = False) -> nn.Module:
    """The model with its gradients averaged over the ranks. `some_idle` allows for parts that a step leaves out."""
    if ranks.count() == 1:
        return model
    if device.type == "cuda":  # torch has no such layer for CPUs.
        from timm.layers import convert_sync_batchnorm  # torch's own would drop timm's fused activations.

        convert_sync_batchnorm(model)
    return nn.parallel.DistributedDataParallel(model, find_unused_parameters=some_idle)


class Trainer(ABC):
    """The ranks share each batch out, so their number changes neither the batches nor the schedule."""

    #: The run's length, and the last step from which a longer run could go on.
    steps: int
    branch_step: int

    def __init__(self, network: nn.Module, optimiser: torch.optim.Optimizer, seed: int, device: torch.device) -> None:
        self.network, self.optimiser, self.seed, self.device = network, optimiser, seed, device
        #: The number of steps taken, and this rank's summed loss, right answers and samples since the last line.
        self.step = 0
        self._sums = torch.zeros(3, dtype=torch.float64, device=device)
        self.log: list[dict[str, Any]] = []
        #: The weights that did best on the validation set, if there is one.
        self.best: dict[str, torch.Tensor] | None = None

    @abstractmethod
    def batches_left(self) -> Generator[Any, None, None]:
        """This rank's batch for each remaining step."""

    @abstractmethod
    def measure(self, batch: Any) -> tuple[torch.Tensor, torch.Tensor]:
        """The loss, and whether each answer was right."""

    @abstractmethod
    def plan(self, step: int) -> tuple[str, float]:
        """The stage that a step belongs to, and its learning rate."""

    @abstractmethod
    def line_title(self) -> dict[str, Any] | None:
        """If the step just taken ends a line of the log, what that line starts with."""

    def validate(self) -> float | None:
        return None

    def summary(self) -> dict[str, Any]:
        """For the finished run's record."""
        return {"train_accuracy": self.log[-1]["accuracy"]}

    def take_step(self, batch: Any) -> None:
        # Seeded afresh, a step is the same whether or not the run was resumed before it.
        torch.manual_seed(seed_of("step", self.seed, self.step, ranks.rank()))
        self.optimiser.zero_grad()
        with mixed_precision(self.device):
            loss, right = self.measure(batch)
        loss.backward()
        for group in self.optimiser.param_groups:
            group["lr"] = self.plan(self.step)[1]
        self.optimiser.step()
        self._sums[:2] += torch.stack([loss.detach() * len(right), right.sum()])
        self._sums[2] += len(right)
        self.step += 1

    def end_line(self, title: dict[str, Any]) -> None:
        loss, right, count = self._all_sums()
        if not math.isfinite(loss):
            raise UserError(f"The loss diverged by step {self.step}. Lower --learning-rate, and choose another --out.")
        self._sums.zero_()
        for buffer in self.network.buffers() if ranks.count() > 1 else ():
            torch.distributed.broadcast(buffer, 0)  # So that every rank scores with the model that is saved.
        line = title | {"step": self.step, "samples": int(count), "loss": loss / count, "accuracy": right / count}
        self.log.append(line)
        if (accuracy := self.validate()) is not None:
            line["val_accuracy"] = accuracy
            if accuracy >= max(earlier["val_accuracy"] for earlier in self.log):
                self.best = self.weights()

    def _all_sums(self) -> list[float]:
        return np.sum(ranks.gathered(self._sums.tolist()), axis=0).tolist()

    def weights(self) -> dict[str, torch.Tensor]:
        return {name: value.to("cpu", copy=True) for name, value in self.network.state_dict().items()}

    def _course(self, steps: int) -> str:
        return digest([self.plan(step) for step in range(steps)])

    def state(self) -> dict[str, Any]:
        """Every rank must call this."""
        stored = {"weights": self.weights(), "optimiser": self.optimiser.state_dict(), "sums": self._all_sums()}
        return stored | {"course": self._course(self.step), "step": self.step, "log": self.log, "best": self.best}

    def resume(self, state: dict[str, Any]) -> bool:
        """Take over a saved state, if this run would have passed through it."""
        if state["step"] > self.steps or state["course"] != self._course(state["step"]):
            return False
        self.network.load_state_dict(state["weights"])
        self.optimiser.load_state_dict(state["optimiser"])
        self._sums += self._sums.new_tensor(state["sums"]) * (ranks.rank() == 0)
        self.step, self.log, self.best = state["step"], state["log"], state["best"]
        return True
