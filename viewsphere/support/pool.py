"""Long-lived worker processes that may crash, hang or grow without taking the job with them.

multiprocessing's pools don't fit: a forked bpy hangs, a spawned one inherits a broken sys.path,
and neither can time out one native call.
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, TypeVar

import psutil

from viewsphere.support.errors import UserError
from viewsphere.support.files import cache_root
from viewsphere.support.hardware import allotted_cores

Task = TypeVar("Task")
_MOST_GROWTH = 2**31
_KILLS_A_TRY = 4
_LEAST_SCRATCH = 2**24
_KERNEL_CACHES = ("CUDA_CACHE_PATH", "OPTIX_CACHE_PATH", "MESA_SHADER_CACHE_DIR", "__GL_SHADER_DISK_CACHE_PATH")


@dataclass(frozen=True)
class Failure:
    reason: str


class _Worker:
    """One process. It is idle between its answer and the next task."""

    def __init__(self, handler: str, argument: Any, cores: list[int] | None, threads: int, gpu: str | None) -> None:
        self.setup = (handler, argument, cores, threads, gpu)
        self.scratch = tempfile.TemporaryDirectory(prefix="viewsphere-")
        self.log = Path(self.scratch.name, "log")
        env = os.environ | dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")
        env = {name: str(cache_root() / "kernels") for name in _KERNEL_CACHES} | env
        env |= {"TMPDIR": self.scratch.name} | ({} if gpu is None else {"CUDA_VISIBLE_DEVICES": gpu})
        ours, theirs = socket.socketpair()
        with theirs, self.log.open("wb") as log:
            command = [sys.executable, "-P", "-m", "viewsphere.support.worker", str(theirs.fileno()), str(os.getpid())]
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=env, pass_fds=[theirs.fileno()]
            )
        self.connection = Connection(ours.detach())
        self.job: tuple[Any, float] | None = None
        self.ready = False
        self.first_size = 0
        self.send((handler, argument, cores, threads))

    def send(self, message: Any) -> None:
        self.heard = time.monotonic()
        try:
            self.connection.send(message)
        except OSError:
            self.process.kill()  # The next receive reports it.

    def receive(self) -> tuple[str, Any]:
        self.heard = time.monotonic()
        try:
            return self.connection.recv()
        except (EOFError, OSError):
            code = self.process.wait()
            how = signal.strsignal(-code) if code < 0 else f"exit status {code}"
            last_words = self.log.read_text(errors="replace").strip().splitlines()[-1:]
            kind = "killed" if -code in (signal.SIGKILL, signal.SIGTERM) else "died"
            return kind, ": ".join([f"the worker crashed ({how})", *last_words])

    def has_grown(self) -> bool:
        size = psutil.Process(self.process.pid).memory_info().rss  # Until it is waited for, even a dead one answers.
        self.first_size = self.first_size or size
        return size > self.first_size + _MOST_GROWTH

    def stop(self) -> None:
        self.process.kill()  # bpy can crash or hang in an orderly exit, and workers hold nothing unsaved.
        self.process.wait()
        self.connection.close()
        self.scratch.cleanup()


def run_tasks(
    handler: str,
    argument: Any,
    tasks: Iterable[Task],
    *,
    workers: int,
    timeout: float,
    gpus: Sequence[str] = (),
    tries: int = 2,
    on_steps: Callable[[int], None] = lambda steps: None,
) -> Iterator[tuple[Task, Any]]:
    """Yield each task with its result or its `Failure`, in the order in which they end.

    `handler` is "module:Class". Each worker builds `Class(argument, threads)` with no time limit, since GPU kernels
    may need compiling, and then calls it on tasks. A task fails after `timeout` seconds without a step.
    A UserError in a worker, or a worker that cannot start, stops the whole job.
    """
    with suppress(OSError):  # Drivers make no missing parent folders, and can do without a cache.
        (cache_root() / "kernels").mkdir(parents=True, exist_ok=True)
    fresh = iter(tasks)
    again: deque[tuple[Task, float]] = deque()
    pool: list[_Worker] = []

    def next_job() -> tuple[Task, float] | None:
        return again.popleft() if again else next(((task, 0.0) for task in fresh), None)

    try:
        for number, (cores, threads) in enumerate(_share_cores(workers)):
            if job := next_job():
                pool.append(_Worker(handler, argument, cores, threads, gpus[number % len(gpus)] if gpus else None))
                pool[-1].job = job
        while busy := [worker for worker in pool if worker.job]:
            speaking = wait([worker.connection for worker in busy], timeout=1)
            for worker in busy:
                assert worker.job
                task, attempt = worker.job
                if worker.connection in speaking:
                    kind, content = worker.receive()
                elif worker.ready and time.monotonic() - worker.heard > timeout and not worker.connection.poll():
                    kind, content = "died", f"the worker made no progress for {timeout:g} seconds"
                else:
                    continue
                if kind == "steps":
                    on_steps(content)
                    continue
                if kind == "ready":
                    worker.ready = True
                    worker.send(task)
                    continue
                # A kill comes from outside: mostly a scheduler, sometimes the task's own hunger for memory.
                attempt += 1 / _KILLS_A_TRY if kind == "killed" else 1
                retry = kind != "done" and attempt < tries
                if kind == "fatal" or not (worker.ready or (kind == "killed" and retry)):
                    raise UserError(content if kind == "fatal" else f"A worker could not start: {content}")
                if kind != "done" and shutil.disk_usage(worker.scratch.name).free < _LEAST_SCRATCH:
                    raise UserError(
                        f"{tempfile.gettempdir()} is full. Free some space, or set TMPDIR to another folder."
                    )
                if retry:
                    again.append((task, attempt))
                worker.job = next_job()
                if worker.job and (kind != "done" or worker.has_grown()):
                    worker.stop()
                    successor = pool[pool.index(worker)] = _Worker(*worker.setup)
                    successor.job = worker.job
                elif worker.job:
                    worker.send(worker.job[0])
                else:
                    worker.stop()
                if not retry:
                    yield task, content if kind == "done" else Failure(content)
    finally:
        for worker in pool:
            worker.stop()


def _share_cores(workers: int) -> list[tuple[list[int] | None, int]]:
    """Each worker's cores and thread count. Unpinned, Blender's idle threads spin and halve the speed."""
    cores = allotted_cores()
    shares = [cores[number % len(cores) :: workers] for number in range(workers)]
    # Where Slurm grants a number of cores but not which, pinning would put every job on the same ones.
    pin = hasattr(os, "sched_getaffinity") and len(os.sched_getaffinity(0)) == len(cores)
    return [(share if pin else None, len(share)) for share in shares]
