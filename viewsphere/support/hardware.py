"""The cores and GPUs that this process was given, which on a cluster are not all that the node has."""

import os
import shutil
import subprocess
from pathlib import Path

import psutil

from viewsphere.support.errors import UserError


def allotted_cores() -> list[int]:
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else list(range(os.cpu_count() or 1))
    # Not every Slurm site binds a job to the cores that it asked for.
    return cores[: int(os.environ.get("SLURM_CPUS_PER_TASK") or len(cores))]


def allotted_memory() -> int:
    """Bytes that this process may still take. A job or a container is killed at its limit, whatever the node has."""
    own = Path("/proc/self/cgroup").read_text().splitlines() if Path("/proc/self/cgroup").exists() else []
    limits = []
    for _, controllers, path in (line.split(":", 2) for line in own):
        group = Path("/sys/fs/cgroup", controllers, path.lstrip("/"))
        files = (
            folder / name for folder in (group, *group.parents) for name in ("memory.max", "memory.limit_in_bytes")
        )
        limits += [int(text) for file in files if file.is_file() and (text := file.read_text().strip()).isdigit()]
    megabytes = int(os.environ.get("SLURM_MEM_PER_NODE") or 0)
    megabytes = megabytes or int(os.environ.get("SLURM_MEM_PER_CPU") or 0) * len(allotted_cores())
    limits += [megabytes << 20] if megabytes else []
    used = psutil.Process().memory_info().rss
    return min([psutil.virtual_memory().available, *(limit - used for limit in limits)])


def allotted_gpus() -> list[str]:
    """NVIDIA GPUs, each as it would be named in CUDA_VISIBLE_DEVICES."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        names = [name.strip() for name in visible.split(",")]
        return [name for name in names if name.isdigit() or name.startswith(("GPU-", "MIG-"))]
    if not shutil.which("nvidia-smi"):
        return []
    listing = subprocess.run(
        ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"], capture_output=True, text=True
    )
    return [line for line in listing.stdout.split() if line.startswith("GPU-")]


def worker_count(asked: int | None, default: int | None = None) -> int:
    if asked is not None and asked < 1:
        raise UserError(f"workers must be at least 1, not {asked}.")
    return asked or default or len(allotted_cores())
