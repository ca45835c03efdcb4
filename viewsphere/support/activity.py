"""What a running command leaves in its output folder for `status`: how far it is, and how it ended."""

import json
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

import psutil

from viewsphere.support.errors import Interrupted
from viewsphere.support.files import remove_partials, write_json

_FOLDER = ".activity"
_SECONDS_BETWEEN_SIGNS, _SILENCE = 5, 120


@dataclass
class Activity:
    name: str
    host: str = field(default_factory=socket.gethostname)
    pid: int = field(default_factory=os.getpid)
    #: "running", "done", "stopped" or "failed".
    state: str = "running"
    error: str = ""
    #: The current step of the work, and its counts since `started`.
    title: str = ""
    done: int = 0
    total: int = 0
    started: float = field(default_factory=time.time)
    updated: float = 0

    @property
    def rate(self) -> float:
        return self.done / max(self.updated - self.started, 1e-3)


_current: list[Activity] = []


def current() -> Activity | None:
    return _current[-1] if _current else None


@contextmanager
def tracking(folder: Path, name: str) -> Iterator[None]:
    activity, ended = Activity(name), threading.Event()
    path = folder / _FOLDER / f"{name}.json"

    def save() -> None:
        activity.updated = time.time()
        with suppress(OSError):  # A full disk is the work's to report.
            write_json(path, asdict(activity))

    def keep_saving() -> None:
        while not ended.wait(_SECONDS_BETWEEN_SIGNS):
            save()

    remove_partials(path.parent, path.name)
    save()
    (saver := threading.Thread(target=keep_saving, daemon=True)).start()
    _current.append(activity)
    try:
        yield
        activity.state = "done"
    except BaseException as error:
        is_fault = isinstance(error, Exception) and not isinstance(error, Interrupted)
        activity.state, activity.error = ("failed", str(error) or repr(error)) if is_fault else ("stopped", "")
        raise
    finally:
        _current.pop()
        ended.set()
        saver.join()
        save()


def activities(folder: Path) -> list[Activity]:
    """One that says that it runs, but whose process is gone or long silent, counts as stopped."""
    found = [Activity(**json.loads(path.read_bytes())) for path in sorted((folder / _FOLDER).glob("*.json"))]
    for activity in found:
        is_gone = activity.host == socket.gethostname() and not psutil.pid_exists(activity.pid)
        if activity.state == "running" and (is_gone or time.time() - activity.updated > _SILENCE):
            activity.state = "stopped"
    return found
