"""What the `load` of every format returns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beyondtask.data.reading.sources import Entry

Image = NDArray[np.uint8]  # (channels, height, width)


@dataclass(frozen=True)
class Wanted:
    """What the dataset's kind or settings say about its images."""

    channels: int
    size: int
    classes: Sequence[str] | None  # None when the source decides
    options: Mapping[str, Any] = field(default_factory=dict)  # that only its format knows
    levels: tuple[float, float] | None = None  # of deep images: the values that become 0 and 255


@dataclass(frozen=True)
class Samples:
    classes: Sequence[str]
    labels: NDArray[np.int64]
    is_test: NDArray[np.bool_] | None  # None when the source has no split
    content: str  # a digest of all that was read
    # Given sample numbers, yields (position among them, image), in any order.
    read: Callable[[NDArray[np.int64]], Iterator[tuple[int, NDArray[Any]]]]
    notes: Sequence[str] = ()
    targets: NDArray[np.float64] | None = None  # a number for each image, instead of classes
    roles: Mapping[str, Sequence[str]] | None = None  # its own base, validation and novel classes
    columns: Sequence[str] = ()  # of a table, whose rows `read` yields in place of images
    groups: Mapping[str, Sequence[str]] | None = None  # of classes, if the source has them
    files: Sequence[Entry] = ()  # of its images or, if they are too many, of some
    rows: NDArray[np.float64] | None = None  # of a table: the features of every sample
    subjects: Sequence[str] | None = None  # each sample's cell under `split_by`
    corrected: Sequence[str] = ()  # the keys of the corrections that changed what was read
