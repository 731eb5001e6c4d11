"""What a loader of graphs returns, and how it finds its text files."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from beyondtask.data.reading.sources import Entry, list_single_files, list_sources, read_entries
from beyondtask.errors import InputError

TRAINING, VALIDATION, TEST, UNUSED = range(4)
UNKNOWN = -1  # the label of a vertex that only passes messages
SPLITS = 10


@dataclass(frozen=True)
class Graph:
    features: np.ndarray  # (nodes, features)
    labels: np.ndarray
    edges: np.ndarray  # (2, edges), undirected
    roles: np.ndarray | None = None  # (SPLITS, nodes), if the dataset has splits of its own
    notes: Sequence[str] = ()
    facts: Mapping[str, Any] = field(default_factory=dict)  # that `load_model` needs
    corrected: Sequence[str] = ()  # the keys of the corrections that change how it is read


def content_of(graphs: Mapping[str, Graph]) -> str:
    """A digest that is the same however the files were packed."""
    content = hashlib.sha256()
    for graph in graphs.values():
        for array in (graph.features, graph.labels, graph.edges, graph.roles):
            if array is not None:
                content.update(f"{array.shape}".encode() + array.astype("<f4").tobytes())
    return content.hexdigest()[:16]


def graph_files(sources: Sequence[str], options: Mapping[str, Any]) -> list[Entry]:
    """Only a user's graph has options. A folder that holds the official archive stands for it."""
    return list_single_files(sources) if options else list_sources(sources, ["WebKB.tgz"])


def read_file(entries: Sequence[Entry], *ending: str) -> tuple[Entry, bytes]:
    """The file whose path has that ending."""
    found = [entry for entry in entries if entry.parts[-len(ending) :] == ending]
    if not found:
        raise InputError(f"the source holds no {'/'.join(ending)}.")
    if other := next((entry for entry in found if entry.md5 != found[0].md5), None):
        raise InputError(f"{found[0]} and {other} differ. Keep one of them in the source.")
    [(_, content)] = read_entries(found[:1])
    return found[0], content


def read_lines(entries: Sequence[Entry], *ending: str) -> Iterator[tuple[str, list[str]]]:
    """Where each line that is not blank is, for messages, and its words."""
    entry, content = read_file(entries, *ending)
    for number, line in enumerate(content.decode("utf-8-sig", "replace").splitlines(), start=1):
        if words := line.split():
            yield f"{entry}, line {number}", words


def word_counts(where: str, cells: Sequence[str], earlier: Sequence[np.ndarray]) -> np.ndarray:
    """A page's features: as many zeros and ones as the `earlier` pages have."""
    count = len(earlier[0]) if earlier else max(1, len(cells))
    if len(cells) != count or set(cells) - {"0", "1"}:
        raise InputError(f"{where}: expected {count} features, each 0 or 1. Get a whole copy.")
    return np.array(cells) == "1"


def facts_of(graphs: Mapping[str, Graph]) -> dict[str, Any]:
    """For the dataset's card."""
    return {
        "shapes": {name: list(graph.features.shape) for name, graph in graphs.items()},
        "content": content_of(graphs),
        "notes": [note for graph in graphs.values() for note in graph.notes],
        "corrected": [key for graph in graphs.values() for key in graph.corrected],
    }
