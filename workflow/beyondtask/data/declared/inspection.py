"""Look over a source's samples for what would make a result wrong without any error."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import PurePath
from statistics import median

from tqdm import tqdm

from beyondtask.data.declared.ties import Ties, firsts, original_rows
from beyondtask.data.reading.depth import FULL_RANGE, Levels, deep_pixels, extent
from beyondtask.data.reading.pictures import (
    decode,
    has_fourth_band,
    is_sixteen_bit,
    opened,
    reading,
)
from beyondtask.data.reading.samples import Samples
from beyondtask.data.reading.sources import Entry, read_entries
from beyondtask.errors import InputError
from beyondtask.store.hashing import digest
from beyondtask.store.records import DATA, read_json, write_json

MAY_BE_DEEP = (".tif", ".tiff", ".png", ".pgm", ".pnm", ".jp2")
SIDES_MEASURED = 25
COMPARED_SIDE = 64


def ties_of(samples: Samples, levels: Levels | None) -> Ties | None:
    """Of a user's own dataset."""
    if samples.rows is not None:
        return Ties.of(original_rows(samples.rows), samples.subjects)
    digests = _pixel_digests(samples.files, levels)
    commonest, count = Counter(digests).most_common(1)[0]
    if count > len(digests) / 2:
        raise InputError(
            f"{count:,} of the {len(digests):,} images are the same once they are read, such as "
            f"{samples.files[digests.index(commonest)]}. Only the central square is kept, and "
            "transparency becomes white: save light strokes on a dark ground."
        )
    return Ties.of(firsts(digests), samples.subjects)


def _pixel_digests(files: Sequence[Entry], levels: Levels | None) -> list[str]:
    """Remembered by each file's own digest, since decoding is slow."""
    memo = DATA / "hashes" / f"{digest([sorted({entry.source for entry in files}), levels])}.json"
    known = read_json(memo)["pixels"] if memo.exists() else {}
    new = list({entry.md5: entry for entry in files if entry.md5 not in known}.values())
    for at, content in tqdm(read_entries(new), "comparing images", len(new), delay=2, disable=None):
        known[new[at].md5] = new[at].md5  # preparation lists those that cannot be read
        with suppress(ValueError):
            pixels = decode(content, 3, COMPARED_SIDE, levels)
            known[new[at].md5] = hashlib.blake2b(pixels.tobytes(), digest_size=16).hexdigest()
    if new:
        write_json(memo, {"pixels": {entry.md5: known[entry.md5] for entry in files}})
    return [known[entry.md5] for entry in files]


def depth(files: Sequence[Entry]) -> tuple[Levels | None, list[str], list[str]]:
    """One scale for all the deep images, unless the full 16 bits will do; what to say of them; and
    the corrections that this brings.
    """
    files = [entry for entry in files if PurePath(entry.parts[-1]).suffix.lower() in MAY_BE_DEEP]
    extents, stacks, banded, has_own_range, has_deep_fourth = [], [], [], True, False
    for at, content in read_entries(files):
        pixels = None
        with suppress(ValueError), reading(), opened(content) as image:  # preparation lists these
            stacks += [files[at]] if image.format == "TIFF" and image.is_animated else []  # type: ignore[attr-defined]
            banded += [files[at]] if has_fourth_band(image) else []
            pixels = deep_pixels(partial(opened, content))
            has_own_range &= pixels is None or pixels.ndim == 3 or is_sixteen_bit(image)
            has_deep_fourth |= pixels is not None and image.mode == "RGBA"
        try:
            extents += [] if pixels is None else [extent(pixels)]
        except ValueError as error:
            raise InputError(f"{files[at]}: {error}. Mend or remove it.") from None
    notes = [
        f"WARNING: {len(found):,} TIFF file(s) have {what} used, such as {found[0]}"
        for found, what in (
            (stacks, "several pages, of which only the first is"),
            (banded, "a fourth band, which is not"),
        )
        if found
    ]
    levels = None
    if extents:
        low, high = min(low for low, _ in extents), max(high for _, high in extents)
        levels = None if has_own_range and high - low > FULL_RANGE[1] / 2 else (low, high)
        if low == high:
            levels = None if has_own_range else (low, low + 1)
        low, high = levels or FULL_RANGE
        scale = f"{low:g} becomes black and {high:g} white"
        notes.append(f"{len(extents):,} image(s) have over 8 bits. In all of them, {scale}")
    applies = {"deep-images": levels, "fourth-band": banded or (levels and has_deep_fourth)}
    return levels, notes, [key for key, holds in applies.items() if holds]


def usual_side(files: Sequence[Entry]) -> float | None:
    """The median of the shorter side, over a few that are spread through the source."""
    sides = []
    for _, content in read_entries(files[:: len(files) // SIDES_MEASURED + 1]):
        with suppress(ValueError), reading(), opened(content) as image:
            sides.append(min(image.size))
    return median(sides) if sides else None
