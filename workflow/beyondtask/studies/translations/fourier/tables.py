"""One signal on three graphs with the same vertices, and its spectrum on each (Figure 9)."""

import numpy as np
import pandas as pd

from beyondtask.analysis.paper import Paper, Tables
from beyondtask.analysis.runs import Run, count_runs
from beyondtask.methods import graphs
from beyondtask.pipeline.work import Work

SIDE = 5


def tables(runs: list[Run], _: Work) -> Tables:
    vertices = np.arange(SIDE**2)
    rows, columns = np.divmod(vertices, SIDE)
    signal = np.cos(np.pi * (rows + columns) / (2 * SIDE - 2))
    edges = {
        "grid": graphs.grid(SIDE),
        "ring, row by row": graphs.ring(SIDE**2),
        "grid, with its vertices shuffled": graphs.undirected(
            np.random.RandomState(0).permutation(vertices)[graphs.grid(SIDE)]
        ),
    }
    found = {
        "signal": pd.DataFrame(
            {"vertex": vertices, "row": rows, "column": columns, "value": signal}
        ),
        "edges": pd.concat(
            pd.DataFrame(both.T[both[0] < both[1]], columns=["source", "target"]).assign(graph=name)
            for name, both in edges.items()
        ),
        "spectra": pd.concat(spectrum(signal, both).assign(graph=n) for n, both in edges.items()),
    }
    energies = [((signal[ends[0]] - signal[ends[1]]) ** 2).sum() / 2 for ends in edges.values()]
    roughness = pd.DataFrame({"graph": list(edges), "roughness": energies, **count_runs(runs)})
    return {
        **{name: table.assign(**count_runs(runs)) for name, table in found.items()},
        "roughness": Paper(
            roughness, {"graph": "graph"}, {"roughness": "squared differences along edges"}
        ),
    }


def spectrum(signal: np.ndarray, edges: np.ndarray) -> pd.DataFrame:
    """The length of the signal within each eigenspace, which no choice of basis alters."""
    frequencies, basis = graphs.fourier_basis(edges, len(signal))
    distinct, space = np.unique(frequencies.round(8).clip(0), return_inverse=True)
    lengths = np.sqrt(np.bincount(space, (basis.T @ signal) ** 2))
    return pd.DataFrame({"eigenvalue": distinct, "magnitude": lengths})
