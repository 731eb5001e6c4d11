"""Trained networks beside the two optimal functions, and bias and variance against K."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from beyondtask.analysis.paper import Paper, Tables
from beyondtask.analysis.runs import Run, runs_table
from beyondtask.analysis.summary import summarise
from beyondtask.methods.mixup_theory import (
    iid_variance,
    optimal_function,
    periodic_bias_and_variance,
)
from beyondtask.pipeline.work import Work

VERSIONS = {"printed": True, "corrected": False}
LARGEST_K = 60
COMPUTED = {"runs": 0, "planned": 0, "diverged": 0}  # closed forms need no run


def tables(runs: list[Run], work: Work) -> Tables:
    x, y = work.task.settings["x"], work.task.settings["y"]
    functions, distances = (
        pd.concat(parts, ignore_index=True)
        for parts in zip(*(_compared(one, x, y) for one in runs), strict=True)
    )
    rows = {"ε": "epsilon", "optimum": "version"}
    return {
        "runs": runs_table(runs, ["epsilon", "seeds"]).fillna({"epsilon": math.inf}),
        "points": pd.DataFrame({"x": x, "y": y} | COMPUTED),
        "functions": functions,
        "distances": Paper(distances, rows, {"rms_distance": "RMS distance of trained networks"}),
        "bias_variance": pd.DataFrame(_bias_and_variance(np.asarray(y)[np.argsort(x)])),
    }


def _compared(one: Run, x: list[float], y: list[float]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The three functions on a grid, and each network's RMS distance from the two optima."""
    epsilon = math.inf if one.labels["epsilon"] is None else one.labels["epsilon"]
    outputs = one.arrays("outputs")
    grid = outputs.get("grid", np.linspace(min(x), max(x), 400, endpoint=False))
    fitted = outputs.get("fitted", np.full((one.labels["seeds"][1], len(grid)), np.nan))
    is_finite = np.isfinite(fitted).all(1)
    fitted = np.where(is_finite[:, None], fitted, np.nan)
    seeds = pd.DataFrame(
        {"epsilon": epsilon, "planned": 1, "diverged": ~is_finite * len(outputs) > 0}
    )
    optima = {
        name: optimal_function(x, y, grid, epsilon, printed=p) for name, p in VERSIONS.items()
    }
    points = seeds.merge(pd.DataFrame({"x": grid, **optima}), "cross")
    points["trained"] = fitted.ravel()
    functions = summarise(points, ["x", *VERSIONS, "epsilon"], "trained")
    gaps = pd.concat(
        seeds.assign(
            version=name, rms_distance=pd.DataFrame((fitted - optimum) ** 2).mean(axis=1) ** 0.5
        )
        for name, optimum in optima.items()
    )
    distances = summarise(gaps.reset_index(), ["version", "epsilon"], "rms_distance")
    distances = _leading(distances, "version", "rms_distance", "low", "high")
    return _leading(functions, "trained", "low", "high"), distances


def _leading(table: pd.DataFrame, *columns: str) -> pd.DataFrame:
    return table[[*columns, *table.columns.drop(list(columns))]]


def _bias_and_variance(period: np.ndarray) -> Iterator[dict[str, Any]]:
    for name, printed in VERSIONS.items():
        for K in range(1, LARGEST_K + 1):
            bias, variance = periodic_bias_and_variance(period, K, printed=printed)
            periodic = {"periodic_squared_bias": bias, "periodic_variance": variance}
            independent = {"iid_variance": iid_variance(K, printed=printed)}
            yield {"version": name, "K": K} | periodic | independent | COMPUTED
