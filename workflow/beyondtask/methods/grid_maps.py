"""The maps of a square grid that learned translations are compared with (Section 2.5.4).

A map gives the vertex that each vertex points to. Each is named after its arrows.
"""

import numpy as np

from beyondtask.methods.graphs import undirected


def reference_maps(side: int) -> dict[str, np.ndarray]:
    """The identity, four shifts, and a step toward or away from each middle line.

    A vertex stays put where it would leave the grid, or lies on the middle line.
    """
    rows, columns = np.divmod(np.arange(side**2), side)
    below, beside = np.sign(2 * rows - side + 1), np.sign(2 * columns - side + 1)
    steps: dict[str, tuple[np.ndarray | int, np.ndarray | int]] = {
        "identity": (0, 0),
        "up": (-1, 0),
        "down": (1, 0),
        "left": (0, -1),
        "right": (0, 1),
        "vertical dilation": (below, 0),
        "horizontal dilation": (0, beside),
        "vertical contraction": (-below, 0),
        "horizontal contraction": (0, -beside),
    }
    return {
        name: (rows + down).clip(0, side - 1) * side + (columns + right).clip(0, side - 1)
        for name, (down, right) in steps.items()
    }


def distances(maps: np.ndarray, side: int) -> np.ndarray:
    """(maps, references): the number of vertices at which the two differ."""
    return np.stack([(maps != one).sum(1) for one in reference_maps(side).values()], axis=1)


def random_maps(edges: np.ndarray, nodes: int, count: int, seed: int) -> np.ndarray:
    """(count, nodes): each vertex points to itself or to a neighbour, all equally likely."""
    loops = np.tile(np.arange(nodes), (2, 1))
    sources, targets = np.unique(np.concatenate([undirected(edges), loops], axis=1), axis=1)
    choices = np.bincount(sources)
    drawn = np.random.RandomState(seed).randint(choices, size=(count, nodes))
    return targets[choices.cumsum() - choices + drawn]
