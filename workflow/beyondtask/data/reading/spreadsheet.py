"""Named columns of a CSV file, as spreadsheets save it."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain, islice
from typing import IO

from beyondtask.errors import InputError

_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES, _ROWS_AHEAD = 20, 50
_TRUTHS = {"false": "0", "False": "0", "FALSE": "0", "true": "1", "True": "1", "TRUE": "1"}
_NUMBER = r"[+-]?(?:[0-9]+(?:M[0-9]*)?|M[0-9]+)(?:[eE][+-]?[0-9]+)?"  # M is the decimal mark
_NUMBERS = {  # each followed by a newline
    mark: re.compile(f"(?:{_NUMBER.replace('M', re.escape(mark))}\n)*+") for mark in ".,"
}
_GROUPED = re.compile(r"[+−-]?[1-9][0-9]{0,2}[.,][0-9]{3}")  # 1,234 may be over a thousand

_WRITTEN_AS_FLOAT = re.compile(r"-?(0|[1-9][0-9]{0,18})[.,]0+|-?[0-9](\.[0-9]+)?[eE]\+[01][0-9]")

Row = tuple[int, list[str]]  # its line number, and its cells


@dataclass(frozen=True)
class Sheet:
    name: str
    delimiter: str
    header: list[str]
    rows: list[Row]

    @classmethod
    def read(
        cls, name: str, content: bytes, columns: Sequence[str], encoding: str | None = None
    ) -> "Sheet":
        lines = lines_of(name, io.BytesIO(content), encoding)
        delimiter, header, rows = header_and_rows(name, lines, columns)
        return cls(name, delimiter, list(map(folded, header)), list(rows))

    def has(self, column: str) -> bool:
        return folded(column) in self.header

    def texts(self, column: str) -> list[str]:
        if self.header.count(folded(column)) > 1:
            raise InputError(f"{self.name} has two columns called {column!r}; rename one.")
        position = self.header.index(folded(column))
        cells = [row[position] for _, row in self.rows]
        if "" in cells:
            raise self.fault(cells.index(""), f"the column {column!r} is empty. Fill or delete it")
        return cells

    def numbers(self, column: str, decimal: str | None) -> list[float]:
        cells, numbers = self.texts(column), []
        lines = (line for line, _ in self.rows)
        mark = decimal or decimal_mark(self.name, zip(lines, cells, strict=True), self.delimiter)
        for row, cell in enumerate(cells):
            try:
                numbers += numbers_in([cell], [column], mark)
            except ValueError as error:
                raise self.fault(row, str(error)) from None
        return numbers

    def place(self, row: int) -> str:
        return f"{self.name}, line {self.rows[row][0]}"

    def fault(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.place(row)}: {problem}.")


def lines_of(name: str, file: IO[bytes], encoding: str | None) -> Iterator[str]:
    try:
        with io.TextIOWrapper(file, encoding or "utf-8", newline="") as text:
            yield from (line.removeprefix("\ufeff") for line in text)
    except UnicodeError:
        raise InputError(
            f"{name} is not {encoding or 'UTF-8'} text. Save it as CSV UTF-8, or give the dataset "
            "its `encoding`, such as cp1252 or utf-16."
        ) from None


def folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip().casefold()


def as_id(text: str) -> str:
    """A whole number is the same however a tool wrote it: 3.0, 3,0 or 3e+00. But 007 is not 7."""
    if _WRITTEN_AS_FLOAT.fullmatch(text) and not (value := Decimal(text.replace(",", "."))) % 1:
        return str(int(value))
    return text


def header_and_rows(
    name: str, lines: Iterable[str], columns: Sequence[str]
) -> tuple[str, list[str], Iterator[Row]]:
    """The delimiter, the first row that names all `columns` in any case, and the rows below it."""
    tidy = (unicodedata.normalize("NFC", line) for line in lines)
    wanted, first = set(map(folded, columns)), ""
    for number, line in enumerate(islice(tidy, _MOST_TITLE_LINES), start=1):
        first = first or line.strip()
        for delimiter in _DELIMITERS:
            # NumPy writes its header as a comment.
            plain = line if folded(line.split(delimiter)[0]) in wanted else line.removeprefix("# ")
            header = [cell.strip() for cell in _cells(name, plain, delimiter)]
            if wanted <= set(map(folded, header)) and sum(map(bool, header)) > 1:
                ahead = list(islice(tidy, _ROWS_AHEAD))
                below = [_cells(name, row, delimiter) for row in ahead]
                # Under commas, one more cell in each row may as well be a decimal comma.
                if delimiter != "," and _has_row_names(below, len(header)):
                    header.insert(0, "")
                while not header[-1]:
                    header.pop()
                rows = _rows(name, chain(ahead, tidy), number, delimiter, len(header))
                return delimiter, header, rows
    raise InputError(
        f"{name} has no header row with the columns {' and '.join(map(repr, columns))}; it "
        f"starts with {first[:80]!r}. Name the columns in the file, or in the configuration."
    )


def _has_row_names(rows: Sequence[list[str]], width: int) -> bool:
    """R's `write.table` gives them no header. They count from 1, or are different words."""
    names = [row[0] for row in rows if row]
    one_more = all(len(row) == width + 1 and row[-1] for row in rows if row)
    counted = names == [str(number) for number in range(1, len(names) + 1)]
    are_words = not any(re.fullmatch(r"[\d.,eE+−-]*", name) for name in names)
    return one_more and len(set(names)) == len(names) > 2 and (counted or are_words)


def decimal_mark(name: str, cells: Iterable[tuple[int, str]], delimiter: str) -> str:
    """That of the first number that can be read in only one way. Cells come with their lines."""
    doubtful = None
    for line, cell in cells:
        if marks := re.findall("[.,]", cell):
            if not _GROUPED.fullmatch(cell):
                return marks[-1]
            if delimiter != "," or "," in cell:
                doubtful = doubtful or (line, cell)
    if doubtful:
        raise InputError(
            f"{name}, line {doubtful[0]}: the mark in {doubtful[1]!r} may be a decimal one or may "
            'group thousands. Set `decimal: "."` or `decimal: ","`, and save without thousands '
            "separators."
        )
    return "."


def numbers_in(cells: Sequence[str], columns: Sequence[str], mark: str) -> list[float]:
    """Or a ValueError that names the first cell that is no plain, finite number."""
    if numbers := _parsed(cells, mark):
        return numbers
    if numbers := _parsed(cells := [_TRUTHS.get(cell, cell) for cell in cells], mark):
        return numbers
    cell, column = next(
        pair for pair in zip(cells, columns, strict=True) if not _parsed(pair[:1], mark)
    )
    if not cell:
        raise ValueError(f"the column {column!r} is empty")
    raise ValueError(f"{cell!r} in the column {column!r} is not a plain number such as 1234{mark}5")


def _parsed(cells: Sequence[str], mark: str) -> list[float] | None:
    """All in one match, which is several times quicker than a match for each."""
    text = "\n".join(cells).replace("−", "-") + "\n"
    if not _NUMBERS[mark].fullmatch(text):
        return None
    numbers = list(map(float, text.replace(",", ".").split()))
    return numbers if len(numbers) == len(cells) and all(map(math.isfinite, numbers)) else None


def _cells(name: str, line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        if "field limit" in str(error):  # a long row, under a delimiter that is not its own
            return []
        raise InputError(f"{name} is not a CSV file ({error}).") from None


def _rows(name: str, lines: Iterable[str], start: int, delimiter: str, width: int) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        end = start
        for cells in (list(map(str.strip, row)) for row in reader):
            line, end = end + 1, start + reader.line_num
            if any(cells[width:]):
                raise InputError(
                    f"{name}, line {line}: it has more cells than the header. "
                    f"Put quotes round any cell that holds {delimiter!r}."
                )
            # A note may run over lines too, but does not hold a whole row's delimiters.
            if end > line and any(cell.count(delimiter) >= width - 1 for cell in cells):
                raise InputError(f"{name}, line {line}: a quote left open swallows other rows.")
            if any(cells):
                yield line, cells + [""] * (width - len(cells))
    except csv.Error as error:
        raise InputError(f"{name}, line {start + reader.line_num}: {error}.") from None
