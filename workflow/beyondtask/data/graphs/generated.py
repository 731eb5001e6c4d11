"""A small made-up graph: noisy words, and links that mostly stay within a class."""

from collections.abc import Sequence

import numpy as np

from beyondtask.data.graphs.graph import Graph
from beyondtask.data.reading.sources import Entry
from beyondtask.methods.graphs import undirected

NODES, WORDS, CLASSES = 150, 48, 3


def load(entries: Sequence[Entry]) -> dict[str, Graph]:
    random, labels = np.random.RandomState(0), np.arange(NODES) % CLASSES
    typical = labels[:, None] == np.arange(WORDS) % CLASSES
    features = random.rand(NODES, WORDS) < np.where(typical, 0.25, 0.1)
    linked = random.rand(NODES, NODES) < np.where(labels[:, None] == labels, 0.04, 0.003)
    return {"generated": Graph(features, labels, undirected(np.stack(linked.nonzero())))}
