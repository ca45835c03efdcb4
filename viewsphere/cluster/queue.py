"""Asking Slurm about an output folder's jobs. They are known by their names, so no list can go stale."""

import getpass
import re
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from viewsphere.support.errors import UserError
from viewsphere.support.files import StrPath
from viewsphere.support.seeds import name_of

#: The folder of scripts and logs inside an output folder.
LOGS = "slurm"
_SECONDS_BETWEEN_LOOKS = 5


@dataclass(frozen=True)
class Queued:
    """A job, or some tasks of an array."""

    id: str
    #: The id of its whole array.
    array: str
    stage: str
    state: str
    reason: str
    #: A hash of the work that it was given.
    work: str

    @property
    def cannot_start(self) -> bool:
        return self.reason.startswith(("PartitionConfig", "PartitionNodeLimit", "PartitionTimeLimit", "BadConstraints"))

    def __str__(self) -> str:
        mend = ". No node offers what it asks for: cancel it, and ask for less or another partition" * self.cannot_start
        return (
            f"Slurm job {self.id} ({self.stage}): {self.state.lower()} {self.reason.replace('None', '')}".strip() + mend
        )


def has_slurm() -> bool:
    return all(map(shutil.which, ("sbatch", "srun", "squeue")))


def ask_slurm(*command: str) -> str:
    if not has_slurm():
        raise UserError("There is no Slurm here: sbatch is not on PATH. Run this on a login node, or without --slurm.")
    answer = subprocess.run(command, capture_output=True, text=True)
    if answer.returncode:
        raise UserError(f"{command[0]} failed: {answer.stderr.strip()}")
    return answer.stdout


def job_name(folder: Path, stage: str) -> str:
    return f"viewsphere-{name_of(str(folder.resolve()))[:8]}-{stage}"


def queued(folder: Path, with_ending: bool = False) -> list[Queued]:
    """A job that is COMPLETING has ended, unless it is on its way back into the queue."""
    prefix = job_name(folder, "")
    listing = ask_slurm("squeue", "--noheader", "--all", f"--user={getpass.getuser()}", "--format=%j|%i|%F|%T|%r|%k")
    rows = (line.split("|", 5) for line in listing.splitlines() if line.startswith(prefix))
    jobs = [Queued(id, array, name.removeprefix(prefix), *rest) for name, id, array, *rest in rows]
    return [job for job in jobs if with_ending or job.state != "COMPLETING"]


def largest_array() -> int:
    limits = re.findall(r"MaxArraySize\s*=\s*(\d+)|max_array_tasks=(\d+)", ask_slurm("scontrol", "show", "config"))
    return max(min((int(size or tasks) for size, tasks in limits), default=1000), 1)


def cancel(folder: StrPath) -> int:
    """Stop an output folder's queued and running jobs, and count them. What they have finished stays."""
    if not Path(folder).is_dir():
        raise UserError(f"{folder} does not exist.")
    if arrays := sorted({job.array for job in queued(Path(folder), with_ending=True)}, key=int, reverse=True):
        ask_slurm("scancel", *arrays)  # The latest first, or a cancelled job would let the next one start.
    return len(arrays)


def wait(folder: StrPath) -> None:
    """Return once an output folder has no job in Slurm's queue. `read_status` then tells how they ended."""
    while jobs := queued(Path(folder), with_ending=True):
        if stuck := [job for job in jobs if job.cannot_start]:
            raise UserError(f"{stuck[0]}.")
        time.sleep(_SECONDS_BETWEEN_LOOKS)
