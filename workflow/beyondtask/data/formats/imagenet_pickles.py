"""miniImageNet and tieredImageNet as Ren et al. (2018) publish them: a pickle for each split."""

import pickle
import pickletools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beyondtask.data.declared.class_split import ROLES
from beyondtask.data.reading.array_pickles import load_arrays
from beyondtask.data.reading.image_files import decode_each
from beyondtask.data.reading.pictures import resized
from beyondtask.data.reading.samples import Image, Samples, Wanted
from beyondtask.data.reading.sources import Entry, list_sources
from beyondtask.errors import InputError
from beyondtask.store.cards import existing
from beyondtask.store.hashing import digest

_SPLITS = ("train", "val", "test")
_MINI = "mini-imagenet-cache-{}.pkl"
_TIERED_LABELS, _TIERED_IMAGES = "{}_labels.pkl", "{}_images_png.pkl"
_PNG = b"\x89PNG\r\n\x1a\n"


def list_pickles(sources: Sequence[str], wanted: Wanted) -> list[Entry]:
    """Those in the source, or in a folder right below it."""
    patterns = [_MINI] if "per_class" in wanted.options else [_TIERED_LABELS, _TIERED_IMAGES]
    names = re.compile("|".join(pattern.format(s) for pattern in patterns for s in _SPLITS))
    paths = [
        path
        for root in map(existing, sources)
        for path in sorted([root, *root.glob("*.pkl"), *root.glob("*/*.pkl")])
        if names.fullmatch(path.name)
    ]
    return list_sources(map(str, paths))


def load(entries: Sequence[Entry], wanted: Wanted) -> Samples:
    def files(pattern: str) -> list[Path]:
        found = [[e.file for e in entries if e.file.name == pattern.format(s)] for s in _SPLITS]
        if any(len(paths) != 1 for paths in found):
            raise InputError(f"expected one {pattern.format('<split>')} for train, val and test.")
        return [path for [path] in found]

    is_mini = "per_class" in wanted.options
    images = files(_MINI if is_mini else _TIERED_IMAGES)
    labelled = [*map(_mini_labels, images)] if is_mini else [*map(_labels, files(_TIERED_LABELS))]
    classes = sorted(name for names, _ in labelled for name in names)
    if len(set(classes)) < len(classes):
        raise InputError(f"the splits beside {images[0]} share a class name. Get them again.")
    labels = [np.searchsorted(classes, names)[numbers] for names, numbers in labelled]
    starts = np.cumsum([0, *map(len, labels)])

    def read(samples: NDArray[np.int64]) -> Iterator[tuple[int, Image]]:
        position = np.full(starts[-1], -1)
        position[samples] = np.arange(len(samples))
        for path, places in zip(images, np.split(position, starts[1:-1]), strict=True):
            yield from (_mini_images if is_mini else _png_images)(path, places, wanted)

    return Samples(
        classes,
        np.concatenate(labels).astype(np.int64),
        is_test=None,
        content=digest(sorted(entry.md5 for entry in entries)),
        read=read,
        roles={role: sorted(names) for role, (names, _) in zip(ROLES, labelled, strict=True)},
    )


def _opened(path: Path, *keys: str) -> list[Any]:
    try:
        with path.open("rb") as file:
            values = load_arrays(file)
        return [values[key] for key in keys]
    except (pickle.UnpicklingError, EOFError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a whole copy ({error}). Get it again.") from None


def _labels(path: Path) -> tuple[list[str], NDArray[np.int64]]:
    names, numbers = _opened(path, "label_specific_str", "label_specific")
    if set(np.unique(numbers)) != set(range(len(names))):
        raise InputError(f"the labels in {path} do not match its class names. Get it again.")
    return list(map(str, names)), np.asarray(numbers, np.int64)


def _mini_labels(path: Path) -> tuple[list[str], NDArray[np.int64]]:
    rows_of, images = _opened(path, "class_dict", "image_data")
    rows = np.concatenate(list(rows_of.values()))
    if sorted(rows) != list(range(len(images))) or images.dtype != np.uint8 or images.ndim != 4:
        raise InputError(f"the classes in {path} do not match its images. Get it again.")
    labels = np.repeat(np.arange(len(rows_of)), list(map(len, rows_of.values())))
    return list(rows_of), labels[np.argsort(rows)]


def _mini_images(path: Path, places: NDArray[Any], wanted: Wanted) -> Iterator[tuple[int, Image]]:
    for place, pixels in zip(places, *_opened(path, "image_data"), strict=True):
        if place >= 0:
            yield place, resized(pixels, wanted.size)


def _png_images(path: Path, places: NDArray[Any], wanted: Wanted) -> Iterator[tuple[int, Image]]:
    def contents() -> Iterator[tuple[int, object, bytes]]:
        try:
            for number, (place, content) in enumerate(zip(places, _pngs(path), strict=True)):
                if place >= 0:
                    yield place, f"{path}, image {number}", content
        except ValueError as error:
            raise InputError(
                f"{path} does not hold a PNG image for each of its {len(places):,} labels "
                f"({error}). Get it again."
            ) from None

    return decode_each(contents(), wanted)


def _pngs(path: Path) -> Iterator[bytes]:
    """The file is gigabytes long, so its strings are picked out without building its objects."""
    with path.open("rb") as file:
        for _, value, _ in pickletools.genops(file):
            if isinstance(value, str) and value.startswith(_PNG.decode("latin1")):
                yield value.encode("latin1")
            elif isinstance(value, bytes | bytearray) and value.startswith(_PNG):
                yield bytes(value)
