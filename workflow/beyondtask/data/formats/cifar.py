"""The official batches of CIFAR-10 and CIFAR-100, in the Python version or the binary one."""

import io
import pickle
import re
from collections.abc import Sequence
from functools import partial

import numpy as np

from beyondtask.data.reading.array_pickles import load_arrays
from beyondtask.data.reading.packed import Pack, load_packed
from beyondtask.data.reading.samples import Samples, Wanted
from beyondtask.data.reading.sources import Entry
from beyondtask.errors import InputError

_PIXELS = 3 * 32 * 32
# By the number of classes. Of the labels that each image has, the last is read.
_NAMES = {10: "data_batch_[1-5]|test_batch", 100: "train|test"}
_LABELS = {10: ("labels",), 100: ("coarse_labels", "fine_labels")}


def recognises(entry: Entry, wanted: Wanted) -> bool:
    names = _NAMES[len(wanted.classes or ())]
    return bool(re.fullmatch(names, entry.parts[-1].removesuffix(".bin")))


def load(entries: Sequence[Entry], wanted: Wanted) -> Samples:
    decode = partial(_decode, _LABELS[len(wanted.classes or ())])
    return load_packed([entry for entry in entries if recognises(entry, wanted)], wanted, decode)


def _decode(label_keys: Sequence[str], entry: Entry, content: bytes) -> Pack:
    try:
        if entry.parts[-1].endswith(".bin"):
            rows = np.frombuffer(content, np.uint8).reshape(-1, len(label_keys) + _PIXELS)
            pixels, labels = rows[:, -_PIXELS:], rows[:, -_PIXELS - 1].astype(np.int64)
        else:
            batch = load_arrays(io.BytesIO(content))
            pixels, labels = np.asarray(batch["data"]), np.asarray(batch[label_keys[-1]], np.int64)
        if pixels.dtype != np.uint8 or pixels.shape != (len(labels), _PIXELS):
            raise ValueError(f"it has {len(labels)} labels for {pixels.dtype} data {pixels.shape}")
    except (pickle.UnpicklingError, EOFError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{entry} is not a whole CIFAR batch ({error}). Get it again.") from None
    return pixels.reshape(-1, 3, 32, 32), labels
