"""Images in `<class>/` or `train|test/<class>/` folders, under any wrapping folders."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from beyondtask.data.reading.image_files import SPLITS, decode_all, is_image, settle_splits
from beyondtask.data.reading.samples import Samples, Wanted
from beyondtask.data.reading.sources import ARCHIVES, Entry
from beyondtask.errors import InputError, some_of, suggest
from beyondtask.store.hashing import digest

_LAYOUT = "Expected <class>/<image>, or train/<class>/<image> and test/<class>/<image>."


@dataclass(frozen=True)
class _Picture:
    entry: Entry
    split: str  # empty when it is in no split's folder
    label: str

    @property
    def key(self) -> tuple[str, str, str, str]:
        """An order that does not depend on the archive, the file system or the file type."""
        name = PurePath(self.entry.parts[-1])
        return self.split, self.label, name.stem, name.suffix.lower()


def load(entries: Sequence[Entry], wanted: Wanted) -> Samples:
    pictures = _locate([entry for entry in entries if is_image(entry)], wanted.classes)
    if not pictures:
        raise _no_images(entries)
    remedy = "Put them in folders named train and test, or all in one set of class folders."
    splits, notes = settle_splits({picture.split: picture.entry for picture in pictures}, remedy)
    if others := [entry for entry in entries if not is_image(entry)]:
        notes.append(f"{len(others)} file(s) are not images and are not used: {some_of(others, 3)}")
    pictures = [_Picture(p.entry, splits[p.split], p.label) for p in pictures if p.split in splits]
    pictures.sort(key=lambda picture: (picture.key, picture.entry.md5))
    _refuse_repeats(pictures)

    classes = wanted.classes or sorted({picture.label for picture in pictures})
    number = {name: position for position, name in enumerate(classes)}
    is_test = np.array([picture.split == "test" for picture in pictures])
    return Samples(
        classes,
        labels=np.array([number[picture.label] for picture in pictures], dtype=np.int64),
        is_test=is_test if len(splits) > 1 else None,
        content=digest([[p.split, p.label, p.entry.md5] for p in pictures]),
        read=lambda chosen: decode_all([pictures[sample].entry for sample in chosen], wanted),
        notes=notes,
        files=[picture.entry for picture in pictures],
    )


def _no_images(entries: Sequence[Entry]) -> InputError:
    if archives := [entry for entry in entries if entry.parts[-1].lower().endswith(ARCHIVES)]:
        return InputError(
            f"the source holds no images, only archives: {some_of(archives)}. "
            "List those that you want as `source:`."
        )
    return InputError(f"the source holds no images. {_LAYOUT}")


def _locate(entries: Iterable[Entry], official: Sequence[str] | None) -> list[_Picture]:
    pictures = []
    first_in: dict[str, tuple[list[str], Entry]] = {}
    for entry in entries:
        if len(entry.parts) < 2:
            raise InputError(f"{entry} is in no class folder. {_LAYOUT}")
        *wrapper, label, _ = entry.parts
        split = SPLITS.get(wrapper[-1].lower(), "") if wrapper else ""
        if split:
            wrapper[-1] = "<split>"
        expected, first = first_in.setdefault(entry.source, (wrapper, entry))
        if wrapper != expected:
            raise InputError(
                f"{first} and {entry} are not in matching folders, so their classes are unclear. "
                + _LAYOUT
            )
        pictures.append(_Picture(entry, split, label))

    labels = {picture.label for picture in pictures}
    if len(labels) > 1 and all(label.lower() in SPLITS for label in labels):
        raise InputError(f"{pictures[0].entry} is in no class folder. {_LAYOUT}")
    if not official:
        return pictures
    names = {label: _official_name(label, official) for label in labels}
    return [_Picture(p.entry, p.split, names[p.label]) for p in pictures]


def _official_name(folder: str, official: Sequence[str]) -> str:
    def letters(name: str) -> str:  # no folder can be called T-shirt/top
        return re.sub(r"[\W_]", "", name.lower())

    for name in official:
        if letters(name) == letters(folder):
            return name
    raise InputError(
        f"the folder {folder!r} is not an official class: {suggest(folder, official)}."
    )


def _refuse_repeats(pictures: Sequence[_Picture]) -> None:
    seen: dict[tuple[object, ...], Entry] = {}
    for picture in pictures:
        first = seen.setdefault((*picture.key, picture.entry.md5), picture.entry)
        if first is not picture.entry:
            raise InputError(f"{first} and {picture.entry} are the same image; give it only once.")
