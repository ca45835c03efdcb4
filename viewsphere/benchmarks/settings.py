"""What `evaluate` can be asked for."""

from pathlib import Path

from pydantic import PositiveInt

from viewsphere.support.settings import Settings

RESULTS = "results.json"


class EvaluateSettings(Settings):
    corruptions: bool = False
    """Also score under the 19 corruptions, at five severities each."""
    subset: PositiveInt = 640
    """At most this many images of each data set are corrupted, balanced by category and scene."""
    seed: int = 0
    """Chooses the subset and the corruptions' randomness."""
    aliases: Path | None = None
    """A CSV file with the columns dataset and model, which pairs class names that differ."""
