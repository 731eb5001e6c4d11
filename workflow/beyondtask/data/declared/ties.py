"""Samples that must stay on one side of any split: copies, and those with one `split_by`."""

import hashlib
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.int64]


@dataclass(frozen=True)
class Ties:
    """For each sample, the number of the first one that it is a copy of, and that it is tied to."""

    original: Numbers
    cluster: Numbers

    @classmethod
    def of(cls, original: Numbers, subjects: Iterable[Hashable] | None) -> "Ties | None":
        """None if every sample stands alone."""
        cluster = original if subjects is None else _joined(original, firsts(subjects))
        return cls(original, cluster) if (cluster != np.arange(len(cluster))).any() else None

    def across(self, is_test: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The held-out samples that are tied to a training one."""
        return is_test & np.isin(self.cluster, self.cluster[~is_test])


def firsts(keys: Iterable[Hashable]) -> Numbers:
    """For each key, where it first occurs."""
    first: dict[Hashable, int] = {}
    return np.array([first.setdefault(key, at) for at, key in enumerate(keys)], dtype=np.int64)


def original_rows(rows: NDArray[Any]) -> Numbers:
    """Where columns take few values, rows agree by chance. Such rows are no copies."""
    alone = np.arange(len(rows))
    original = firsts(
        hashlib.blake2b((row + 0.0).tobytes(), digest_size=16).digest() for row in rows
    )
    repeats = np.flatnonzero(original != alone)
    by_chance = np.full(len(repeats), float(len(rows)))  # the rows expected to equal each of them
    for column in rows.T:
        if (by_chance < 1).all():
            break
        values, counts = np.unique(column[original == alone], return_counts=True)
        by_chance *= counts[np.searchsorted(values, column[repeats])] / counts.sum()
    original[repeats[by_chance >= 1]] = repeats[by_chance >= 1]
    return original


def _joined(one: Numbers, other: Numbers) -> Numbers:
    """The first sample that each reaches by way of either tie."""
    cluster, before = np.arange(len(one)), None
    while before is None or (cluster != before).any():
        before = cluster.copy()
        for first in (one, other):
            np.minimum.at(cluster, first, cluster.copy())
            cluster = cluster[first]
    return cluster
