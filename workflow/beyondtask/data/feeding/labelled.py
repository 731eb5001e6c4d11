"""Samples for a device: kept on it while they fit, and otherwise read ahead from the disk."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from beyondtask.data.store.rows import BYTES_PER_READ, StoredRows, stored_ties
from beyondtask.data.store.selection import set_some_aside
from beyondtask.store.records import Stored

LARGEST_RESIDENT_BYTES = 2**31  # on a CPU
RESIDENT_SHARE = 0.6  # of a GPU's free memory
READERS, BATCHES_AHEAD = 4, 16

# Runs that are trained together share one copy, for as long as any of them holds it.
_resident: WeakValueDictionary[tuple[Any, ...], Tensor] = WeakValueDictionary()


@dataclass(frozen=True, eq=False)
class Labelled:
    """Inputs and their labels. Images are kept as uint8, and handed out as floats in [0, 1]."""

    inputs: Tensor | StoredRows
    labels: Tensor
    rows: Tensor | None = None  # of `inputs`, one for each label; by default, all in order
    transform: Callable[[Tensor, Tensor], Tensor] | None = None  # of inputs and their positions

    @property
    def device(self) -> torch.device:
        return self.labels.device

    @property
    def on_disk(self) -> bool:
        return isinstance(self.inputs, StoredRows)

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, positions: Tensor, read: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """`read` holds these inputs as they are stored, if they were read ahead."""
        if read is None and isinstance(self.inputs, Tensor):
            read = self.inputs[self._rows(positions)]
        elif read is None:
            [read] = self.read_ahead(positions, len(positions))
        inputs = read if read.is_floating_point() else read / 255
        if self.transform:
            inputs = self.transform(inputs, positions)
        return inputs, self.labels[positions]

    def batches(self, size: int, start: int = 0) -> Iterator[tuple[Tensor, Tensor]]:
        everything = torch.arange(start, len(self), device=self.device)
        if self.on_disk:
            return map(self.take, everything.split(size), self.read_ahead(everything, size))
        return map(self.take, everything.split(size))

    def read_ahead(self, positions: Tensor, size: int) -> Iterator[Tensor]:
        """The stored inputs at `positions`, on the device, `size` at a time."""
        assert isinstance(self.inputs, StoredRows)
        rows = [batch.numpy() for batch in self._rows(positions).cpu().split(size)]
        return (_sent(values, self.device) for values in _ahead(self.inputs.read, rows))

    def _rows(self, positions: Tensor) -> Tensor:
        return positions if self.rows is None else self.rows[positions]


def read_split(
    data: Stored,
    split: str,
    device: torch.device,
    classes: Sequence[int] | None = None,
    *,
    resident: bool = True,  # False for a single pass
) -> Labelled:
    """A split of a prepared dataset, or `BOTH`. With `classes`, only those, numbered in order."""
    stored = StoredRows(data, "images", split, classes)
    labels = torch.from_numpy(stored.labels).to(device)
    key = data.folder.absolute(), split, device, classes and tuple(classes)
    inputs = _resident.get(key) if resident else None
    if resident and inputs is None and stored.bytes <= _room(device):
        inputs = _resident[key] = _whole(stored, device)
    return Labelled(stored if inputs is None else inputs, labels)


def resident_bytes() -> int:
    """Of the samples that runs share."""
    return sum(inputs.nbytes for inputs in _resident.values())


def set_aside(
    data: Labelled, fraction: float, prepared: Stored | None
) -> tuple[Labelled, Labelled]:
    """What is left to train on, and that share of each class to validate on: alike in every run.

    `data` is the training split of `prepared`, whose ties are kept.
    """
    labels, random = data.labels.cpu().numpy(), np.random.RandomState(0)
    orders = [random.permutation(np.flatnonzero(labels == label)) for label in np.unique(labels)]
    ties = stored_ties(prepared, "train") if prepared else None
    is_aside = set_some_aside(orders, fraction, ties.cluster if ties else None)

    def part(chosen: NDArray[np.bool_]) -> Labelled:
        positions = torch.from_numpy(np.flatnonzero(chosen)).to(data.device)
        return Labelled(data.inputs, data.labels[positions], data._rows(positions))

    return part(~is_aside), part(is_aside)


def _room(device: torch.device) -> float:
    if device.type != "cuda":
        return LARGEST_RESIDENT_BYTES
    torch.cuda.empty_cache()
    return RESIDENT_SHARE * torch.cuda.mem_get_info(device)[0]


def _whole(stored: StoredRows, device: torch.device) -> Tensor:
    """In pieces, so that the host never holds what is meant for a GPU."""
    count, first = len(stored.labels), torch.from_numpy(stored.read(np.arange(1)))
    whole = first.new_empty(count, *first.shape[1:], device=device)
    size = max(1, BYTES_PER_READ // first.nbytes)
    for rows, piece in zip(torch.arange(count).split(size), whole.split(size), strict=True):
        piece.copy_(torch.from_numpy(stored.read(rows.numpy())))
    return whole


def _ahead(read: Callable[[Any], NDArray[Any]], batches: Iterable[Any]) -> Iterator[NDArray[Any]]:
    with ThreadPoolExecutor(READERS) as readers:
        pending: deque[Future[NDArray[Any]]] = deque()
        for batch in batches:
            pending.append(readers.submit(read, batch))
            if len(pending) > BATCHES_AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _sent(values: NDArray[Any], device: torch.device) -> Tensor:
    """From pinned memory, a copy joins the GPU's queue and the host does not wait."""
    tensor = torch.from_numpy(values)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor
