"""Read chosen rows of prepared images or cached features, and hold no others in memory."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beyondtask.data.declared.ties import Ties
from beyondtask.store.records import Stored

BOTH = "train and test"  # few-shot learning splits the classes instead
BYTES_PER_READ = 2**26


def stored_ties(stored: Stored, split: str) -> Ties | None:
    """Those of prepared data, or of its features."""
    if "train_ties.npy" not in stored.record["files"]:
        return None
    splits = ("train", "test") if split == BOTH else (split,)
    return Ties(*np.hstack([np.load(stored.file(f"{name}_ties.npy")) for name in splits]))


def held_out_clusters(stored: Stored) -> NDArray[np.int64] | None:
    return ties.cluster if (ties := stored_ties(stored, "test")) else None


class StoredRows:
    """The rows of `classes` in `<split>_<kind>.npy`. Labels are positions in `classes`.

    `for_episodes` keeps one of each set of copies, so that no query is its own example. So does
    `BOTH`, which only few-shot learning reads.
    """

    def __init__(
        self,
        stored: Stored,
        kind: str,
        split: str,
        classes: Sequence[int] | None = None,
        *,
        for_episodes: bool = False,
    ) -> None:
        splits = ("train", "test") if split == BOTH else (split,)
        self._paths = [stored.file(f"{name}_{kind}.npy") for name in splits]
        labels = [np.load(stored.file(f"{name}_labels.npy")) for name in splits]
        self._starts = np.cumsum([0, *map(len, labels)])
        self.labels, self._rows = np.concatenate(labels), np.arange(self._starts[-1])
        if (for_episodes or split == BOTH) and (ties := stored_ties(stored, split)):
            self._rows = np.sort(np.unique(ties.original, return_index=True)[1])
        if classes is not None:
            position = np.full(self.labels.max() + 1, -1)
            position[list(classes)] = np.arange(len(classes))
            self.labels = position[self.labels]
            self._rows = self._rows[self.labels[self._rows] >= 0]
        self.labels = self.labels[self._rows]
        first = np.load(self._paths[0], mmap_mode="r")
        self._shape, self._dtype = first.shape[1:], first.dtype
        self._row_bytes = math.prod(self._shape) * first.itemsize
        self.bytes = len(self.labels) * self._row_bytes

    def read(self, positions: NDArray[np.int64] | None = None) -> NDArray[Any]:
        rows = self._rows if positions is None else self._rows[positions]
        values = np.empty((len(rows), *self._shape), self._dtype)
        file_of = np.searchsorted(self._starts, rows, side="right") - 1
        for number, path in enumerate(self._paths):
            here = np.flatnonzero(file_of == number)
            for part in np.array_split(here, len(here) * self._row_bytes // BYTES_PER_READ + 1):
                # A map that stayed open would count every page that it touched as our memory.
                values[part] = np.load(path, mmap_mode="r")[rows[part] - self._starts[number]]
        return values
