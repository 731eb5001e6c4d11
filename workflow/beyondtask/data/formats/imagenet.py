"""The classes of miniImageNet or tieredImageNet, in ImageNet's folders or in a prepared copy.

These are too large to hash or to list at once. An entry stands for all of a class's images in one
folder, and is identified by their names and sizes.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from beyondtask.data.reading.image_files import decode_each
from beyondtask.data.reading.pictures import IMAGE_SUFFIXES
from beyondtask.data.reading.samples import Image, Samples, Wanted
from beyondtask.data.reading.sources import Entry
from beyondtask.errors import InputError, some_of
from beyondtask.store.cards import existing, is_clutter
from beyondtask.store.hashing import digest

_WORDNET_ID = re.compile(r"n\d{8}")


def list_classes(sources: Sequence[str], wanted: Wanted) -> list[Entry]:
    assert wanted.classes
    _images_in.cache_clear()
    return [
        Entry(source, (*folder.parts, label), stamp, folder, stamp)
        for source in sources
        for folder in _folders(existing(source), set(wanted.classes))
        for label, files in _images_in(folder).items()
        if label in wanted.classes and (stamp := digest(files))
    ]


def load(entries: Sequence[Entry], wanted: Wanted) -> Samples:
    assert wanted.classes
    chosen = _one_folder_each(entries, wanted.classes)
    found = np.array([len(_images_in(entry.file)[entry.parts[-1]]) for entry in chosen])
    most, notes = wanted.options.get("per_class", found.max()), []
    sizes = found.clip(max=most)
    if (sizes < found).any():
        notes.append(f"the first {most} images of each class are used, not the published {most}")
    labels, starts = np.repeat(np.arange(len(sizes)), sizes), sizes.cumsum() - sizes

    def contents(samples: NDArray[np.int64]) -> Iterator[tuple[int, object, bytes]]:
        for position in np.argsort(samples):
            label = labels[samples[position]]
            folder, name = chosen[label].file, chosen[label].parts[-1]
            path = folder / _images_in(folder)[name][samples[position] - starts[label]][0]
            yield position, path, path.read_bytes()

    def read(samples: NDArray[np.int64]) -> Iterator[tuple[int, Image]]:
        return decode_each(contents(samples), wanted)

    firsts = (replace(e, file=e.file / _images_in(e.file)[e.parts[-1]][0][0]) for e in chosen[:25])
    content = digest([entry.md5 for entry in chosen])
    return Samples(wanted.classes, labels, None, content, read, notes, files=list(firsts))


def _one_folder_each(entries: Sequence[Entry], classes: Sequence[str]) -> list[Entry]:
    """ImageNet has each class under both train/ and val/, and only the first is used."""
    places = defaultdict(list)
    for entry in entries:
        places[entry.parts[-1]].append(entry)
    if missing := [label for label in classes if label not in places]:
        raise InputError(
            f"the source has no images of {len(missing)} of the {len(classes)} classes: "
            f"{some_of(missing, 3)}. Expected folders or file names that start with those ids. "
            "Unpack any archives first."
        )
    chosen = []
    for label in classes:
        found = [e for e in places[label] if "train" in e.parts[-3:]] or places[label]
        if len(found) > 1:
            raise InputError(
                f"{label} is in both {found[0]} and {found[1]}. Give one copy as the source."
            )
        chosen += found
    return chosen


def _folders(root: Path, classes: set[str]) -> Iterator[Path]:
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Unpack it, and give that folder as the source.")
    yield root
    if not _WORDNET_ID.fullmatch(root.name):
        below = sorted(item.name for item in _scan(root) if item.is_dir())
        for name in below:
            if name in classes or not _WORDNET_ID.fullmatch(name):
                yield from _folders(root / name, classes)


@lru_cache(maxsize=1)
def _images_in(folder: Path) -> dict[str, list[tuple[str, int]]]:
    """Names and sizes by class, which is the folder's name or else the start of the file's."""
    found = defaultdict(list)
    for item in _scan(folder):
        label = _WORDNET_ID.fullmatch(folder.name) or _WORDNET_ID.match(item.name)
        if label and item.name[item.name.rfind(".") :].lower() in IMAGE_SUFFIXES:
            try:
                found[label[0]].append((item.name, item.stat().st_size))
            except OSError as error:
                raise InputError(f"cannot read {item.path}: {error.strerror}.") from None
    return {label: sorted(found[label]) for label in sorted(found)}


def _scan(folder: Path) -> Iterator[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as items:
            yield from (item for item in items if not is_clutter(item.name))
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}.") from None
