"""Training batches on the device: decoded once and kept if they fit, and otherwise decoded ahead."""

from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from viewsphere.shards.reader import Dataset
from viewsphere.support.progress import progress, say
from viewsphere.training.devices import free_memory, sent
from viewsphere.training.loading import Images, in_batches, made_ahead

# The rest is for the network, its activations and the loaders.
_SHARE_OF_MEMORY = 0.5


@dataclass
class _Encoded:
    dataset: Dataset

    def __call__(self, samples: np.ndarray) -> list[bytes]:
        return [self.dataset.encoded(sample) for sample in samples]


def decode_together(files: list[bytes], device: torch.device) -> torch.Tensor:
    """JPEG files of one size as uint8 (N, 3, H, W). On a GPU that is one call of nvJPEG."""
    from torchcodec.decoders import decode_jpeg

    return torch.stack(list(decode_jpeg(files, device=device)))


class Feed:
    def __init__(self, dataset: Dataset, device: torch.device, workers: int) -> None:
        self._dataset, self._device, self._workers = dataset, device, workers
        self._kept: torch.Tensor | None = None

    def keep_if_it_fits(self) -> None:
        count, size = len(self._dataset), self._dataset.settings["size"]
        places = (self._device, torch.device("cpu"))
        if place := next((p for p in places if 3 * count * size**2 < _SHARE_OF_MEMORY * free_memory(p)), None):
            kept = torch.empty((count, size, size, 3), dtype=torch.uint8, device=place)
            with (
                progress(f"load {self._dataset.folder.name}", count) as advance,
                closing(self.batches(in_batches(np.arange(count), size))) as batches,
            ):
                for samples, images in batches:
                    kept[samples[0] : samples[-1] + 1] = images.permute(0, 2, 3, 1)
                    advance(len(samples))
            self._kept = kept

    def batches(self, jobs: Iterable[np.ndarray]) -> Generator[tuple[np.ndarray, torch.Tensor], None, None]:
        """Each job's sample numbers, with their uint8 (N, 3, H, W) images."""
        device, dataset = self._device, self._dataset
        if self._kept is not None:
            for samples in jobs:
                chosen = self._kept.index_select(0, sent(torch.tensor(samples), self._kept.device))
                yield samples, sent(chosen, device).permute(0, 3, 1, 2)
            return
        on_device = device.type == "cuda" and dataset.settings["format"] == "jpg" and self._decodes_on_device
        with closing(made_ahead(_Encoded(dataset) if on_device else Images(dataset), jobs, self._workers)) as made:
            for samples, batch in made:
                try:
                    images = decode_together(batch, device) if on_device else sent(batch, device)
                except RuntimeError:
                    Images(dataset)(samples)  # If a sample is damaged, this names it.
                    raise
                yield samples, images

    @cached_property
    def _decodes_on_device(self) -> bool:
        """torchcodec may have been built for another CUDA than torch."""
        try:
            decode_together([self._dataset.encoded(0)], self._device)
        except (ImportError, OSError, RuntimeError) as error:
            say(f"decoding on the CPU, as the GPU's decoder does not work: {error}")
            return False
        return True
