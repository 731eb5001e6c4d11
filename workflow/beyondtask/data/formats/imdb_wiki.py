"""The cropped faces of IMDB-WIKI, with ages, filtered as in the thesis's released code."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

import numpy as np

from beyondtask.data.reading.matlab import variables
from beyondtask.data.reading.samples import Samples, Wanted
from beyondtask.data.reading.sources import Entry, read_entries
from beyondtask.data.reading.targeted import Targeted, samples_of
from beyondtask.errors import InputError, some_of

_FIELDS = ("full_path", "dob", "photo_taken", "gender", "face_score", "second_face_score")
_MATLAB_DAY_OFFSET = 366  # its days count from the year 0, and Python's from the year 1


def load(entries: Sequence[Entry], wanted: Wanted) -> Samples:
    tables = [entry for entry in entries if entry.parts[-1] in ("imdb.mat", "wiki.mat")]
    if not tables:
        raise InputError("the source holds neither imdb.mat nor wiki.mat.")
    if len({entry.parts[-1] for entry in tables}) < len(tables):
        raise InputError(f"the source holds two copies of a file; keep one: {some_of(tables)}.")
    by_path = {"/".join(entry.parts[-2:]): entry for entry in entries}
    ages: dict[str, int] = {}
    for position, content in read_entries(tables):
        table = tables[position]
        try:
            struct = variables(table, content)[table.parts[-1].removesuffix(".mat")]
            ages |= _usable_ages([np.atleast_1d(struct[field]) for field in _FIELDS])
        except KeyError as error:
            raise InputError(f"{table} is not IMDB-WIKI's: it has no {error}.") from None
    notes = []
    if missing := [path for path in ages if path not in by_path]:
        notes.append(
            f"{len(missing)} face(s) have no image and are not used: {some_of(missing, 3)}"
        )
    faces = [Targeted(by_path[path], age) for path, age in ages.items() if path in by_path]
    return samples_of(faces, wanted, notes)


def _usable_ages(columns: list[Any]) -> Iterator[tuple[str, int]]:
    """Of the photographs with one clear face, of known gender, aged 0 to 100 on 1 July."""
    for path, born, year, gender, score, second_score in zip(*columns, strict=True):
        one_face = 1 <= score < np.inf and not second_score > 0
        if one_face and np.isfinite(gender) and 0 < born - _MATLAB_DAY_OFFSET < 1e6:
            birthday = date.fromordinal(int(born) - _MATLAB_DAY_OFFSET)
            age = int(year) - birthday.year - ((birthday.month, birthday.day) > (7, 1))
            if 0 <= age <= 100:
                yield str(path), age
