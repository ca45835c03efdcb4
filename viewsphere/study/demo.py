"""`demo`: a study small enough for a laptop."""

from pathlib import Path

from viewsphere.benchmarks.report.results import Results
from viewsphere.study.stages import run_study
from viewsphere.support.files import StrPath
from viewsphere.support.settings import Device


def demo(out: StrPath = "demo", *, workers: int | None = None, device: Device = "auto") -> Results:
    """Run the diversity study in miniature, on built-in objects and scenes."""
    return run_study(Path(__file__).with_name("demo.toml"), out, workers=workers, device=device)
