"""`doctor`: what works on this machine, and how to mend what doesn't."""

import platform
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from viewsphere import __version__
from viewsphere.render.settings import RenderSettings
from viewsphere.support.errors import UserError
from viewsphere.support.files import cache_root
from viewsphere.support.hardware import allotted_cores, allotted_gpus
from viewsphere.support.pool import Failure, run_tasks


@dataclass(frozen=True)
class Finding:
    subject: str
    works: bool
    #: What was found, or else the fault and its mend.
    detail: str

    def __str__(self) -> str:
        return (
            f"{'ok     ' if self.works else 'FAILED '}{self.subject}: {textwrap.indent(self.detail, ' ' * 7).strip()}"
        )


def check_machine() -> list[Finding]:
    """Start each part for real, in a process of its own, since a broken driver can abort one."""
    gpus = allotted_gpus()
    machine = f"viewsphere {__version__}, Python {platform.python_version()}, {len(allotted_cores())} cores"
    findings = [
        Finding("machine", True, f"{machine}, {len(gpus) or 'no'} NVIDIA GPUs allotted, caches in {cache_root()}"),
        _probe("Blender and its system libraries (prepare, Cycles on the CPU)", "cycles"),
        _probe("EGL and Mesa (raster on the CPU)", "raster"),
        _probe("torch (train, evaluate)", "torch", gpus[:1]),
    ]
    return findings + [
        _probe(f"{engine} on GPU {gpu}", engine, [gpu]) for gpu in gpus for engine in ("cycles", "raster")
    ]


def _probe(subject: str, part: str, gpus: Sequence[str] = ()) -> Finding:
    try:
        ((_, found),) = run_tasks(f"{__name__}:Probe", bool(gpus), [part], workers=1, timeout=1800, gpus=gpus, tries=1)
    except UserError as error:
        return Finding(subject, False, str(error))
    return Finding(subject, False, found.reason) if isinstance(found, Failure) else Finding(subject, True, found)


@dataclass
class Probe:
    gpu: bool
    threads: int

    def __call__(self, part: str) -> str:
        if part == "torch":
            import torch

            from viewsphere.training.devices import choose_device

            device = choose_device("gpu" if self.gpu else "cpu")
            torch.ones(1, device=device).item()
            return f"torch {torch.__version__} on {torch.cuda.get_device_name() if self.gpu else 'the CPU'}"
        from viewsphere.render.engine import open_engine

        engine = open_engine(RenderSettings(views="full", size=32, engine=part), self.gpu, self.threads)
        return ", ".join(f"{name} {value}" for name, value in engine.made_with.items())
