"""Which way a mesh file's up and front point."""

import re

import numpy as np

_AXIS = re.compile(r"=?([+-]?)([XYZ])([+-]?)")


def parse_axis(text: str) -> str | None:
    """ "+Y" from "y", "Y+" and the like, or None."""
    match = _AXIS.fullmatch(re.sub("[\u2212\u2013]", "-", text).replace(" ", "").upper())
    return f"{match[1] or match[3] or '+'}{match[2]}" if match and not (match[1] and match[3]) else None


def vector(axis: str) -> np.ndarray:
    return np.eye(3)["XYZ".index(axis[1])] * (1 if axis[0] == "+" else -1)


def axis_name(direction: np.ndarray) -> str:
    along = int(np.abs(direction).argmax())
    return ("+" if direction[along] > 0 else "-") + "XYZ"[along]


def settle(up: str, front: str, usual_up: str) -> tuple[str, str]:
    """Fill in whichever of the two axes is not known."""
    up = up or next(axis for axis in (usual_up, "+Y", "+Z") if axis[1] not in front)
    return up, front or ("-Y" if up[1] == "Z" else "+Z")


def file_to_world(up: str, front: str) -> np.ndarray:
    """(3, 3) rotation that takes `up` to +Z and `front` to -Y."""
    back, above = -vector(front), vector(up)
    return np.array([np.cross(back, above), back, above])
