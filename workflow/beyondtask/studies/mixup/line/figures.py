"""Job: the figures of the theory in one dimension."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from beyondtask.drawing.marks import Figures, Frames, Look, lacking, lines
from beyondtask.drawing.style import GREY, METHOD_COLOURS, panels
from beyondtask.store.records import Stored
from beyondtask.studies.mixup.line.illustrations import lattice_terms, what_is_mixed

LOOKS: dict[str, dict[str, Any]] = {
    "printed": {"c": "black", "ls": ":", "label": "as printed"},
    "corrected": {"c": "black", "ls": "-", "lw": 0.6, "label": "corrected"},
}


def figures(tables: Frames, _: Stored) -> Figures:
    yield "functions", _functions(tables["functions"], tables["points"])
    yield "bias_variance", _bias_variance(tables["bias_variance"])
    yield "what_is_mixed", what_is_mixed()
    yield "lattice_terms", lattice_terms()


def _functions(functions: pd.DataFrame, points: pd.DataFrame) -> Figure:
    thresholds = functions.groupby("epsilon")
    figure, all_axes = panels(len(thresholds), "The optimal function and trained networks")
    for axes, (epsilon, rows) in zip(all_axes, thresholds, strict=True):
        name, role = ("Mixup", "mixup") if epsilon == math.inf else ("Local Mixup", "local")
        label, title = (
            f"trained with {name}",
            name + (f", ε = {epsilon:g}" if role == "local" else ""),
        )
        if rows["runs"].any():
            look = Look(METHOD_COLOURS[role], "")
            lines(axes, rows.assign(name=label), "x", "trained", {label: look})
            axes.autoscale()
        for _, piece in rows.groupby(np.searchsorted(np.sort(points["x"]), rows["x"], "right")):
            for version in LOOKS:
                axes.plot(piece["x"], piece[version], **LOOKS[version])
        axes.plot(points["x"], points["y"], "o", c=GREY, label="samples")
        title += lacking(rows.iloc[0])
        axes.set(title=title, xlabel="input x", ylabel="output")
    return figure


def _bias_variance(table: pd.DataFrame) -> Figure:
    shown = {
        "periodic_squared_bias": ("periodic targets (Theorem 2)", "squared bias"),
        "periodic_variance": ("periodic targets (Theorem 2)", "variance"),
        "iid_variance": ("independent targets (Theorem 3)", "variance / σ²"),
    }
    figure, all_axes = panels(3, "Bias and variance of the optimum against the threshold")
    for axes, (column, (title, label)) in zip(all_axes, shown.items(), strict=True):
        for version, rows in table.groupby("version"):
            axes.plot(rows["K"], rows[column], **LOOKS[version])
        axes.set(title=title, xlabel="threshold K", ylabel=label)
    K, last = table["K"].unique(), all_axes[-1]
    last.plot(K, 8 / K, c=GREY, ls="--", lw=1, label="upper bound 8/K")
    last.plot(K, 16 / K**2, c=GREY, ls="-.", lw=1, label="lower bound 16/K²")
    last.set(yscale="log", yticks=[0.01, 0.1, 1, 10], yticklabels=["0.01", "0.1", "1", "10"])
    return figure
