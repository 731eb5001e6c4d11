"""Figures of single samples and pixels, from the first seed of each method."""

from collections.abc import Iterator
from itertools import cycle

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from beyondtask.drawing.legible import shortened
from beyondtask.drawing.marks import Look, Looks, add_key
from beyondtask.drawing.style import (
    DOT_COLOURS,
    GREY,
    MARKERS,
    canvas,
    ems,
    panels,
    say_empty,
    text_width,
)

MOST_LABELS_IN_LEGEND = 24


def _panel_each(
    table: pd.DataFrame, title: str, needed: str
) -> tuple[Figure, Iterator[tuple[Axes, pd.DataFrame]]]:
    """A figure with a panel per method, and the panels that have something to show."""
    methods = table.groupby("name", sort=False)
    figure, all_axes = panels(len(methods), title, 1)
    filled = []
    for axes, (method, rows) in zip(all_axes, methods, strict=True):
        axes.set_title(method)
        if rows[needed].isna().all():
            say_empty(axes, "this run diverged" if rows["diverged"].any() else "not run yet")
        else:
            filled.append((axes, rows))
    return figure, iter(filled)


def samples(table: pd.DataFrame, target: str, looks: Looks) -> Figure:
    """Figure 21."""
    title = "The feature of held-out images at seed 0; the dotted line parts the two classes"
    figure, filled = _panel_each(table, title, "feature")
    for axes, rows in filled:
        colour = looks[rows["method"].iloc[0]].color
        axes.scatter(rows["target"], rows["feature"], s=5, c=colour, alpha=0.5, lw=0)
        axes.axvline(rows["threshold"].iloc[0], c=GREY, ls=":", lw=1)
        axes.set(xlabel=target, ylabel="feature")
    return figure


def embedding(table: pd.DataFrame) -> Figure:
    """Figures 22 and 25."""
    figure, filled = _panel_each(table, "t-SNE of held-out features at seed 0, by label", "x")
    labels = table.dropna(subset="x")["label"].unique()
    colours = dict(zip(labels, cycle(DOT_COLOURS), strict=False))
    markers = dict(zip(labels, cycle(m for m in MARKERS for _ in DOT_COLOURS), strict=False))
    for axes, rows in filled:
        for label, own in rows.groupby("label"):
            axes.scatter(own["x"], own["y"], s=7, lw=0, c=colours[label], marker=markers[label])
        axes.set(xticks=[], yticks=[], xlabel="t-SNE 1", ylabel="t-SNE 2")
    if len(labels) <= MOST_LABELS_IN_LEGEND:
        for label in labels:
            add_key(figure.axes[0], label, Look(colours[label], markers[label], ""))
    return figure


def maps(table: pd.DataFrame, readout: str) -> Figure:
    """A row for the reference and one per method, and a column per material."""
    title = f"Abundances, {readout}, at seed 0: training and held-out pixels alike"
    table = table.dropna(subset=readout)
    if table.empty:
        figure, [axes] = panels(1, title)
        say_empty(axes, "no finished run has a map")
        return figure
    shown = [(name, rows, readout) for name, rows in table.groupby("name", sort=False)]
    shown.insert(0, ("reference", shown[0][1], "reference"))
    materials = table["material"].unique()
    side = min(ems(10), (text_width() - ems(8)) / len(materials))
    figure = canvas(title, ems(2) + side * len(shown), ems(8) + side * len(materials))
    grid = figure.subplots(len(shown), len(materials))
    for row, (name, rows, column) in zip(grid, shown, strict=True):
        row[0].set_ylabel(shortened(name))
        for axes, material, top in zip(row, materials, grid[0], strict=True):
            own = rows[rows["material"] == material]
            picture = own.pivot(index="row", columns="column", values=column)
            image = axes.imshow(picture, vmin=0, vmax=1, interpolation="nearest")
            axes.set(xticks=[], yticks=[])
            top.set_title(material)
    figure.colorbar(image, ax=grid, label="share of the pixel", shrink=0.5, aspect=30)
    return figure
