"""The two coiling spirals of Section 3.5.1."""

from functools import cache

import numpy as np

PER_CLASS, TRAINING = 1000, 1600


def two_spirals(noise: str, seed: int, *, mirrored: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Points (2000, 2) and labels, shuffled. The first 1600 are for training, and are standard.

    The "thesis" noise is Gaussian with σ = 1.5. The "released" one is uniform on [0, 0.5].
    The author's are `mirrored`: one class is the other's negation, noise included, and they are
    standardised before they are split. Most held-out points then mirror a training point.
    """
    random, count = np.random.RandomState(seed), 2 * PER_CLASS
    angle = 4 * np.pi * np.sqrt(random.rand(count))
    points = np.stack([-angle * np.cos(angle), angle * np.sin(angle)], axis=1)
    points += 1.5 * random.randn(count, 2) if noise == "thesis" else 0.5 * random.rand(count, 2)
    places = random.permutation(count)
    labels = places % 2
    points = (points[places // 2] if mirrored else points) * (1 - 2 * labels[:, None])
    measured = points if mirrored else points[:TRAINING]
    return (points - measured.mean(0)) / measured.std(0), labels


@cache
def training_pairs(noise: str) -> tuple[np.ndarray, np.ndarray]:
    """For each pair of training points at seed 0: its length, and whether it is within a class."""
    points, labels = two_spirals(noise, 0)
    first, second = np.triu_indices(TRAINING, k=1)
    return np.hypot(*(points[first] - points[second]).T), labels[first] == labels[second]
