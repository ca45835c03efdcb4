"""Ranges of viewpoints: naming them, drawing from them and testing membership."""

import math
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from viewsphere.support.errors import UserError, unknown

LEVELS = {
    "fixed": "azimuth=180,polar=90",
    "extra-restricted": "azimuth=252:360,polar=72:144",
    "restricted": "azimuth=144:360,polar=36:144",
    "full": "azimuth=0:360,polar=0:180",
    "held-out": "not azimuth=144:360,polar=36:144",
}
_NUMBER = r"[-+]?\d+(?:\.\d+)?"
_SPAN = re.compile(rf"(azimuth|polar)=({_NUMBER})(?::({_NUMBER}))?")
_ROUNDING = 1e-8  # Stored angles are rounded, which must not push one out of its range.


class Box(NamedTuple):
    """Azimuth starts in [0, 360), and ends past 360 where it wraps."""

    azimuth_from: float
    azimuth_to: float
    polar_from: float
    polar_to: float


@dataclass(frozen=True)
class Views:
    """A box of azimuth and polar angles, or everything outside one."""

    box: Box
    outside: bool = False

    @classmethod
    def parse(cls, text: str) -> "Views":
        """Read a level's name, `azimuth=A:B,polar=C:D` (either part may be left out), or `not` before either."""
        text = " ".join(text.lower().split())
        if text.startswith("not "):
            inner = cls.parse(text.removeprefix("not "))
            views = replace(inner, outside=not inner.outside)
            if not views.boxes:
                raise UserError(f"The view range {text!r} is empty.")
            return views
        if "=" not in text:
            if (level := re.sub("[ _]", "-", text)) not in LEVELS:
                raise unknown("view level", text, LEVELS)
            return cls.parse(LEVELS[level])
        spans: dict[str, tuple[float, float]] = {}
        for part in text.replace(" ", "").split(","):
            if not (span := _SPAN.fullmatch(part)) or span[1] in spans:
                raise UserError(f"Cannot read the view range {text!r}. Write it like azimuth=300:60,polar=45:90.")
            spans[span[1]] = float(span[2]), float(span[3] or span[2])
        (start, end), (top, bottom) = spans.get("azimuth", (0.0, 360.0)), spans.get("polar", (0.0, 180.0))
        if not 0 <= top <= bottom <= 180:
            raise UserError(f"In the view range {text!r}, polar must rise within 0 (above) to 180 (below).")
        if abs(end - start) > 360:
            raise UserError(f"In the view range {text!r}, azimuth spans more than 360 degrees.")
        width = 360.0 if end - start == 360 else (end - start) % 360
        start = 0.0 if width == 360 else start % 360
        return cls(Box(round(start, 9), round(start + width, 9), top, bottom))

    def __str__(self) -> str:
        """The one spelling of this range, which is its level's name if it has one."""
        start, end, top, bottom = self.box
        spans = {"azimuth": (start, end if end <= 360 else end - 360), "polar": (top, bottom)}
        text = ",".join(f"{name}={':'.join(dict.fromkeys(f'{x:.10g}' for x in span))}" for name, span in spans.items())
        text = f"not {text}" if self.outside else text
        return next((name for name, level in LEVELS.items() if level == text), text)

    @cached_property
    def boxes(self) -> list[Box]:
        """Disjoint boxes that make up the range."""
        if not self.outside:
            return [self.box]
        start, end, top, bottom = self.box
        parts = [Box(0, 360, 0, top), Box(0, 360, bottom, 180), Box(end, start + 360, top, bottom)]
        return [box for box in parts if box.azimuth_to > box.azimuth_from and box.polar_to > box.polar_from]

    @property
    def is_symmetric(self) -> bool:
        """Whether the mirror image of each of its views lies in it too."""
        return (
            self.box.azimuth_to - self.box.azimuth_from == 360
            or (self.box.azimuth_from + self.box.azimuth_to) % 360 == 0
        )

    def contains(self, azimuth: Any, polar: Any) -> Any:
        """Takes two numbers, or two arrays of one shape."""
        start, end, top, bottom = self.box
        inside = (azimuth - start + _ROUNDING) % 360 <= end - start + 2 * _ROUNDING
        return (inside & (polar >= top - _ROUNDING) & (polar <= bottom + _ROUNDING)) ^ self.outside

    def distance(self, azimuth: Any, polar: Any) -> Any:
        """Degrees along the sphere from each of two arrays' views to the nearest one in the range."""
        import numpy as np  # The command line imports this module, and must start quickly.

        own, closeness = np.radians(polar), []
        for start, end, top, bottom in self.boxes:
            from_middle = np.abs((azimuth - (start + end) / 2 + 180) % 360 - 180)
            level = np.sin(own) * np.cos(np.radians(np.maximum(from_middle - (end - start) / 2, 0)))
            ends = np.radians([top, bottom])
            for other in (*ends, np.clip(np.arctan2(level, np.cos(own)), *ends)):
                closeness.append(np.cos(own) * np.cos(other) + level * np.sin(other))
        return np.degrees(np.arccos(np.clip(np.max(closeness, axis=0), -1, 1))) * ~self.contains(azimuth, polar)

    def draw(self, which: float, across: float, down: float, by_area: bool = False) -> tuple[float, float]:
        """Turn three uniform numbers into an azimuth and a polar angle, uniform in angle or over the sphere."""

        def height(polar: float) -> float:
            return -math.cos(math.radians(polar)) if by_area else polar

        sizes = [(b.azimuth_to - b.azimuth_from) * (height(b.polar_to) - height(b.polar_from)) for b in self.boxes]
        left = which * sum(sizes)
        for box, size in zip(self.boxes, sizes, strict=True):  # noqa: B007
            if (left := left - size) < 0:
                break
        level = height(box.polar_from) + down * (height(box.polar_to) - height(box.polar_from))
        polar = math.degrees(math.acos(-level)) if by_area else level
        azimuth = box.azimuth_from + across * (box.azimuth_to - box.azimuth_from)
        return round(azimuth % 360, 9) % 360, round(float(min(max(polar, box.polar_from), box.polar_to)), 9)
