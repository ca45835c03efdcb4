"""How many workers draw a plan, and on which devices."""

from collections.abc import Collection, Iterator
from typing import Any

from viewsphere.render.plan import Plan, Span
from viewsphere.support.hardware import allotted_cores, allotted_gpus, worker_count
from viewsphere.support.pool import run_tasks
from viewsphere.support.progress import progress
from viewsphere.support.settings import Device

_SECONDS_AN_IMAGE = 600


class Crew:
    def __init__(self, plan: Plan, workers: int | None, device: Device) -> None:
        self._plan = plan
        self._gpus = [] if device == "cpu" else allotted_gpus()
        self._on_gpu = device == "gpu" or bool(self._gpus)
        # Two Cycles workers keep a GPU busy. Raster workers mostly encode, so it takes every core.
        usual = min(2 * len(self._gpus), len(allotted_cores())) if plan.settings.engine == "cycles" else None
        self.workers = worker_count(workers, usual)

    def run(self, handler: str, spans: Collection[Span], title: str) -> Iterator[tuple[Span, Any]]:
        timeout = _SECONDS_AN_IMAGE * max(self._plan.settings.size / 256, 1) ** 2
        with progress(title, sum(len(span.numbers) for span in spans)) as advance:
            job = (self._plan, self._on_gpu)
            yield from run_tasks(
                handler, job, spans, workers=self.workers, timeout=timeout, gpus=self._gpus, on_steps=advance
            )
