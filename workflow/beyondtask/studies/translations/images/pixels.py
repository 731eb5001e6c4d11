"""Images as signals on their pixels, and the graphs on those."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor
from torch.nn.functional import interpolate

from beyondtask.data.feeding.labelled import Labelled
from beyondtask.data.graphs.edge_list import read_edge_list
from beyondtask.errors import InputError
from beyondtask.methods import graphs
from beyondtask.store.hashing import digest


def resized(images: Labelled, side: int, margin: int) -> Labelled:
    """With a margin round the `side` that the network sees, so that a crop shows no edge."""
    size = (side + 2 * margin,) * 2
    return replace(
        images, transform=lambda x, _: interpolate(x, size, mode="bilinear", antialias=True)
    )


def central_pixels(images: Tensor, side: int) -> Tensor:
    """(batch, channels, size, size) to (batch, side², channels), row by row."""
    margin = (images.shape[-1] - side) // 2
    return images[..., margin : margin + side, margin : margin + side].flatten(2).mT


def pixel_graph(
    graph: Mapping[str, Any], training: Labelled, side: int, edge_list: str
) -> np.ndarray:
    if graph["kind"] == "grid":
        return graphs.grid(side)
    if graph["kind"] == "ring":
        return graphs.ring(side**2)
    if graph["kind"] == "covariance":
        return graphs.nearest_neighbours(pixel_covariance(training, side), graph["neighbours"])
    edges = read_edge_list(edge_list, side**2)
    if digest(edges) != graph["content"]:
        raise InputError(f"{edge_list} changed after this job was planned. Run the workflow again.")
    return graphs.undirected(np.array(edges).T)


def pixel_covariance(images: Labelled, side: int) -> np.ndarray:
    """Between the pixels' grey levels."""
    nodes = side**2
    sums, products = np.zeros(nodes), np.zeros((nodes, nodes))
    for batch, _ in images.batches(256):
        grey = central_pixels(batch, side).double().mean(2).cpu().numpy()
        sums, products = sums + grey.sum(0), products + grey.T @ grey
    return products / len(images) - np.outer(sums, sums) / len(images) ** 2
