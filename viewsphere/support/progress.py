"""Progress and time left, on standard error: a bar on a terminal, plain lines in a log."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich import progress as bars
from rich.console import Console

from viewsphere.support.activity import Activity, current

_SECONDS_BETWEEN_LINES = 20


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function that counts finished steps, for the user and for `status`."""
    activity = current() or Activity(title)
    activity.title, activity.done, activity.total, activity.started = title, 0, total, time.time()
    with _shown(title, total) as show:

        def advance(steps: int) -> None:
            activity.done = min(activity.done + steps, total)
            show(steps)

        yield advance
    activity.total = 0


@contextmanager
def _shown(title: str, total: int) -> Iterator[Callable[[int], None]]:
    if not total or os.environ.get("RANK", "0") != "0":
        yield lambda steps: None
    elif sys.stderr.isatty():
        name = bars.TextColumn("{task.description}", markup=False)
        left = bars.TimeRemainingColumn(elapsed_when_finished=True)
        with bars.Progress(
            name, bars.BarColumn(), bars.MofNCompleteColumn(), left, console=Console(stderr=True)
        ) as bar:
            task = bar.add_task(title, total=total)
            yield lambda steps: bar.advance(task, steps)
    else:
        start = last = time.monotonic()
        done = 0

        def advance(steps: int) -> None:
            nonlocal done, last
            done, now = min(done + steps, total), time.monotonic()
            if done and now - last > _SECONDS_BETWEEN_LINES:
                say(f"{title}: {done}/{total}, {timedelta(seconds=round((now - start) * (total / done - 1)))} left")
                last = now

        say(f"{title}: 0/{total}")
        yield advance
        say(f"{title}: done in {timedelta(seconds=round(time.monotonic() - start))}")
