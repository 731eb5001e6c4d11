"""Read a table in any of its formats, and check what all of them must hold."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from beyondtask.data.reading.image_files import split_named
from beyondtask.data.reading.spreadsheet import folded
from beyondtask.data.reading.tables import arrays, parquet, text
from beyondtask.data.reading.tables.frame import Asked, Frame
from beyondtask.data.reading.tables.slips import FEWEST_TO_COUNT, are_whole, refuse_slips
from beyondtask.errors import InputError, some_of

_READERS = {".parquet": parquet.read, ".pq": parquet.read, ".npz": arrays.read}
_UNREAD = (
    {".npy": "a single array, with no labels"}
    | dict.fromkeys((".pkl", ".pickle"), "a pickle, which could run code")
    | dict.fromkeys((".rds", ".rdata", ".mat", ".h5", ".feather"), "in a format that is not read")
)
_INDEX_NAME = re.compile(r"index|level_\d|unnamed: [\d.]+|\.{3}\d+|row[ ._]?(names?|id|number)?")
ROUNDING, MOST_ROUNDINGS = 1e-6, 16  # some steps of a float32


def read_table(path: Path, asked: Asked) -> Frame:
    if path.suffix.lower() in _UNREAD:
        raise InputError(
            f"{path} is {_UNREAD[path.suffix.lower()]}. Save it as CSV, Parquet or .npz."
        )
    frame = _READERS.get(path.suffix.lower(), text.read)(path, asked)
    if not len(frame.values):
        raise InputError(f"{path} has no rows.")
    if not (finite := np.isfinite(frame.values)).all():
        row, column = np.argwhere(~finite)[0].tolist()
        raise InputError(
            f"{frame.place(row)}: the column {frame.columns[column]!r} is missing or infinite. "
            "Mend it, or list the column under `ignore`."
        )
    if asked.target and frame.columns[-1].endswith("]") and not asked.target.endswith("]"):
        raise InputError(f"{path}: the target {asked.target!r} should be one number for each row.")
    may_be_empty = () if asked.unlabelled is None else ("label", "split")
    for part, cells in frame.texts.items():
        if "" in cells and part not in may_be_empty:
            raise InputError(
                f"{frame.place(cells.index(''))}: it has no {part}. Fill or delete it."
            )
    frame = _without_numbering(path, frame, asked)
    refuse_slips(frame, asked)
    return frame


def _without_numbering(path: Path, frame: Frame, asked: Asked) -> Frame:
    """Rows are often sorted by class, and then their numbers give the class away."""
    features = len(frame.columns) - bool(asked.target)
    kept = set(map(folded, asked.keep))
    found = [
        at
        for at, name in enumerate(frame.columns[:features])
        if folded(name) not in kept
        and (name in frame.index or _numbers_rows(name, frame.values[:, at]))
    ]
    if len(found) == features:
        raise InputError(
            f"{path} has no column of features but {some_of(frame.columns[:features])}, which only "
            "numbers the rows. To use that all the same, list it under `keep`."
        )
    if not found:
        return frame
    columns = [name for at, name in enumerate(frame.columns) if at not in found]
    numbering = [frame.columns[at] for at in found]
    return replace(
        frame, columns=columns, values=np.delete(frame.values, found, 1), numbering=numbering
    )


def _numbers_rows(name: str, values: np.ndarray) -> bool:
    """In any order. Under the name of an index, numbers may be missing, or may start again."""
    if not are_whole(values) or (distinct := len(np.unique(values))) < FEWEST_TO_COUNT:
        return False
    counts = distinct == len(values) == np.ptp(values) + 1
    return bool(counts or _INDEX_NAME.fullmatch(folded(name)))


def splits_of(frame: Frame) -> np.ndarray | None:
    """train, validation or test for each row, or None if the table has no split."""
    cells = enumerate(frame.texts.get("split", ()))
    splits = [split_named(cell, frame.place(row)) for row, cell in cells]
    return np.array(splits) if splits else None


def remarks(frame: Frame) -> Iterator[str]:
    """What was left out."""
    if frame.unnamed:
        yield f"{frame.unnamed} column(s) have no name, as row numbers do, and are not used"
    if frame.numbering:
        yield (
            f"{some_of(map(repr, frame.numbering))}: an index or row numbers, so not used. If it "
            "is a feature, list it under `keep`"
        )


def standardisation(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the scale of each column. A constant one keeps its unit."""
    varies = (np.ptp(values, axis=0) > 0) & ~only_rounding(values)
    return values.mean(0), np.where(varies, values.std(0), 1)


def only_rounding(values: np.ndarray) -> np.ndarray:
    """Whether each column is constant but for its last digits, as a sum of shares is."""
    spread = np.ptp(values, axis=0)
    found = (spread > 0) & (spread <= ROUNDING * np.abs(values[0]))
    for at in np.flatnonzero(found):
        found[at] = len(np.unique(values[:, at])) <= MOST_ROUNDINGS and not are_whole(values[:, at])
    return found
