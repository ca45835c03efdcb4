"""What a Slurm job can ask for."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt

from viewsphere.support.settings import Settings


def _minutes(value: Any) -> Any:
    """Also takes Slurm's own HOURS:MINUTES:SECONDS and DAYS-HOURS:MINUTES:SECONDS, which TOML may read as a time."""
    if match := re.fullmatch(r"(?:(\d+)-)?(\d+):(\d\d):(\d\d)", str(value).strip()):
        days, hours, minutes, seconds = (int(part or 0) for part in match.groups())
        return (days * 24 + hours) * 60 + minutes + bool(seconds)
    return value


#: These go into a batch script, where a line break would start a command.
_Word = Annotated[str, Field(pattern=r"^[^\s\"']+$")]


class JobSettings(Settings):
    partition: _Word | None = None
    """The default is the site's."""
    account: _Word | None = None
    """The default is the site's."""
    time: Annotated[int, BeforeValidator(_minutes), Field(ge=3)] = 240
    """Minutes, or HOURS:MINUTES:SECONDS. A job that runs out of time is queued again, and carries on."""
    cpus: PositiveInt = 8
    """Cores on each node."""
    memory_gb: PositiveFloat | None = None
    """Memory on each node. The default is 2 GB a core."""
    gpus: NonNegativeInt = 0
    """GPUs on each node."""
    nodes: PositiveInt = 1
    """Nodes that train or evaluate together."""
    parts: PositiveInt = 8
    """Jobs that a render is shared out among."""
    extra: dict[str, str] = Field(default_factory=dict)
    """Further options of sbatch, such as qos or constraint."""
