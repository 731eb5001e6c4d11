"""The IDX files of MNIST and Fashion-MNIST, gzipped or not."""

import gzip
import math
import re
import struct
import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from beyondtask.data.reading.packed import joined
from beyondtask.data.reading.samples import Samples, Wanted
from beyondtask.data.reading.sources import Entry, read_entries
from beyondtask.errors import InputError, some_of

_NAME = re.compile(r"(train|t10k)\b.*(images|labels)[-.]idx[13]-ubyte(\.gz)?")


def recognises(entry: Entry, wanted: Wanted) -> bool:
    return bool(_NAME.fullmatch(entry.parts[-1]))


def load(entries: Sequence[Entry], wanted: Wanted) -> Samples:
    packs, files = {}, []
    for split in ("train", "t10k"):
        pixels_file, pixels = _array(entries, split, "images", (wanted.size, wanted.size))
        labels_file, labels = _array(entries, split, "labels", ())
        if len(pixels) != len(labels):
            raise InputError(
                f"{pixels_file} has {len(pixels)} images, {labels_file} {len(labels)} labels."
            )
        packs[labels_file] = pixels[:, None], labels
        files += [pixels_file, labels_file]
    return joined(packs, files, wanted)


def _array(
    entries: Sequence[Entry], split: str, role: str, item_shape: tuple[int, ...]
) -> tuple[Entry, NDArray[np.uint8]]:
    found = [
        entry
        for entry in entries
        if (match := _NAME.fullmatch(entry.parts[-1])) and match.group(1, 2) == (split, role)
    ]
    if not found:
        raise InputError(f"the source has no {split}-{role}-idx{len(item_shape) + 1}-ubyte[.gz].")
    # torchvision keeps each file both gzipped and not.
    contents = {_unzipped(found[position], content) for position, content in read_entries(found)}
    if len(contents) > 1:
        raise InputError(f"these differ, so list only one of them as source: {some_of(found)}.")
    return found[-1], _decode(found[-1], contents.pop(), item_shape)


def _unzipped(entry: Entry, content: bytes) -> bytes:
    try:
        return gzip.decompress(content) if entry.parts[-1].endswith(".gz") else content
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{entry} is not a whole gzip file ({error}). Get it again.") from None


def _decode(entry: Entry, content: bytes, item_shape: tuple[int, ...]) -> NDArray[np.uint8]:
    header = 8 + 4 * len(item_shape)
    count = max(0, len(content) - header) // math.prod(item_shape)
    dimensions = 1 + len(item_shape)
    expected = struct.pack(f">I{dimensions}I", 0x800 + dimensions, count, *item_shape)
    if content[:header] != expected or len(content) != header + count * math.prod(item_shape):
        what = "x".join(map(str, item_shape)) + " images" if item_shape else "labels"
        raise InputError(f"{entry} is not a whole IDX file of {what}. Get it again.")
    return np.frombuffer(content, np.uint8, offset=header).reshape(count, *item_shape)
