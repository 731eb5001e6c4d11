"""Graphs, as arrays of edges of shape (2, edges), and their Fourier transform (Section 2.2)."""

import numpy as np


def undirected(edges: np.ndarray) -> np.ndarray:
    """Each edge once in each direction, sorted, without self loops."""
    both = np.concatenate([edges, edges[::-1]], axis=1)
    return np.unique(both[:, both[0] != both[1]], axis=1)


def ring(nodes: int) -> np.ndarray:
    vertices = np.arange(nodes)
    return undirected(np.stack([vertices, np.roll(vertices, 1)]))


def grid(side: int) -> np.ndarray:
    """Each pixel, numbered row by row, with its four neighbours."""
    pixels = np.arange(side**2).reshape(side, side)
    across = np.stack([pixels[:, :-1], pixels[:, 1:]]).reshape(2, -1)
    down = np.stack([pixels[:-1], pixels[1:]]).reshape(2, -1)
    return undirected(np.concatenate([across, down], axis=1))


def nearest_neighbours(similarity: np.ndarray, neighbours: int) -> np.ndarray:
    """Each vertex with the others that it is most similar to, and with those that chose it."""
    vertices = np.arange(len(similarity))
    others = np.where(vertices[:, None] == vertices, -np.inf, similarity)
    chosen = np.argsort(-others, axis=1, kind="stable")[:, :neighbours]
    return undirected(np.stack([vertices.repeat(chosen.shape[1]), chosen.ravel()]))


def laplacian(edges: np.ndarray, nodes: int) -> np.ndarray:
    """D − A of the undirected graph, as a dense matrix."""
    adjacency = np.zeros((nodes, nodes))
    adjacency[tuple(undirected(edges))] = 1
    return np.diag(adjacency.sum(1)) - adjacency


def fourier_basis(edges: np.ndarray, nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """The Laplacian's rising eigenvalues, and its eigenvectors U: the transform of s is Uᵀs.

    Each vector's first entry that is not 0 is positive. Within a repeated eigenvalue the vectors
    are the solver's choice.
    """
    frequencies, basis = np.linalg.eigh(laplacian(edges, nodes))
    leading = basis[(np.abs(basis) > 1e-8).argmax(0), np.arange(nodes)]
    return frequencies, basis * np.sign(leading)


def spectral_translation(signal: np.ndarray, vertex: int, basis: np.ndarray) -> np.ndarray:
    """√N times the convolution of `signal` (nodes, channels) with an impulse at `vertex`.

    That is Hammond et al.'s translation: the two transforms are multiplied, and transformed back.
    """
    spectrum = basis.conj().T @ signal
    return np.sqrt(len(basis)) * basis @ (basis[vertex, :, None].conj() * spectrum)
