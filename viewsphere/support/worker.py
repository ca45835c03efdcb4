"""The main loop of a worker process. `pool` starts it and is its only correspondent."""

import ctypes
import errno
import os
import pkgutil
import signal
import sys
import time
from multiprocessing.connection import Connection

from viewsphere.support.errors import UserError, naming_missing_extras

_PR_SET_PDEATHSIG = 1
_NOT_THE_TASKS_FAULT = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)
_parent: Connection | None = None
_unreported, _reported_at = 0, 0.0


def report_steps(count: int) -> None:
    """Count progress, which also shows that the task has not hung."""
    global _unreported, _reported_at
    _unreported += count
    if _parent and time.monotonic() - _reported_at > 0.1:  # Thousands of messages a second would tie up the parent.
        _parent.send(("steps", _unreported))
        _unreported, _reported_at = 0, time.monotonic()


def serve(descriptor: int, parent_pid: int) -> None:
    global _parent
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent_pid:
        return
    for number in (signal.SIGINT, signal.SIGUSR1, signal.SIGUSR2):  # Ctrl-C and a scheduler's warning are the parent's.
        signal.signal(number, signal.SIG_IGN)
    parent = _parent = Connection(descriptor)
    name, argument, cores, threads = parent.recv()
    if cores:
        os.sched_setaffinity(0, cores)
    try:
        with naming_missing_extras():
            handler = pkgutil.resolve_name(name)(argument, threads)
            parent.send(("ready", None))
            while True:
                parent.send(("done", handler(parent.recv())))
    except Exception as error:
        if isinstance(error, UserError) or getattr(error, "errno", None) in _NOT_THE_TASKS_FAULT:
            parent.send(("fatal", str(error)))
        else:
            # Blender wraps an add-on's whole traceback in the message, whose last lines hold the cause.
            lines = [line for line in str(error).splitlines() if line.strip() and not line.startswith("Location:")]
            parent.send(("error", f"{type(error).__name__}: {lines[-1].strip() if lines else 'no message'}"))


if __name__ == "__main__":
    # Handlers import this module by name, and must reach the copy that holds the connection.
    from viewsphere.support import worker

    worker.serve(int(sys.argv[1]), int(sys.argv[2]))
    os._exit(0)
