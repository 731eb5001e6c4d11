"""WebKB as Geom-GCN has it: three graphs, each with its own class numbers and ten splits."""

import io
import zipfile
import zlib
from collections.abc import Sequence

import numpy as np

from beyondtask.data.graphs.graph import SPLITS, Graph, read_file, read_lines, word_counts
from beyondtask.data.reading.sources import Entry
from beyondtask.errors import InputError
from beyondtask.methods.graphs import undirected

UNIVERSITIES = ("cornell", "texas", "wisconsin")


def load(entries: Sequence[Entry]) -> dict[str, Graph]:
    graphs = {university: _graph(entries, university) for university in UNIVERSITIES}
    if np.array_equal(graphs["cornell"].features, graphs["texas"].features):
        raise InputError(
            "Cornell has the pages of Texas, as in Geom-GCN's files of January 2021. "
            "Get the corrected files, or delete `source` to download them."
        )
    return graphs


def _graph(entries: Sequence[Entry], university: str) -> Graph:
    features: list[np.ndarray] = []
    labels: list[int] = []
    for where, words in list(read_lines(entries, university, "out1_node_feature_label.txt"))[1:]:
        if len(words) != 3 or words[0] != str(len(labels)) or words[2] not in list("01234"):
            raise InputError(f"{where}: expected page {len(labels)}, its features and its class.")
        features.append(word_counts(where, words[1].split(","), features))
        labels.append(int(words[2]))
    numbers, links = {str(number) for number in range(len(labels))}, []
    for where, words in list(read_lines(entries, university, "out1_graph_edges.txt"))[1:]:
        if len(words) != 2 or set(words) - numbers:
            raise InputError(f"{where}: expected two page numbers below {len(labels)}.")
        links.append([int(word) for word in words])
    roles = [
        _roles(*read_file(entries, f"{university}_split_0.6_0.2_{split}.npz"), len(labels))
        for split in range(SPLITS)
    ]
    edges = undirected(np.array(links, dtype=int).reshape(-1, 2).T)
    return Graph(np.stack(features), np.array(labels), edges, np.stack(roles))


def _roles(entry: Entry, content: bytes, pages: int) -> np.ndarray:
    try:
        with np.load(io.BytesIO(content)) as stored:
            masks = np.stack([stored[f"{role}_mask"] for role in ("train", "val", "test")]) != 0
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error):
        raise InputError(f"{entry} does not hold the three masks. Get a whole copy.") from None
    if masks.shape != (3, pages) or (masks.sum(0) != 1).any() or not masks.any(1).all():
        raise InputError(f"{entry} does not split the graph's {pages} pages in three.")
    return masks.argmax(0)
