"""What an output was made from, so that a rerun continues it and never mixes it with something else."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from viewsphere.support.errors import UserError, some
from viewsphere.support.files import read_record, write_json

_FORMAT_VERSION = 1


def digest(content: Any) -> str:
    """A hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def require_same(folder: Path, stored: dict[str, Any], wanted: dict[str, Any]) -> None:
    """Refuse to continue `folder` with other settings or inputs, naming the differences."""
    if changes := list(_differences(stored, json.loads(json.dumps(wanted)), "")):
        raise UserError(
            f"{folder} was made from other settings or inputs: {some(changes)}. "
            "Choose another --out, or delete that folder to make it again."
        )


def continue_output(record: Path, maker: str, inputs: dict[str, Any]) -> None:
    """Note what an output of the command `maker` is made from, or refuse one that was made from something else."""
    if record.exists():
        require_same(record.parent, read_record(record, maker, _FORMAT_VERSION)["inputs"], inputs)
    write_json(record, {"format_version": _FORMAT_VERSION, "inputs": inputs})


def _differences(old: Any, new: Any, name: str) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            inner = f"{name} {key}".strip()
            if key in old and key in new:
                yield from _differences(old[key], new[key], inner)
            else:
                yield f"{inner} was {'removed' if key in old else 'added'}"
    elif old != new:
        yield f"{name} has changed" if len(str(old)) > 60 else f"{name} was {old!r} and is now {new!r}"
