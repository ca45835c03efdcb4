"""Showing batches to models, with the batches shared out among the ranks."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from itertools import islice
from typing import Any

import numpy as np
import torch

from viewsphere.training import ranks
from viewsphere.training.loading import made_ahead
from viewsphere.training.models import Classifier


def predict_groups(
    groups: Sequence[tuple[Sequence[Classifier], Sequence[Any]]],
    make: Callable[[Any], torch.Tensor],
    workers: int,
    advance: Callable[[int], None] = lambda steps: None,
) -> Generator[list[np.ndarray], None, None]:
    """For each group of models and jobs: each model's classes for the batches `make(job)`, joined in order.

    Each whole batch goes to exactly one rank, so the number of ranks changes no answer.
    """
    first, step = ranks.rank(), ranks.count()
    own_jobs = [job for _, jobs in groups for job in jobs[first::step]]
    with closing(made_ahead(make, own_jobs, workers)) as batches:  # Left open, its workers would hold up the exit.
        for models, jobs in groups:
            own = []
            for _, images in islice(batches, len(jobs[first::step])):
                own.append([model.predict(images).numpy() for model in models])
                advance(len(images) * step)
            everyone = ranks.gathered(own)
            in_order = [everyone[number % step][number // step] for number in range(len(jobs))]
            yield [np.concatenate(answers) for answers in zip(*in_order, strict=True)]
