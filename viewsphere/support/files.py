"""Outputs that are never seen half written, and never written by two processes."""

import fcntl
import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import platformdirs

from viewsphere.support.errors import UserError

StrPath = str | os.PathLike[str]
_PARTIAL = ".partial"


def cache_root() -> Path:
    """Where every cache lives. VIEWSPHERE_CACHE moves it."""
    return Path(os.environ.get("VIEWSPHERE_CACHE") or platformdirs.user_cache_dir("viewsphere")).expanduser()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write `path` under a temporary name, and rename it once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.urandom(8).hex()}{_PARTIAL}")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


def write_json(path: Path, content: Any) -> None:
    write_bytes(path, json.dumps(content, indent=1, allow_nan=False).encode())


def read_record(path: Path, maker: str, version: int) -> dict[str, Any]:
    """Read the JSON file that describes an output of the command `maker`."""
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


@contextmanager
def claiming(folder: Path, marker: str) -> Iterator[None]:
    """Be the only writer of `folder`, which must be empty or hold `marker` from an earlier run.

    The kernel holds the lock, so it ends with the process, however that ends.
    """
    lock_file = folder / f".{marker}.lock"
    ours = lock_file.exists() or (folder / marker).exists()
    if not ours and folder.is_dir() and any(not entry.name.startswith(".") for entry in folder.iterdir()):
        raise UserError(f"{folder} already holds other files. Choose an empty or new folder for --out.")
    folder.mkdir(parents=True, exist_ok=True)
    with lock_file.open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"Another process is writing {folder}. Wait for it, or choose another --out.") from None
        for left_over in folder.glob(f".*{_PARTIAL}"):
            left_over.unlink()
        yield
