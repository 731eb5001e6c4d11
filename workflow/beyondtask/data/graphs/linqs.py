"""WebKB's 877 pages, as the LINQS group selected them: four universities in one graph."""

from collections.abc import Sequence

import numpy as np

from beyondtask.data.graphs.graph import Graph, read_lines, word_counts
from beyondtask.data.reading.sources import Entry
from beyondtask.errors import InputError
from beyondtask.methods.graphs import undirected

UNIVERSITIES = ("cornell", "texas", "washington", "wisconsin")
CLASSES = ("course", "faculty", "project", "staff", "student")


def load(entries: Sequence[Entry]) -> dict[str, Graph]:
    features: list[np.ndarray] = []
    labels: list[int] = []
    links = []
    for university in UNIVERSITIES:
        numbers: dict[str, int] = {}
        for where, (page, *cells) in read_lines(entries, f"{university}.content"):
            if not cells or cells[-1] not in CLASSES:
                raise InputError(f"{where}: it does not end in one of {', '.join(CLASSES)}.")
            if page in numbers:
                raise InputError(f"{where}: the page {page} is listed twice.")
            numbers[page] = len(labels)
            features.append(word_counts(where, cells[:-1], features))
            labels.append(CLASSES.index(cells[-1]))
        if not numbers:
            raise InputError(f"{university}.content lists no page. Get a whole copy.")
        for where, pages in read_lines(entries, f"{university}.cites"):
            if len(pages) != 2 or any(page not in numbers for page in pages):
                raise InputError(f"{where}: expected two pages of {university}.content.")
            links.append([numbers[page] for page in pages])
    edges = undirected(np.array(links, dtype=int).reshape(-1, 2).T)
    return {"all": Graph(np.stack(features), np.array(labels), edges)}
