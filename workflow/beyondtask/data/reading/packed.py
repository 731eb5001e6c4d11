"""Datasets whose official files each pack many images, or their labels."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from beyondtask.data.reading.samples import Samples, Wanted
from beyondtask.data.reading.sources import Entry, read_entries
from beyondtask.errors import InputError, some_of
from beyondtask.store.hashing import digest

Pack = tuple[NDArray[np.uint8], NDArray[np.integer]]  # images and their labels
HELD_OUT = ("test", "t10k")  # how the names of such files start


def load_packed(
    files: Sequence[Entry], wanted: Wanted, decode: Callable[[Entry, bytes], Pack]
) -> Samples:
    """Read `files` in the order of their names."""
    files = sorted(files, key=lambda entry: entry.parts[-1])
    names = [entry.parts[-1].partition(".")[0] for entry in files]
    if len(set(names)) < len(names):
        raise InputError(f"the source holds two copies of a file; keep one: {some_of(files)}.")
    if len({name.startswith(HELD_OUT) for name in names}) < 2:
        raise InputError(f"expected both training and test files, and found {some_of(files)}.")
    decoded = {files[at]: decode(files[at], content) for at, content in read_entries(files)}
    return joined({entry: decoded[entry] for entry in files}, files, wanted)


def joined(packs: Mapping[Entry, Pack], files: Iterable[Entry], wanted: Wanted) -> Samples:
    """`packs` are by the file of their labels, and `files` are all that were read."""
    assert wanted.classes
    for entry, (_, found) in packs.items():
        if unknown := set(found.tolist()).difference(range(len(wanted.classes))):
            raise InputError(f"{entry} has labels of no class: {some_of(sorted(unknown))}.")
    images, labels = map(np.concatenate, zip(*packs.values(), strict=True))
    held_out = [entry.parts[-1].startswith(HELD_OUT) for entry in packs]
    is_test = np.repeat(held_out, [len(found) for _, found in packs.values()])
    content = digest(sorted({entry.file_md5 for entry in files}))
    return Samples(
        wanted.classes, labels.astype(np.int64), is_test, content, lambda at: enumerate(images[at])
    )
