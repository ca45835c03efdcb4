"""Submitting stages of tasks, each of which waits for the one before."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import submitit

from viewsphere.cluster.queue import LOGS, ask_slurm, job_name, largest_array, queued
from viewsphere.cluster.settings import JobSettings
from viewsphere.cluster.task import WARNING_SECONDS, Task
from viewsphere.support.claims import adopt, claiming
from viewsphere.support.errors import UserError
from viewsphere.support.identity import digest
from viewsphere.support.progress import say

_MOST_TIME_LIMITS = 200


@dataclass(frozen=True)
class Stage:
    name: str
    tasks: list[Task]
    job: JobSettings
    #: Whether its task runs as one process for each GPU and node.
    has_ranks: bool = False
    #: Whether it does all that the stage before left undone, and so starts however that ended.
    catches_up: bool = False

    def request(self) -> dict[str, Any]:
        """As submitit's Slurm executor names them."""
        job, ranks = self.job, max(self.job.gpus, 1) if self.has_ranks else 1
        asked = {
            "partition": job.partition,
            "account": job.account,
            "time": job.time,
            "nodes": job.nodes if self.has_ranks else 1,
            "ntasks_per_node": ranks,
            "cpus_per_task": max(job.cpus // ranks, 1),
            "mem": f"{round(1024 * (job.memory_gb or 2 * job.cpus))}M",
            "gpus_per_node": job.gpus,
        }
        return {name: value for name, value in asked.items() if value}


def submit(folder: Path, marker: str, stages: list[Stage], dry_run: bool) -> list[str]:
    """Queue what is not queued yet, and describe each stage in a line. `marker` is the output's record."""
    work = digest(repr([(task.function, task.arguments, task.options) for stage in stages for task in stage.tasks]))[
        :16
    ]
    if dry_run:
        return [_described(stage, "would be submitted") for stage in stages]
    most = largest_array()
    adopt(folder, marker)
    with claiming(folder / LOGS, "submission"):
        jobs = [job for job in queued(folder) if job.reason != "DependencyNeverSatisfied"]
        if any(job.work != work for job in jobs):
            raise UserError(f"{folder} has jobs in the queue with other settings. Run `viewsphere cancel` on it first.")
        alive = {stage.name: sorted({job.array for job in jobs if job.stage == stage.name}) for stage in stages}
        last_alive = max((number for number, stage in enumerate(stages) if alive[stage.name]), default=-1)
        lines, submitted = [], []
        try:
            for number, stage in enumerate(stages):
                if number > last_alive:
                    before = alive[stages[number - 1].name] if number else []
                    for start in range(0, len(stage.tasks), most):
                        submitted.append(_submit_array(folder, stage, stage.tasks[start : start + most], before, work))
                        alive[stage.name].append(submitted[-1])
                state = (
                    "submitted as" if number > last_alive else "already queued as" if alive[stage.name] else "has ended"
                )
                lines.append(_described(stage, f"{state} {' '.join(alive[stage.name])}".strip()))
        except BaseException:
            if submitted:  # Half a chain would run, and look as if the rest were coming.
                ask_slurm("scancel", *reversed(submitted))
            raise
    say(f"`viewsphere status` on {folder} shows the progress, and the logs are in its {LOGS}/.")
    return lines


def _submit_array(folder: Path, stage: Stage, tasks: list[Task], before: list[str], work: str) -> str:
    executor = submitit.SlurmExecutor(folder / LOGS, max_num_timeout=_MOST_TIME_LIMITS)
    extra: dict[str, Any] = {"requeue": True, "kill-on-invalid-dep": "yes", **stage.job.extra}
    if before:
        extra["dependency"] = ":".join(["afterany" if stage.catches_up else "afterok", *before])
    executor.update_parameters(
        **stage.request(),
        job_name=job_name(folder, stage.name),
        comment=work,
        signal_delay_s=WARNING_SECONDS,
        stderr_to_stdout=True,
        additional_parameters=extra,
        # Some versions of srun do not inherit the cores, and none ends the other ranks when one dies.
        srun_args=[f"--cpus-per-task={stage.request()['cpus_per_task']}", "--kill-on-bad-exit"],
    )
    site = {name: value for name, value in os.environ.items() if name == "SLURM_CONF"}
    try:
        with submitit.helpers.clean_env():  # Inside a job, its own allocation would leak into the new one.
            os.environ.update(site)
            return executor.submit_array(tasks)[0].job_id.split("_")[0]
    except submitit.core.utils.FailedJobError as error:
        raise UserError(f"Slurm refused the {stage.name} stage: {str(error).strip()}") from error


def _described(stage: Stage, state: str) -> str:
    request = " ".join(f"{name}={value}" for name, value in (stage.request() | stage.job.extra).items())
    return f"{stage.name}: {len(stage.tasks)} x ({request}) {state}"
