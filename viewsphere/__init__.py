"""Render labelled images of 3D objects, train on them, and score on unseen views and corruptions.

Names are imported on first use, so a node that lacks torch or bpy can still use the rest.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_PUBLIC = {
    "UserError": "support.errors",
    "Views": "views.ranges",
    "Camera": "views.camera",
    "Dataset": "shards.reader",
    "verify": "shards.integrity",
    "PrepareSettings": "assets.settings",
    "prepare": "assets.preparation",
    "ObjaverseSettings": "assets.downloads.settings",
    "ShapeNetSettings": "assets.downloads.settings",
    "fetch_objaverse": "assets.downloads.objaverse",
    "fetch_shapenet": "assets.downloads.shapenet",
    "fetch_study": "study.downloads",
    "RenderSettings": "render.settings",
    "render_dataset": "render.job",
    "render_part": "render.job",
    "read_status": "status",
    "JobSettings": "cluster.settings",
    **dict.fromkeys(("cancel", "wait"), "cluster.queue"),
    **dict.fromkeys(("submit_prepare", "submit_render", "submit_train", "submit_evaluate"), "cluster.commands"),
    "submit_estimator": "cluster.commands",
    "submit_study": "study.on_slurm",
    "estimate_render": "render.estimate",
    "check_machine": "doctor",
    "show_page": "show.pages",
    "TrainSettings": "training.settings",
    "train": "training.classifying",
    "Run": "training.runs",
    "EvaluateSettings": "benchmarks.settings",
    "evaluate": "benchmarks.evaluation",
    "corrupt": "benchmarks.corruptions.batches",
    "corrupt_files": "benchmarks.corrupting",
    "CorruptSettings": "benchmarks.settings",
    "ExportSettings": "benchmarks.settings",
    "fetch_weights": "benchmarks.weights",
    "Model": "benchmarks.models",
    **dict.fromkeys(("ViewpointSettings", "PredictSettings", "ScoreSettings"), "viewpoint.settings"),
    "train_estimator": "viewpoint.training",
    "load_estimator": "viewpoint.networks",
    "predict_viewpoints": "viewpoint.prediction",
    "score_viewpoints": "viewpoint.scoring",
    "Study": "study.settings",
    "run_study": "study.stages",
    "demo": "study.demo",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'viewsphere' has no attribute {name!r}")
    with import_module(".support.errors", __name__).naming_missing_extras():
        found = getattr(import_module(f".{_PUBLIC[name]}", __name__), name)
    return found if isinstance(found, type) else import_module(".support.arguments", __name__).checking(found)


def __dir__() -> list[str]:
    return __all__
