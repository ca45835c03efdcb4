"""Views drawn as they occur in labelled photos, by a kernel density estimate for each category."""

from collections.abc import Iterable
from pathlib import Path
from statistics import NormalDist

import numpy as np

from viewsphere.photos.pascal3d import read_any_labels
from viewsphere.support.aliases import read_aliases
from viewsphere.support.errors import UserError, some
from viewsphere.support.identity import digest
from viewsphere.support.progress import say

#: This share of views comes from a broad distribution, so that no azimuth is missing.
_BROAD_SHARE, _BROAD_SPREAD = 0.2, 20
_WIDEST_KERNEL = 10


class LikelyViews:
    def __init__(self, path: Path, aliases: Path | None, categories: Iterable[str]) -> None:
        labels = read_any_labels(path, "train")
        labels = labels[~np.isnan(labels.angles[:, :2]).any(axis=1)]
        angles, wanted = np.nan_to_num(labels.angles), set(categories)
        angles[:, ::2] = (angles[:, ::2] + 180) % 360 - 180
        paired, own = read_aliases(aliases), np.unique(labels.category).tolist()
        sources = {name: [other for other in own if name in paired.get(other, [other])] for name in sorted(wanted)}
        self._seen = {name: angles[np.isin(labels.category, others)] for name, others in sources.items() if others}
        if not self._seen:
            raise UserError(f"{path} gives no azimuth and elevation for any of: {some(sorted(wanted), 20)}.")
        if absent := sorted(wanted - self._seen.keys()):
            say(f"{path} has no angles for {some(absent, 20)}, which get views from all round. See --view-aliases.")
        self._mean = angles.mean(axis=0)
        # Silverman's rule, which would blur away the peaks of an azimuth that has several.
        self._widths = {
            name: np.minimum(1.06 * seen.std(axis=0) * len(seen) ** -0.2, _WIDEST_KERNEL)
            for name, seen in self._seen.items()
        }
        self.identity = digest([{name: seen.tolist() for name, seen in self._seen.items()}, self._mean.tolist()])

    def draw(self, category: str, uniform: list[float]) -> tuple[float, float, float]:
        """Turn five uniform numbers into an azimuth, a polar angle and a tilt."""
        noise = np.array([NormalDist().inv_cdf(max(u, 1e-9)) for u in uniform[2:]])
        if category in self._seen and uniform[0] >= _BROAD_SHARE:
            seen = self._seen[category]
            azimuth, elevation, tilt = seen[int(uniform[1] * len(seen))] + self._widths[category] * noise
        else:
            azimuth, (_, elevation, tilt) = 360 * uniform[1], self._mean + _BROAD_SPREAD * noise
        polar = 90 - min(max(float(elevation), -85), 85)
        return round(float(azimuth) % 360, 6) % 360, round(polar, 6), round(float(tilt), 6)
