"""`render --estimate`: time a few samples on this machine, and predict the whole job."""

import time
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from viewsphere.render.crew import Crew
from viewsphere.render.painter import Painter
from viewsphere.render.plan import Plan, Span
from viewsphere.render.settings import RenderSettings
from viewsphere.support.errors import UserError
from viewsphere.support.files import StrPath
from viewsphere.support.pool import Failure
from viewsphere.support.settings import Device

_OBJECTS, _SAMPLES = 12, 8


@dataclass(frozen=True)
class Estimate:
    samples: int
    seconds: float
    bytes: int
    workers: int
    device: str

    def __str__(self) -> str:
        size = f"{self.bytes / 1e9:.1f} GB" if self.bytes > 1e9 else f"{self.bytes / 1e6:.1f} MB"
        time_taken = timedelta(seconds=round(self.seconds))
        return f"{self.samples:,} samples: about {time_taken} and {size}, with {self.workers} workers on {self.device}"


class Timer(Painter):
    def __call__(self, span: Span) -> tuple[float, float, str] | Failure:  # type: ignore[override]
        """Seconds and bytes for all of this object's samples, and the device."""
        start = time.perf_counter()
        self.load(self.plan.objects[span.object_index])
        loading, start = time.perf_counter() - start, time.perf_counter()
        painted = super().__call__(span)
        if self.plan.settings.engine == "raster":  # Its first frames compile shaders, which a real job does once.
            start = time.perf_counter()
            painted = super().__call__(span)
        if isinstance(painted, Failure):
            return painted
        scale = self.plan.per_object / len(span.numbers)
        return (
            loading + scale * (time.perf_counter() - start),
            scale * len(painted.chunk.data),
            painted.made_with["device"],
        )


def estimate_render(
    assets: StrPath, settings: RenderSettings, *, workers: int | None = None, device: Device = "auto"
) -> Estimate:
    """Predict the time and disk space of `render_dataset`. Nothing is written."""
    plan = Plan(Path(assets), settings)
    crew = Crew(plan, workers, device)
    count = 1 if settings.quality == "reference" and settings.engine == "cycles" else _SAMPLES
    numbers = range(0, plan.per_object, max(plan.per_object // count, 1))[:count]
    # The plan's order of objects is a shuffle, so its first ones are a fair sample.
    spans = [Span(index, numbers) for index in range(min(max(_OBJECTS, crew.workers), len(plan.objects)))]
    results = [result for _, result in crew.run(f"{__name__}:Timer", spans, "time samples")]
    if not (timed := [result for result in results if not isinstance(result, Failure)]):
        raise UserError(f"No object could be drawn: {results[0].reason}.")
    seconds, size, devices = zip(*timed, strict=True)
    scale = len(plan.objects) / len(timed)
    samples = len(plan.objects) * plan.per_object
    return Estimate(samples, scale * sum(seconds) / crew.workers, round(scale * sum(size)), crew.workers, devices[0])
