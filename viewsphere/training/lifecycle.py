"""What surrounds training and scoring: the claim on the output, and stopping cleanly on a signal."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from viewsphere.support.activity import tracking
from viewsphere.support.claims import claiming
from viewsphere.training import ranks

#: Schedulers warn with any of these before they end a job.
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1, signal.SIGUSR2)


@contextmanager
def writing(folder: Path, marker: str, name: str) -> Iterator[None]:
    """Rank 0 claims the folder and reports on the work, for all ranks."""
    with ExitStack() as stack:

        def begin() -> None:
            stack.enter_context(claiming(folder, marker))
            stack.enter_context(tracking(folder, name))

        ranks.by_leader(begin)
        yield


@contextmanager
def noting_signals() -> Iterator[threading.Event]:
    """Yields an event that a stop signal sets, in place of ending the process."""
    asked = threading.Event()
    numbers = STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, lambda *_: asked.set()) for number in numbers}
    try:
        yield asked
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
