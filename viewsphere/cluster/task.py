"""What a Slurm task runs: a supervisor, and the work in a process below it.

The supervisor stays free to answer Slurm's warning at once, and outlives work that is killed.
"""

import os
import pickle
import pkgutil
import signal
import subprocess
import sys
import time
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import submitit

from viewsphere.cluster.queue import LOGS
from viewsphere.support.activity import tracking
from viewsphere.support.errors import as_command

#: Slurm warns this long before the time limit. Training needs some of it for a checkpoint.
WARNING_SECONDS = 120
_MOST_REQUEUES_AFTER_A_KILL = 3


@dataclass
class Task:
    folder: Path
    name: str
    #: As "module:function", so that the login node need not import it.
    function: str
    arguments: tuple[Any, ...]
    options: dict[str, Any] = field(default_factory=dict)

    def __call__(self) -> None:
        job, env, warned = submitit.JobEnvironment(), dict(os.environ), []
        if job.num_tasks > 1:
            ranks = submitit.helpers.TorchDistributedEnvironment()
            env |= {
                fact.upper(): str(getattr(ranks, fact)) for fact in ("master_port", "rank", "world_size", "local_rank")
            }
            env["MASTER_ADDR"] = ranks.master_addr if job.num_nodes > 1 else "127.0.0.1"
        if job.global_rank:
            signal.signal(signal.SIGUSR2, lambda *_: warned.append(True))
        command = [sys.executable, "-P", "-c", f"import {__name__} as task; task.work()"]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, env=env)
        assert self._process.stdin
        with self._process.stdin as pipe:
            pipe.write(pickle.dumps((self.folder, self.name, self.function, self.arguments, self.options)))
        # Not Popen.wait, whose lock `checkpoint` could not take from inside a signal handler.
        code = os.waitstatus_to_exitcode(os.waitpid(self._process.pid, 0)[1])
        if code == -signal.SIGKILL:
            with (self.folder / LOGS / f"{job.job_id}.kills").open("a") as kills:
                kills.write("x")
                if kills.tell() <= _MOST_REQUEUES_AFTER_A_KILL:
                    kills.flush()
                    subprocess.run(["scontrol", "requeue", job.job_id], check=False)
        if code and job.num_tasks > 1:
            # The first rank to fail ends the job, so give another the time to requeue it.
            time.sleep(WARNING_SECONDS if warned else 5)
        if code:
            sys.exit(f"{self.name} ended with status {code}")

    def checkpoint(self) -> submitit.helpers.DelayedSubmission:
        """submitit calls this when the job is about to end, and then queues what it returns."""
        if process := getattr(self, "_process", None):
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(WARNING_SECONDS // 2)
        return submitit.helpers.DelayedSubmission(
            Task(self.folder, self.name, self.function, self.arguments, self.options)
        )


def work() -> None:
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)  # Slurm's warning is the supervisor's to answer.
    folder, name, function, arguments, options = pickle.load(sys.stdin.buffer)
    with as_command(), tracking(folder, f"job {name}") if os.environ.get("RANK", "0") == "0" else nullcontext():
        pkgutil.resolve_name(function)(*arguments, **options)
