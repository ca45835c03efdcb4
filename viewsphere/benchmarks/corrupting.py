"""The `corrupt` command: corrupted copies of pictures, as files."""

import io
import itertools
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from viewsphere.benchmarks.corruptions.names import REVISION
from viewsphere.benchmarks.samples import Job, Stored, batches_of, corrupted
from viewsphere.benchmarks.settings import CORRUPTED, CorruptSettings
from viewsphere.photos.folder import Pictures
from viewsphere.shards.layout import DESCRIPTION
from viewsphere.shards.reader import Dataset
from viewsphere.support.files import StrPath, write_bytes
from viewsphere.support.hardware import worker_count
from viewsphere.support.identity import continue_output
from viewsphere.support.progress import progress
from viewsphere.support.settings import Device
from viewsphere.training.devices import choose_device
from viewsphere.training.lifecycle import writing

_ENCODINGS = {"png": {"format": "png", "compress_level": 1}, "jpg": {"format": "jpeg", "quality": 85}}


def corrupt_files(
    images: StrPath,
    out: StrPath,
    settings: CorruptSettings | None = None,
    *,
    workers: int | None = None,
    device: Device = "auto",
) -> int:
    """Write OUT/corruption/severity/name for a picture, a folder of them or a data set. Returns how many there are."""
    settings, source, folder = settings or CorruptSettings(), Path(images), Path(out)
    data = Dataset(source) if (source / DESCRIPTION).exists() else Pictures(source)
    names, chosen = _file_names(data, settings.format), choose_device(device)
    inputs = {"images": data.identity, "seed": settings.seed, "format": settings.format, "revision": REVISION}
    kinds = list(itertools.product(settings.names, settings.severities))

    def save(path: Path, image: np.ndarray) -> None:
        Image.fromarray(image).save(file := io.BytesIO(), **_ENCODINGS[settings.format])  # type: ignore[arg-type]
        write_bytes(path, file.getvalue())

    with (
        writing(folder, CORRUPTED, "corrupt"),
        ThreadPoolExecutor(worker_count(workers)) as threads,
        progress(f"corrupt {source.name}", len(kinds) * len(data)) as advance,
    ):
        continue_output(folder / CORRUPTED, "corrupt", inputs)
        for samples in batches_of(data, np.arange(len(data))):
            batch = None
            for name, severity in kinds:
                paths = [folder / name / str(severity) / names[sample] for sample in samples]
                if not all(map(Path.exists, paths)):
                    job = Job(name, samples, severity)
                    batch = batch or [run.to(chosen) for run in Stored(data)(job)]
                    runs = (
                        run.permute(0, 2, 3, 1).contiguous().cpu() for run in corrupted(batch, job, data, settings.seed)
                    )
                    list(threads.map(save, paths, (image for run in runs for image in run.numpy())))
                advance(len(samples))
    return len(kinds) * len(data)


def _file_names(data: Dataset | Pictures, extension: str) -> list[str]:
    keys = list(map(data.key, range(len(data))))
    if isinstance(data, Dataset):
        folders = [name.replace("/", "_").replace("..", "_") for name in data.classes]
        return [f"{folders[target]}/{key}.{extension}" for target, key in zip(data.targets, keys, strict=True)]
    stems = [os.path.splitext(key)[0] for key in keys]  # noqa: PTH122
    uses = Counter(stems)
    return [f"{stem if uses[stem] == 1 else key}.{extension}" for stem, key in zip(stems, keys, strict=True)]
