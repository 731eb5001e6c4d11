"""Separability before against after training (Figures 29 to 40)."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from beyondtask.analysis.typeset import backbone_title
from beyondtask.drawing.marks import Look, lacking, lines
from beyondtask.drawing.point_names import name_points
from beyondtask.drawing.style import (
    GREY,
    MARKERS,
    METHOD_COLOURS,
    panels,
    say_empty,
)

METHODS = {"finetune": "fine-tuned", "scratch": "trained from scratch"}
MEANINGS = {
    "separability": "Separability of each subset",
    "class_separability": "Mean separability of each class",
    "pair_separability": "Mean separability of each pair",
}
MOST_NAMED = 12  # with more points than this, only the extremes are named
EXTREMES_NAMED = 2


def before_against_after(points: pd.DataFrame, fits: pd.DataFrame) -> Figure:
    """One method, backbone and metric, with a panel for each size of subset."""
    first = fits.iloc[0]
    figure, all_axes = panels(
        len(fits), f"{MEANINGS[first['metric']]}, ε = {first['epsilon']:g}", 1.1
    )
    for axes, fit in zip(all_axes, fits.itertuples(), strict=True):
        axes.set_title(f"subsets of {fit.n}{lacking(fit)}\n{_strength(fit)}")
        axes.set_xlabel(f"pairs separated at screening: {backbone_title(fit.backbone)}")
        axes.set_ylabel(f"pairs separated: {METHODS[fit.method]}")
        shown = points[points["n"] == fit.n].dropna(subset=["before", "after"])
        if shown.empty:
            say_empty(axes)
            continue
        _scatter(axes, shown, fit)
        if fit.metric != "separability":
            name_points(axes, shown["before"], shown["after"], _names(shown))
    return figure


def _scatter(axes: Axes, shown: pd.DataFrame, fit: Any) -> None:
    colour = METHOD_COLOURS[fit.method]
    counts = shown.groupby(["before", "after"]).size()
    x, y = counts.index.get_level_values(0), counts.index.get_level_values(1)
    areas = min(14, 200 / counts.max()) * counts
    label = "area shows ties" if counts.max() > 1 else None
    axes.scatter(x, y, areas, colour, alpha=0.75, linewidths=0, zorder=3, label=label)
    for values, limit, axis in ((x, axes.set_xlim, axes.xaxis), (y, axes.set_ylim, axes.yaxis)):
        margin = max(0.15 * np.ptp(values), 0.6)
        limit(max(values.min() - margin, -0.04 * values.max() - 0.2), values.max() + margin)
        axis.set_major_locator(MaxNLocator(6, integer=True))
    if not np.isnan(fit.slope):
        ends = np.array([x.min(), x.max()])
        axes.plot(ends, fit.slope * ends + fit.intercept, c=colour, lw=1.2, label="least squares")
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    if (start := max(left, bottom)) < (end := min(right, top)):
        axes.plot([start, end], [start, end], c=GREY, lw=0.8, ls=":", label="no change")


def _names(shown: pd.DataFrame) -> list[str]:
    ordered = shown["after"].sort_values(kind="stable").index
    extremes = {*ordered[:EXTREMES_NAMED], *ordered[-EXTREMES_NAMED:]}
    return [
        name.replace("|", " / ") if len(shown) <= MOST_NAMED or row in extremes else ""
        for row, name in shown["classes"].items()
    ]


def correlation_by_epsilon(sweep: pd.DataFrame) -> Figure:
    """A panel per size. The colour gives the method, and the marker the backbone."""
    sizes = sweep[sweep["metric"] == "separability"].groupby("n")
    markers = dict(zip(sweep["backbone"].unique(), cycle(MARKERS), strict=False))
    figure, all_axes = panels(len(sizes), "How well screening predicts training")
    for axes, (size, rows) in zip(all_axes, sizes, strict=True):
        axes.set_title(f"subsets of {size} classes")
        axes.set(xlabel="error threshold ε", ylabel="Pearson r over subsets")
        if rows["pearson"].isna().all():
            say_empty(axes, "undefined at every ε")
            continue
        rows = rows.assign(
            name=rows["backbone"].map(backbone_title) + " against " + rows["method"].map(METHODS)
        )
        looks = {
            row.name: Look(METHOD_COLOURS[row.method], markers[row.backbone], "")
            for row in rows.itertuples()
        }
        # Side by side, so that their intervals do not cover each other.
        (place, epsilons), offset = rows["epsilon"].factorize(), rows["name"].factorize()[0]
        rows["place"] = place + 0.5 * ((offset + 0.5) / len(looks) - 0.5)
        lines(axes, rows, "place", "pearson", looks)
        axes.set_xticks(range(len(epsilons)), map("{:g}".format, epsilons))
        axes.axhline(0, c=GREY, lw=0.8)
        axes.set(ylim=(-1.05, 1.05), xlim=(-0.5, len(epsilons) - 0.5))
    return figure


def _strength(fit: Any) -> str:
    if np.isnan(fit.pearson):
        return f"r {fit.note}"
    return f"r = {fit.pearson:.2f} (95%: {fit.low:.2f} to {fit.high:.2f})"
