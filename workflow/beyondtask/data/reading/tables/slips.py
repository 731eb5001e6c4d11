"""What a table holds by accident more often than by design. The user must say which it is."""

import unicodedata
from collections import defaultdict

import numpy as np

from beyondtask.data.reading.spreadsheet import as_id, folded
from beyondtask.data.reading.tables.frame import Asked, Frame
from beyondtask.errors import InputError, some_of

FEWEST_TO_COUNT = 10  # rows, before a column can be seen to number them
NO_DATA = (-999, -9999, -99999, -32768)  # that instruments and maps write for a missing value
FOOTER_ROWS = 5
TOTAL_TOLERANCE = 0.01  # a sheet adds up what it has not yet rounded


def refuse_slips(frame: Frame, asked: Asked) -> None:
    _refuse_total(frame)
    kept = set(map(folded, asked.keep))
    doubted = np.array([folded(name.partition("[")[0]) not in kept for name in frame.columns])
    doubted &= [folded(name) not in kept for name in frame.columns]
    lowest = frame.values.min(0)
    for column in np.flatnonzero(doubted & np.isin(lowest, NO_DATA))[:1]:
        raise InputError(
            f"{frame.place(int(frame.values[:, column].argmin()))}: the column "
            f"{frame.columns[column]!r} is {lowest[column]:g}. If that stands for no data, mend "
            "those rows. If it is a measurement, list the column under `keep`."
        )
    doubted[-1] &= not asked.target
    rises = (np.diff(frame.values[:1000], axis=0) > 0).all(0) & (
        len(frame.values) >= FEWEST_TO_COUNT
    )
    for column in np.flatnonzero(doubted & rises):
        if are_whole(frame.values[:, column]):
            raise InputError(
                f"the column {frame.columns[column]!r} rises with the rows, as an id does, which "
                "could give the answer away. List it under `ignore` or, if it is a feature, `keep`."
            )
    for part in ("label", "group"):
        _refuse_two_spellings(frame, part, asked)


def are_whole(values: np.ndarray) -> bool:
    return not values[0] % 1 and not (values % 1).any()


def _refuse_total(frame: Frame) -> None:
    """The first row or one of the last, if in most columns it is the sum of the rest."""
    values = frame.values
    if len(values) < FEWEST_TO_COUNT:
        return
    whole, has_terms = values.sum(0), np.count_nonzero(values, axis=0) > 2
    for row in (0, *range(len(values) - FOOTER_ROWS, len(values))):
        rest = whole - (values[row:].sum(0) if row else values[0])
        is_sum = has_terms & (np.abs(values[row] - rest) < TOTAL_TOLERANCE * np.abs(rest))
        if is_sum.sum() > max(1, has_terms.sum() / 2):
            raise InputError(f"{frame.place(row)}: it is the total of the other rows. Delete it.")


def _refuse_two_spellings(frame: Frame, part: str, asked: Asked) -> None:
    spellings = defaultdict(list)
    for label in dict.fromkeys(frame.texts.get(part, ())):
        words = folded(unicodedata.normalize("NFKC", as_id(label))).rstrip(".").split()
        spellings[" ".join(words)].append(label)
    for names in spellings.values():
        if len(names) > 1 and not set(names) <= {*asked.keep_labels, *(asked.unlabelled or ())}:
            raise InputError(
                f"{frame.place(frame.texts[part].index(names[1]))}: {some_of(map(repr, names))} "
                f"look like one {part}. Spell it one way or, if they differ, list them under "
                "`keep_labels`."
            )
