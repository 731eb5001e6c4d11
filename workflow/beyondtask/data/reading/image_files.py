"""What the formats with a file per image share."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import PurePath

from beyondtask.data.reading.pictures import IMAGE_SUFFIXES, decode
from beyondtask.data.reading.samples import Image, Wanted
from beyondtask.data.reading.sources import Entry, read_entries
from beyondtask.errors import InputError, some_of

SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["test", "testing"], "test"),
    **dict.fromkeys(["val", "valid", "validation"], "validation"),
}


def is_image(entry: Entry) -> bool:
    return PurePath(entry.parts[-1]).suffix.lower() in IMAGE_SUFFIXES


VALIDATION_HELD_OUT = "there is no test split, so the validation one is held out"


def without_test(splits: Iterable[str]) -> bool:
    """Whether the validation samples have to be the held-out ones, as in timm's layout."""
    return set(splits) == {"train", "validation"}


def settle_splits(examples: Mapping[str, Entry], remedy: str) -> tuple[dict[str, str], list[str]]:
    """What each split that is used counts as, and any notes. It is given an image of each split,
    with "" for none.
    """
    if len(examples) > 1 and ("" in examples or "train" not in examples):
        raise InputError(
            f"cannot tell training from held-out images in {some_of(examples.values())}. {remedy}"
        )
    if without_test(examples):
        return {"train": "train", "validation": "test"}, [VALIDATION_HELD_OUT]
    if len(examples) == 3:
        unused = f"the validation images, such as {examples['validation']}, are not used"
        return {"train": "train", "test": "test"}, [unused]
    return {split: split for split in examples}, []


def split_named(cell: str, place: str) -> str:
    if cell.lower() not in SPLITS:
        raise InputError(f"{place}: the split is train, test or validation, not {cell!r}.")
    return SPLITS[cell.lower()]


def decode_all(entries: Sequence[Entry], wanted: Wanted) -> Iterator[tuple[int, Image]]:
    contents = read_entries(entries)
    return decode_each(((at, entries[at], content) for at, content in contents), wanted)


def decode_each(
    files: Iterable[tuple[int, object, bytes]], wanted: Wanted
) -> Iterator[tuple[int, Image]]:
    """Each file is its position, its name in messages, and its content."""
    unreadable = []
    for position, name, content in files:
        try:
            image = decode(content, wanted.channels, wanted.size, wanted.levels)
        except ValueError as error:
            unreadable.append(f"{name} ({error})")
        else:
            yield position, image
    if unreadable:
        raise InputError(
            f"{len(unreadable)} image(s) cannot be read; mend or remove them:\n  "
            + "\n  ".join(unreadable)
        )
