"""Outputs that are never seen half written."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import platformdirs

from viewsphere.support.errors import UserError

StrPath = str | os.PathLike[str]
#: The record of every command that scores.
RESULTS = "results.json"
_PARTIAL = ".partial"


def cache_root() -> Path:
    """Where every cache lives. VIEWSPHERE_CACHE moves it."""
    return Path(os.environ.get("VIEWSPHERE_CACHE") or platformdirs.user_cache_dir("viewsphere")).expanduser()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write `path` under a temporary name, and rename it once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name[:200]}.{os.urandom(6).hex()}{_PARTIAL}")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        error.filename = str(path)  # A failed write names no file, or the temporary one.
        raise
    finally:
        with suppress(OSError):
            partial.unlink()


def remove_partials(folder: Path, name: str = "*") -> None:
    """Remove what a killed writer of the file `name` left. Only the file's one writer may."""
    for partial in folder.glob(f".{name}.*{_PARTIAL}"):
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


def write_json(path: Path, content: Any) -> None:
    write_bytes(path, json.dumps(content, indent=1, allow_nan=False).encode())


def read_record(path: Path, maker: str, version: int) -> dict[str, Any]:
    """Read the JSON file that describes an output of the command `maker`."""
    if not path.is_file() and any(path.parent.glob(f".{path.name}.lock")):
        raise UserError(f"{path.parent} is not made yet. `viewsphere status` on it tells how far it is.")
    if not path.is_file():
        raise UserError(f"{path.parent} has no {path.name}. Give a folder that `viewsphere {maker}` made.")
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        found = record["format_version"]
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is damaged, or was not made by `viewsphere {maker}` ({error!r}).") from error
    if found != version:
        raise UserError(f"{path} has format version {found}, and this viewsphere reads {version}. Upgrade viewsphere.")
    return record


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
