"""Telling when two files hold one shape, so that it is never on both sides of a split."""

#: Re-encoding a mesh, with Draco for one, moves its measures by less than this.
_TOLERANCE = 0.003


def shared_geometries(shapes: dict[str, list[float]], earlier: set[str]) -> dict[str, str]:
    """Maps each geometry hash to that of its group: the shapes with nearly the same measures.

    Rounding gives some copies different hashes. A group takes one from `earlier` if it can, so that adding a copy
    moves nothing.
    """
    from scipy.spatial import KDTree

    names = sorted(shapes, key=lambda geometry: (geometry not in earlier, geometry))
    measures = [shapes[name] for name in names]
    near = KDTree(measures).query_ball_point(measures, _TOLERANCE, p=float("inf")) if names else []
    shared: dict[str, str] = {}
    for name, neighbours in zip(names, near, strict=True):
        shared[name] = name if name in earlier else shared.get(names[min(neighbours)], name)
    return shared
