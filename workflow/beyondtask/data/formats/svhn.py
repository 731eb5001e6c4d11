"""SVHN's cropped digits, as MATLAB files. Its `extra` images are not used."""

from collections.abc import Sequence

import numpy as np

from beyondtask.data.reading.matlab import variables
from beyondtask.data.reading.packed import Pack, load_packed
from beyondtask.data.reading.samples import Samples, Wanted
from beyondtask.data.reading.sources import Entry
from beyondtask.errors import InputError


def recognises(entry: Entry, wanted: Wanted) -> bool:
    return entry.parts[-1] in ("train_32x32.mat", "test_32x32.mat")


def load(entries: Sequence[Entry], wanted: Wanted) -> Samples:
    return load_packed([entry for entry in entries if recognises(entry, wanted)], wanted, _decode)


def _decode(entry: Entry, content: bytes) -> Pack:
    arrays = variables(entry, content)
    pixels, labels = np.asarray(arrays.get("X")), np.ravel(arrays.get("y", ()))
    if (pixels.dtype, pixels.shape) != (np.uint8, (32, 32, 3, len(labels))):
        found = f"{len(labels)} labels for {pixels.dtype} data {pixels.shape}"
        raise InputError(f"{entry} is not a whole SVHN file (it has {found}). Get it again.")
    # The digit 0 is labelled 10.
    return pixels.transpose(3, 2, 0, 1), np.where(labels == 10, 0, labels)
