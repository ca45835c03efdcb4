"""Showing batches to models, with the batches shared out among the ranks."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from itertools import islice
from typing import Any

import numpy as np

from viewsphere.training import ranks
from viewsphere.training.loading import made_ahead

#: From a job and its batch to a row for each sample.
Answerer = Callable[[Any, Any], np.ndarray]


def predict_groups(
    groups: Sequence[tuple[Sequence[Answerer], Sequence[Any]]],
    make: Callable[[Any], Any],
    workers: int,
    advance: Callable[[Any], None] = lambda job: None,
    finish: Callable[[Any, Any], Any] = lambda job, batch: batch,
) -> Generator[list[np.ndarray], None, None]:
    """For each group of models and jobs: each model's answers to the batches, joined in order.

    `make(job)` runs in the workers, and `finish` here. Each whole batch goes to exactly one rank, so the number of
    ranks changes no answer.
    """
    first, step = ranks.rank(), ranks.count()
    own_jobs = [job for _, jobs in groups for job in jobs[first::step]]
    with closing(made_ahead(make, own_jobs, workers)) as batches:  # Left open, its workers would hold up the exit.
        for models, jobs in groups:
            own = []
            for job, batch in islice(batches, len(jobs[first::step])):
                batch = finish(job, batch)
                own.append([model(job, batch) for model in models])
                for _ in range(step):
                    advance(job)
            everyone = ranks.gathered(own)
            in_order = [everyone[number % step][number // step] for number in range(len(jobs))]
            yield [np.concatenate(answers) for answers in zip(*in_order, strict=True)]
