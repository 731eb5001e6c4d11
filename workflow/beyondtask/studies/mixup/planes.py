"""Draw samples that have two features: their classes, their distances, and decision regions."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from beyondtask.drawing.style import DOT_COLOURS, GREY, METHOD_COLOURS, say_empty


def scatter(axes: Axes, points: pd.DataFrame, size: float) -> None:
    colours = [DOT_COLOURS[label % len(DOT_COLOURS)] for label in points["label"]]
    axes.scatter(points["x"], points["y"], size, colours, lw=0)
    axes.set(xlabel="x (standardised)", ylabel="y (standardised)", aspect="equal")
    axes.set(xlim=(-2.8, 2.8), ylim=(-2.8, 2.8))
    axes.grid(False)


def regions(axes: Axes, grid: pd.DataFrame, points: pd.DataFrame) -> None:
    if not grid["runs"].any() or grid["x"].isna().all():
        return say_empty(axes, "not run yet")
    labels = grid.pivot(index="y", columns="x", values="label")
    tints = np.array([to_rgba(colour, 0.22) for colour in DOT_COLOURS])[labels % len(DOT_COLOURS)]
    extent = (*labels.columns[[0, -1]], *labels.index[[0, -1]])
    axes.imshow(tints, origin="lower", extent=extent, interpolation="bilinear")
    scatter(axes, points, 2)
    axes.set(xlim=extent[:2], ylim=extent[2:])
    return None


def distance_bars(axes: Axes, rows: pd.DataFrame) -> None:
    bottom, width = 0, rows["end"] - rows["start"]
    for column, colour in (("intra_class", METHOD_COLOURS["local"]), ("inter_class", GREY)):
        height, label = 100 * rows[column], column.replace("_", "-")
        axes.bar(
            rows["start"], height, width, bottom, align="edge", color=colour, lw=0, label=label
        )
        bottom = height
    axes.set(xlabel="distance", ylabel="share of the pairs (%)")
