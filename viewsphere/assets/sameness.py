"""Telling when two files hold one shape, so that it is never on both sides of a split."""

from collections import defaultdict

import numpy as np

#: Re-encoding a mesh, with Draco for one, moves its measures by less than this.
_TOLERANCE = 0.003


def shared_geometries(shapes: dict[str, list[float]], earlier: set[str]) -> dict[str, str]:
    """Maps each geometry hash to that of its group: the shapes with as many triangles and nearly the same measures.

    Rounding gives some copies different hashes. A group takes one from `earlier` if it can, so that adding a copy
    moves nothing.
    """
    leaders: dict[float, list[str]] = defaultdict(list)
    shared = {}
    for geometry in sorted(shapes, key=lambda geometry: (geometry not in earlier, geometry)):
        rivals = leaders[shapes[geometry][0]]
        gaps = np.abs(np.array([shapes[rival] for rival in rivals] or [[np.inf]]) - shapes[geometry]).max(axis=1)
        if gaps.min() > _TOLERANCE or geometry in earlier:
            rivals.append(geometry)
            shared[geometry] = geometry
        else:
            shared[geometry] = rivals[gaps.argmin()]
    return shared
