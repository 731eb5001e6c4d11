"""How much a few-shot accuracy owes to the samples that its classes happen to have."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from beyondtask.training.comparing.scoring import noise_of


def noise_of_episodes(
    drawn: NDArray[Any], hits: NDArray[Any], labels: NDArray[Any], shots: int
) -> list[float]:
    """The terms of `noise_of`, in points, by a jackknife over the samples within each class.

    A sample answers for its own hit as a query, and for all those of an episode that it supports.
    """
    classes, size = np.unique(labels, return_inverse=True)[1], len(labels)
    support, queries = drawn[..., :shots].reshape(len(drawn), -1), drawn[..., shots:]
    of_support = np.broadcast_to(hits.sum(1, keepdims=True), support.shape)
    excess = np.zeros(size)
    for rows, right, answers in ((queries, hits, 1), (support, of_support, hits.shape[1])):
        sums = np.bincount(rows.ravel(), right.ravel(), size)
        counts = answers * np.bincount(rows.ravel(), minlength=size)
        usual = np.bincount(classes, sums) / np.bincount(classes, counts).clip(min=1)
        excess += sums - counts * usual[classes]
    # Of the answers that involve its class, the share in which a sample has no part.
    without = 1 - (shots + 1 / drawn.shape[1]) / np.bincount(classes)[classes]
    return noise_of(100 * size * excess / (hits.size * without))
