"""A user's graph: a table with a row per vertex, and a CSV file with a row per edge."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from beyondtask.data.graphs.graph import SPLITS, UNKNOWN, UNUSED, Graph
from beyondtask.data.reading.image_files import split_named
from beyondtask.data.reading.sources import Entry
from beyondtask.data.reading.spreadsheet import Sheet, as_id, folded
from beyondtask.data.reading.tables.any_format import read_table, remarks, standardisation
from beyondtask.data.reading.tables.frame import INDEX, Asked, Frame
from beyondtask.errors import InputError, some_of
from beyondtask.methods.graphs import undirected

ROLES = ("train", "validation", "test")
LARGEST_EDGES_BYTES = 200_000_000
FEWEST_LABELLED = 5  # so that each part of a split has one
MAY_MEAN_UNKNOWN = {
    "-1",
    "?",
    "-",
    "na",
    "n/a",
    "nan",
    "null",
    "unknown",
    "unlabeled",
    "unlabelled",
}


def load(entries: Sequence[Entry], **options: Any) -> dict[str, Graph]:
    vertices, edges = entries
    if edges.file.stat().st_size > LARGEST_EDGES_BYTES:
        raise InputError(f"{edges} is over the limit of {LARGEST_EDGES_BYTES // 10**6} MB.")
    links = Sheet.read(
        str(edges), edges.file.read_bytes(), options["ends"], options.get("encoding")
    )
    asked = Asked.of({"unlabelled": ()} | options)
    frame = read_table(vertices.file, replace(asked, elsewhere=links.header))
    classes, labels = _labels(vertices, frame, asked)
    ends = _ends(links, options["ends"], frame)
    _refuse_other_columns(links, [*options["ends"], *asked.ignore])
    center, scale = standardisation(frame.values)  # training sees every vertex, if not its class
    notes = list(remarks(frame))
    if unknown := (labels == UNKNOWN).sum():
        notes.append(f"{unknown:,} vertices have no label, and are neither trained on nor scored")
    facts = {"classes": classes, "columns": frame.columns}
    facts |= {"center": center.tolist(), "scale": scale.tolist()}
    roles = _roles(vertices, frame, labels)
    features, corrected = (
        (frame.values - center) / scale,
        ["row-numbers"] if frame.numbering else [],
    )
    return {"own": Graph(features, labels, ends, roles, notes, facts, corrected)}


def _labels(vertices: Entry, frame: Frame, asked: Asked) -> tuple[list[str], np.ndarray]:
    unknown = {"", *map(as_id, asked.unlabelled or ())}
    known = [cell for cell in frame.texts["label"] if as_id(cell) not in unknown]
    if len(classes := sorted(set(known))) < 2 or len(known) < FEWEST_LABELLED:
        raise InputError(
            f"{vertices} has {len(known)} labelled vertices, of the classes {classes}. It needs "
            f"{FEWEST_LABELLED}, and two classes."
        )
    if unusable := [ascii(name) for name in classes if not name.isprintable()]:
        raise InputError(f"rename {some_of(unusable)}: a class name is printable text.")
    for name in classes if len(classes) > 2 else ():
        if folded(as_id(name)) in MAY_MEAN_UNKNOWN and name not in asked.keep_labels:
            raise InputError(
                f"{frame.place(frame.texts['label'].index(name))}: is {name!r} a class? If so, "
                "list it under `keep_labels`. If it means that the class is unknown, list it under "
                "`unlabelled`."
            )
    number = {name: at for at, name in enumerate(classes)}
    return classes, np.array([number.get(cell, UNKNOWN) for cell in frame.texts["label"]])


def _roles(vertices: Entry, frame: Frame, labels: np.ndarray) -> np.ndarray | None:
    if "split" not in frame.texts:
        return None
    roles = [
        UNUSED if label == UNKNOWN else ROLES.index(split_named(cell, frame.place(row)))
        for row, (cell, label) in enumerate(zip(frame.texts["split"], labels, strict=True))
    ]
    if len(set(roles) - {UNUSED}) < len(ROLES):
        raise InputError(f"the split of {vertices} needs train, validation and test vertices.")
    return np.tile(roles, (SPLITS, 1))


def _ends(links: Sheet, columns: Sequence[str], vertices: Frame) -> np.ndarray:
    number: dict[str, int] = {}
    for row, name in enumerate(vertices.texts["id"]):
        if number.setdefault(as_id(name), row) != row:
            raise InputError(f"{vertices.place(row)}: an earlier vertex has the id {name!r}.")
    ends = [list(map(as_id, links.texts(column))) for column in columns]
    for names in ends:
        for row, name in enumerate(names):
            if name not in number:
                raise links.fault(row, f"no vertex has the id {name!r}")
    edges = undirected(np.array([[number[name] for name in names] for names in ends], np.int64))
    if (linked := len(np.unique(edges))) < len(number) / 2:
        raise InputError(
            f"{links.name} links only {linked:,} of the {len(number):,} vertices to another. Check "
            "that it is whole, and that `ends` names its two ends; or delete the other vertices."
        )
    return edges


def _refuse_other_columns(links: Sheet, named: Sequence[str]) -> None:
    """Every row is an edge of the same kind, so nothing else may tell the rows apart."""
    for at, name in enumerate(links.header):
        cells = {as_id(row[at]) for _, row in links.rows}
        if (
            name not in map(folded, named)
            and not INDEX.fullmatch(name)
            and (len(cells) > 1 or cells == {"0"})
        ):
            raise InputError(
                f"{links.name}: the column {name!r} holds {some_of(sorted(cells), 3)}, but edges "
                "have no weights or kinds here, and every row is one. Delete any rows that are no "
                "edge, and list the column under `ignore`."
            )
