"""CUB-200-2011 as Caltech publishes it, or any part of it. Its lists decide what is read."""

from collections.abc import Sequence

import numpy as np

from beyondtask.data.reading.image_files import decode_all
from beyondtask.data.reading.samples import Samples, Wanted
from beyondtask.data.reading.sources import Entry, read_entries
from beyondtask.errors import InputError, some_of
from beyondtask.store.hashing import digest

_LISTS = ("images.txt", "train_test_split.txt")


def recognises(entry: Entry, wanted: Wanted) -> bool:
    return entry.parts[-1] == _LISTS[0]


def load(entries: Sequence[Entry], wanted: Wanted) -> Samples:
    lists = [_only(entries, name) for name in _LISTS]
    read = {number: _by_id(lists[number], content) for number, content in read_entries(lists)}
    paths, is_training = read[0], read[1]
    if odd := [image for image in paths if is_training.get(image) not in ("0", "1")]:
        raise InputError(f"{lists[1]} does not give 0 or 1 for the images {some_of(odd)}.")
    folder = (*lists[0].parts[:-1], "images")
    by_path = {"/".join(e.parts[-2:]): e for e in entries if e.parts[:-2] == folder}
    if missing := [path for path in paths.values() if path not in by_path]:
        raise InputError(
            f"{lists[0]} lists {len(missing)} image(s) that are not there: {some_of(missing, 3)}."
        )
    images = [by_path[path] for path in paths.values()]
    classes, labels = np.unique([entry.parts[-2] for entry in images], return_inverse=True)
    return Samples(
        classes.tolist(),
        labels.astype(np.int64),
        is_test=np.array([is_training[image] == "0" for image in paths]),
        content=digest(sorted({entry.file_md5 for entry in [*lists, *images]})),
        read=lambda chosen: decode_all([images[sample] for sample in chosen], wanted),
    )


def _only(entries: Sequence[Entry], name: str) -> Entry:
    found = [entry for entry in entries if entry.parts[-1] == name]
    if len(found) != 1:
        raise InputError(f"a copy of CUB has one {name}, and this has {some_of(found) or 'none'}.")
    return found[0]


def _by_id(entry: Entry, content: bytes) -> dict[int, str]:
    try:
        rows = [line.split() for line in content.decode("utf-8-sig").splitlines() if line.strip()]
        values = {int(image): value for image, value in rows}
    except ValueError:
        values = {}
    if not values or len(values) < len(rows):
        raise InputError(f"{entry} should have a new id and one value on each line. Get it again.")
    return dict(sorted(values.items()))
