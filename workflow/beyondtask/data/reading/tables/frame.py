"""A table as every reader returns it, and which of a file's columns play which part."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beyondtask.data.reading.spreadsheet import folded
from beyondtask.errors import InputError, suggest

MOST_VALUES, MOST_COLUMNS = 250_000_000, 100_000
INDEX = re.compile(r"|unnamed: \d+|__index_level_\d+__")  # as pandas and R save row names


@dataclass(frozen=True)
class Asked:
    """The columns that a configuration names."""

    texts: Mapping[str, str]  # by their part: label, split, group, id or split_by
    ignore: Sequence[str]
    decimal: str | None
    target: str | None = None
    encoding: str | None = None
    keep: Sequence[str] = ()
    keep_labels: Sequence[str] = ()
    elsewhere: Sequence[str] = ()  # the columns of another file, which `ignore` may name too
    unlabelled: Sequence[str] | None = None  # None if every row needs a label

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Asked":
        texts = {
            p: options[p] for p in ("label", "split", "group", "id", "split_by") if options.get(p)
        }
        return cls(texts, **{f.name: options[f.name] for f in fields(cls) if f.name in options})

    @property
    def named(self) -> list[str]:
        return [*self.texts.values(), *filter(None, [self.target])]


@dataclass(frozen=True)
class Layout:
    texts: dict[str, int]  # positions in the header
    numbers: list[int]  # the features, and last any target
    unnamed: list[int]

    @classmethod
    def of(cls, path: Path, header: Sequence[str], asked: Asked) -> "Layout":
        names = list(map(folded, header))

        def position(column: str) -> int:
            if (count := names.count(folded(column))) > 1:
                raise InputError(f"{path} has two columns called {column!r}; rename one.")
            if not count:
                raise InputError(f"{path} has no column {column!r}: {suggest(column, header)}.")
            return names.index(folded(column))

        absent = set(asked.elsewhere) - set(names)
        ignored = {position(column) for column in asked.ignore if folded(column) not in absent}
        for column in asked.keep:
            position(column)
        texts = {part: position(column) for part, column in asked.texts.items()}
        target = [position(asked.target)] if asked.target else []
        taken = {*ignored, *texts.values(), *target}
        if "split" not in texts and "split" in names and position("split") not in taken:
            texts["split"] = position("split")
        others = sorted(set(range(len(names))) - taken - set(texts.values()))
        unnamed = [at for at in others if INDEX.fullmatch(names[at])]
        if len(others) == len(unnamed):
            raise InputError(f"{path} has no column of features.")
        return cls(texts, sorted(set(others) - set(unnamed)) + target, unnamed)


@dataclass(frozen=True)
class Frame:
    columns: list[str]
    values: NDArray[np.float64]  # (rows, columns)
    texts: dict[str, list[str]]  # by their part
    place: Callable[[int], str]  # of a row, for messages
    unnamed: int = 0  # columns that were left out for having no name
    index: Sequence[str] = ()  # the columns that the file itself calls its index
    numbering: Sequence[str] = ()  # those that were left out for being an index or row numbers


def check_size(path: Path, rows: int, columns: int) -> None:
    if columns > MOST_COLUMNS or rows * columns > MOST_VALUES:
        raise InputError(
            f"{path} has at least {rows:,} rows of {columns:,} features. The limits are "
            f"{MOST_COLUMNS:,} features and {MOST_VALUES:,} values."
        )


def not_a_feature(path: Path, column: str, holds: object) -> InputError:
    return InputError(
        f"{path}: the column {column!r} holds {holds}, not numbers. List it under `ignore`."
    )


def as_text(value: object) -> str:
    """A label of a typed file. What is missing is empty, and 3.0 is the same class as 3."""
    if isinstance(value, bytes):
        value = value.decode("utf-8", "backslashreplace")
    if isinstance(value, float):
        value = None if np.isnan(value) else int(value) if value.is_integer() else value
    return "" if value is None else unicodedata.normalize("NFC", str(value)).strip()
