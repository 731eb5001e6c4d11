"""A table of features, with a class or a target for each row."""

import hashlib
from collections.abc import Sequence

import numpy as np

from beyondtask.data.declared.ties import firsts
from beyondtask.data.reading.image_files import VALIDATION_HELD_OUT, without_test
from beyondtask.data.reading.samples import Samples, Wanted
from beyondtask.data.reading.sources import Entry
from beyondtask.data.reading.spreadsheet import as_id
from beyondtask.data.reading.tables.any_format import only_rounding, read_table, remarks, splits_of
from beyondtask.data.reading.tables.frame import Asked, Frame
from beyondtask.data.reading.targeted import FEWEST_IMAGES
from beyondtask.errors import InputError, some_of
from beyondtask.store.hashing import digest


def load(entries: Sequence[Entry], wanted: Wanted) -> Samples:
    [entry], asked = entries, Asked.of(wanted.options)
    frame = read_table(entry.file, asked)
    notes, splits, rows = list(remarks(frame)), splits_of(frame), np.arange(len(frame.values))
    if splits is not None and len(present := set(splits)) == 1:
        splits = None
    if splits is not None:
        if without_test(present):
            notes.append(VALIDATION_HELD_OUT)
            splits, present = np.where(splits == "train", "train", "test"), {"train", "test"}
        if not {"train", "test"} <= present:
            raise InputError(
                f"{entry} needs train and test rows, and has {some_of(sorted(present))}."
            )
        if "validation" in present:
            notes.append(f"the {(splits == 'validation').sum()} validation rows are not used")
            rows = rows[splits != "validation"]

    values, columns, targets = frame.values, frame.columns, None
    if asked.target:
        values, columns, targets = values[:, :-1], columns[:-1], values[rows, -1]
        if len(rows) < FEWEST_IMAGES or not np.ptp(targets):
            raise InputError(f"{entry} needs {FEWEST_IMAGES} rows, and targets that differ.")
    names = np.array(frame.texts.get("label") or ["rows"] * len(values))[rows]
    classes, labels = np.unique(names, return_inverse=True)
    is_test = None if splits is None else splits[rows] == "test"
    subjects = list(map(as_id, frame.texts.get("split_by", ())))
    tied = [firsts(subjects).tolist()] if subjects else []
    applies = {"row-numbers": frame.numbering, "rounding": only_rounding(values).any()}
    numbers = hashlib.sha256(np.ascontiguousarray(frame.values).data).hexdigest()
    parts = None if splits is None else splits.tolist()
    return Samples(
        classes.tolist(),
        labels.astype(np.int64),
        is_test,
        content=digest([numbers, frame.texts.get("label"), parts, len(columns), *tied]),
        read=lambda chosen: ((at, values[row]) for at, row in enumerate(rows[chosen])),
        notes=notes,
        targets=targets,
        columns=columns,
        groups=_groups(frame, set(classes)) if "group" in frame.texts else None,
        rows=values if len(rows) == len(values) else values[rows],
        subjects=[subjects[row] for row in rows] if subjects else None,
        corrected=[key for key, holds in applies.items() if holds],
    )


def _groups(frame: Frame, classes: set[str]) -> dict[str, list[str]]:
    group_of: dict[str, str] = {}
    for row, (label, group) in enumerate(
        zip(frame.texts["label"], frame.texts["group"], strict=True)
    ):
        if (first := group_of.setdefault(label, group)) != group:
            raise InputError(
                f"{frame.place(row)}: {label!r} is in the group {group!r}, not {first!r}."
            )
    groups: dict[str, list[str]] = {}
    for label in sorted(classes):
        groups.setdefault(group_of[str(label)], []).append(str(label))
    return groups
