"""CSV and TSV, compressed or not, read a row at a time."""

import bz2
import gzip
import lzma
import zlib
from array import array
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from beyondtask.data.reading.spreadsheet import (
    Row,
    decimal_mark,
    header_and_rows,
    lines_of,
    numbers_in,
)
from beyondtask.data.reading.tables.frame import Asked, Frame, Layout, check_size
from beyondtask.errors import InputError

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def read(path: Path, asked: Asked) -> Frame:
    def opened() -> tuple[str, list[str], Iterator[Row]]:
        return header_and_rows(str(path), _lines(path, asked.encoding), asked.named)

    delimiter, header, rows = opened()
    layout = Layout.of(path, header, asked)
    columns = [header[at] for at in layout.numbers]
    cells = ((line, row[at]) for line, row in opened()[2] for at in layout.numbers)
    mark = asked.decimal or decimal_mark(str(path), cells, delimiter)

    values, lines, used = array("d"), array("q"), set()
    texts: dict[str, list[str]] = {part: [] for part in layout.texts}
    for line, row in rows:
        lines.append(line)
        check_size(path, len(lines), len(columns))
        try:
            values.extend(numbers_in([row[at] for at in layout.numbers], columns, mark))
        except ValueError as error:
            raise InputError(
                f"{path}, line {line}: {error}. Mend it, or list the column under `ignore`."
            ) from None
        for part, at in layout.texts.items():
            texts[part].append(row[at])
        used |= {at for at in layout.unnamed if row[at]}
    matrix = np.frombuffer(values).reshape(len(lines), len(columns))
    return Frame(columns, matrix, texts, lambda row: f"{path}, line {lines[row]}", len(used))


def _lines(path: Path, encoding: str | None) -> Iterator[str]:
    try:
        with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
            yield from lines_of(str(path), file, encoding)
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"cannot read {path} ({error}). Get a whole copy of it.") from None
