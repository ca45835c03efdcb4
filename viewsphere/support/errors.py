"""Mistakes that a user can mend, and their wording."""

import difflib
import signal
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

_EXTRAS = {
    "render": ("bpy", "cv2", "DracoPy", "meshopt", "moderngl", "OpenEXR", "trimesh"),
    "cluster": ("submitit",),
    "train": ("torch", "torchvision", "timm", "imagecorruptions", "av", "sklearn", "tensorboard", "torchcodec"),
}
_SYSTEM_LIBRARIES = """{error}
Blender and OpenCV need these system libraries, even with no display.
  Debian, Ubuntu: sudo apt-get install libx11-6 libxrender1 libxfixes3 libxi6 libxkbcommon0 libsm6 libice6 \
libxext6 libgl1 libxt6 libxxf86vm1 libglib2.0-0
  Without root: micromamba create -p ~/viewsphere-libs -c conda-forge xorg-libx11 xorg-libxrender xorg-libxfixes \
xorg-libxi libxkbcommon xorg-libsm xorg-libice xorg-libxext libgl xorg-libxt xorg-libxxf86vm libglib
    then: export LD_LIBRARY_PATH=~/viewsphere-libs/lib"""


class UserError(Exception):
    """Its message names the cause and the mend. The command line prints it without a traceback."""


class Interrupted(UserError):
    """A signal asked the work to stop, and it did so where it can carry on."""


@contextmanager
def as_command() -> Iterator[None]:
    """For a whole process: errors end it with one message, and SIGTERM lets it clean up."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    try:
        with naming_missing_extras():
            yield
    except UserError as error:
        sys.exit(f"viewsphere: {error}")
    except OSError as error:
        sys.exit(f"viewsphere: {error.strerror or error}" + (f": {error.filename}" if error.filename else ""))


@contextmanager
def naming_missing_extras() -> Iterator[None]:
    """Turn the failed import of an optional dependency into the command that installs it."""
    try:
        yield
    except ImportError as error:
        if "cannot open shared object file" in str(error):
            raise UserError(_SYSTEM_LIBRARIES.format(error=error)) from error
        if error.name == "bpy" and sys.version_info[:2] not in ((3, 11), (3, 13)):
            raise UserError("This step needs Blender, whose bpy wheel exists for Python 3.11 and 3.13 only.") from error
        for extra, modules in _EXTRAS.items():
            if error.name in modules:
                mend = f"Run: pip install 'viewsphere[{extra}]'"
                raise UserError(f"This step needs {error.name}, from the '{extra}' extra. {mend}") from error
        raise


def unknown(what: str, name: str, known: Iterable[str]) -> UserError:
    """The error for a name that is not among `known`, with the nearest ones."""
    known = sorted(known)
    # LVIS tells senses apart in brackets, so "car" is far from "car_(automobile)" in spelling.
    longer = sorted(
        (other for other in known if other.startswith(f"{name.lower()}_")), key=lambda other: "(" not in other
    )
    near = longer[:3] or difflib.get_close_matches(name.lower(), known, n=3)
    hint = f"Did you mean {' or '.join(map(repr, near))}?" if near else f"Choose from: {some(known, 20)}."
    return UserError(f"There is no {what} {name!r}. {hint}")


def some(names: Iterable[object], most: int = 5) -> str:
    """The first few names of a list that may be long."""
    listed = [str(name) for name in names]
    return ", ".join(listed[:most]) + (f" and {len(listed) - most} more" if len(listed) > most else "")


def with_reasons(reasons: Mapping[str, str]) -> str:
    return some(f"{name} ({why})" for name, why in reasons.items())
