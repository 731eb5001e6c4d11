"""A .npz file. Each array is a column or, with more axes, as many columns as it has in a row."""

import math
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from beyondtask.data.reading.image_files import SPLITS
from beyondtask.data.reading.spreadsheet import folded
from beyondtask.data.reading.tables.frame import (
    Asked,
    Frame,
    Layout,
    as_text,
    check_size,
    not_a_feature,
)
from beyondtask.errors import InputError, some_of

_SPLIT = "|".join(SPLITS)
_PART = re.compile(f"(?i)(?P<before>.+)_(?P<last>{_SPLIT})|(?P<first>{_SPLIT})_(?P<after>.+)")


def read(path: Path, asked: Asked) -> Frame:
    try:
        with np.load(path) as file:
            named = file if folded(asked.named[0]) in map(folded, file) else _joined(path, file)
            header = list(named)
            layout = Layout.of(path, header, asked)
            arrays = {at: named[header[at]] for at in (*layout.texts.values(), *layout.numbers)}
    except (ValueError, TypeError, EOFError, OSError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path} should be a .npz of numbers and string arrays, without Python objects "
            f"({error}). Save text as `labels.astype(str)`."
        ) from None
    first = next(iter(arrays))
    rows, columns = arrays[first].shape[:1], list[str]()
    for at, array in arrays.items():
        width = math.prod(array.shape[1:])
        if not rows or array.shape[:1] != rows or (at not in layout.numbers and width != 1):
            raise InputError(
                f"{path}: {header[at]!r} has the shape {array.shape}, and {header[first]!r} has "
                f"{arrays[first].shape}. Each array needs a row per sample, or a place in `ignore`."
            )
        if at in layout.numbers and array.dtype.kind not in "biuf":
            raise not_a_feature(path, header[at], array.dtype)
        if at in layout.numbers:
            columns += [header[at]] if width == 1 else [f"{header[at]}[{n}]" for n in range(width)]
    check_size(path, rows[0], len(columns))
    blocks = [arrays[at].reshape(rows[0], math.prod(arrays[at].shape[1:])) for at in layout.numbers]
    texts = {p: list(map(as_text, arrays[at].ravel().tolist())) for p, at in layout.texts.items()}
    values = np.concatenate(blocks, axis=1, dtype=np.float64)
    return Frame(columns, values, texts, lambda row: f"{path}, row {row}")


def _joined(path: Path, file: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
    """x_train and x_test, as Keras saves them, become x and a column `split`."""
    parts: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for name in file:
        if not (part := _PART.fullmatch(name)):
            return file
        split = SPLITS[(part["last"] or part["first"]).lower()]
        parts[part["before"] or part["after"]][split] = file[name]
    sizes = [{split: len(own[split]) for split in sorted(own)} for own in parts.values()]
    if not sizes or any(size != sizes[0] for size in sizes):
        raise InputError(f"{path}: {some_of(file)} should have as many rows in each split.")
    order = sorted(sizes[0], key=["train", "validation", "test"].index)
    joined = {name: np.concatenate([own[split] for split in order]) for name, own in parts.items()}
    return joined | {"split": np.repeat(order, [sizes[0][split] for split in order])}
