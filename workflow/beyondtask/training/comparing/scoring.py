"""What a run keeps of each held-out sample's loss, so that tables can count their chance."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

BLOCKS = 30

Losses = Mapping[str, NDArray[Any]]  # of each held-out sample, by the measure that is their mean


def scored(losses: Losses, trivial: Losses, clusters: NDArray[Any] | None) -> dict[str, Any]:
    """Its share of a run's result. `trivial` are those of a prediction that ignores its input."""
    noise, theirs = (
        {name: noise_of(own[name], clusters) for name in own} for own in (losses, trivial)
    )
    means = {name: float(np.mean(values)) for name, values in trivial.items()}
    return {"noise": noise, "trivial": {"measures": means, "noise": theirs}}


def noise_of(losses: NDArray[Any], clusters: NDArray[Any] | None = None) -> list[float]:
    """A term for each block of samples. Their squares sum to the variance of the mean loss.

    Every run has the same blocks, so the terms of a difference are the differences of the terms.
    Samples that belong together share a block.
    """
    units = (
        np.arange(len(losses)) if clusters is None else np.unique(clusters, return_inverse=True)[1]
    )
    blocks = np.random.RandomState(0).permutation(units.max() + 1)[units] % BLOCKS
    sums = np.bincount(blocks, losses - np.mean(losses, dtype=float))
    scale = np.sqrt(len(sums) / max(1, len(sums) - 1)) / len(losses)
    return [float(f"{term:.5g}") for term in scale * sums]


def majority_errors(training: NDArray[Any], held_out: NDArray[Any]) -> NDArray[Any]:
    """In percent, of always naming the commonest class of the training labels."""
    return 100.0 * (held_out != np.bincount(training).argmax())
