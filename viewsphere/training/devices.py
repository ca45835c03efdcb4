"""The device that a network runs on, and what makes it fast there."""

import ctypes
import gc
import os
import platform
import shutil
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import nn

from viewsphere.support.errors import UserError
from viewsphere.support.hardware import allotted_cores, allotted_memory
from viewsphere.support.settings import Device
from viewsphere.training import ranks
from viewsphere.training.settings import Compile

# Compiling takes a minute or so, which a shorter run would not win back.
_STEPS_WORTH_COMPILING = 10_000
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def _ranks_here() -> int:
    """torchrun's ranks share their node's cores. Slurm gives each its own."""
    return int(os.environ.get("LOCAL_WORLD_SIZE", 1))


def own_cores() -> int:
    return max(len(allotted_cores()) // _ranks_here(), 1)


def free_memory(device: torch.device) -> int:
    """In bytes, for this rank."""
    if device.type == "cuda":
        gc.collect()
        torch.cuda.empty_cache()  # What an earlier run freed would count as taken.
        return torch.cuda.mem_get_info(device)[0]
    return allotted_memory() // (ranks.count() if "SLURM_JOB_ID" in os.environ else _ranks_here())


def choose_device(device: Device) -> torch.device:
    """This rank's device. It also joins the other ranks, if there are any."""
    torch.set_num_threads(min(torch.get_num_threads(), own_cores()))
    chosen = torch.device("cpu")
    if device != "cpu" and torch.cuda.is_available():
        chosen = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
        torch.cuda.set_device(chosen)
    elif device == "gpu":
        raise UserError("torch finds no CUDA GPU. Check the driver with nvidia-smi, or use --device cpu.")
    else:
        _keep_freed_memory()
    ranks.join(chosen)
    return chosen


def _keep_freed_memory() -> None:
    """glibc returns each step's tensors to the kernel and faults them in again, which costs a tenth of the time."""
    if platform.libc_ver()[0] == "glibc":
        for option in (_TRIM_THRESHOLD, _MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, 1 << 30)


def sent(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """From pinned memory, the copy does not wait for the GPU's queue."""
    is_upload = device.type == "cuda" and not tensor.is_cuda
    return (tensor.pin_memory() if is_upload else tensor).to(device, non_blocking=is_upload)


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has it. Emulated, it would be slower than float32."""
    if device.type == "cuda":
        return torch.autocast("cuda", torch.bfloat16, torch.cuda.is_bf16_supported(including_emulation=False))
    return torch.autocast("cpu", torch.bfloat16, torch.cpu._is_avx512_bf16_supported())


def compiled(model: nn.Module, wish: Compile, device: torch.device, steps: int) -> Any:
    on_gpu = device.type == "cuda"
    has_tools = shutil.which("gcc" if on_gpu else "g++") and Path(sysconfig.get_path("include"), "Python.h").exists()
    is_possible = has_tools and (not on_gpu or torch.cuda.get_device_capability() >= (8, 0))
    if wish == "on" and not is_possible:
        raise UserError("Compiling needs g++, Python's headers and no GPU older than the A100. Use --compile off.")
    if wish == "off" or (wish == "auto" and not (on_gpu and is_possible and steps >= _STEPS_WORTH_COMPILING)):
        return model
    torch.compiler.reset()  # A study's runs would otherwise use up the allowance of recompilations.
    # A CUDA graph cannot hold the ranks' exchanges.
    fast = torch.compile(model, dynamic=False, mode="reduce-overhead" if on_gpu and ranks.count() == 1 else None)

    def forward(images: torch.Tensor) -> torch.Tensor:
        with torch._dynamo.config.patch(suppress_errors=wish == "auto"):  # If it fails, the run goes on uncompiled.
            return fast(images)

    return forward


@contextmanager
def tuned_convolutions() -> Iterator[None]:
    """cuDNN then times its algorithms for each new shape, which pays only while the shapes stay the same."""
    before, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, True
    try:
        yield
    finally:
        torch.backends.cudnn.benchmark = before
