"""Figures of what frozen backbones separate."""

from itertools import cycle

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from beyondtask.analysis.typeset import backbone_title
from beyondtask.drawing.marks import Look, lines
from beyondtask.drawing.style import (
    GREY,
    MARKERS,
    METHOD_COLOURS,
    PALETTE,
    panels,
    say_empty,
)

MOST_BARS = 60
NOT_RUN = "not screened yet (0 of 1 runs)"


def by_size(screening: pd.DataFrame) -> Figure:
    """How separability is spread over the subsets of each size."""
    first, backbones = screening.iloc[0], screening.groupby("backbone", sort=False)
    title = f"Separability of subsets under a frozen backbone, ε = {first['epsilon']:g}"
    figure, all_axes = panels(len(backbones), title)
    for axes, (backbone, rows) in zip(all_axes, backbones, strict=True):
        axes.set(
            title=backbone_title(backbone), xlabel="classes in the subset", ylabel=_counted(first)
        )
        if not rows["runs"].any():
            say_empty(axes, NOT_RUN)
            continue
        sizes, step = rows.groupby("n")["separability"], first["pairs"] // MOST_BARS + 1
        for position, (_, values) in enumerate(sizes):
            shares = (values // step * step + (step - 1) / 2).value_counts(normalize=True)
            widths = 0.85 * shares / shares.max()
            colour = METHOD_COLOURS["screen"]
            left, label = position - widths / 2, "width: share of the subsets"
            axes.barh(shares.index, widths, 0.9 * step, left=left, color=colour, lw=0, label=label)
        axes.plot(sizes.median().to_numpy(), "_", c="black", ms=9, mew=1.2, label="median")
        axes.set_xticks(range(len(sizes)), [f"{n}\n{len(values):,}" for n, values in sizes])
        axes.set(xlabel="classes in the subset, and number of subsets")
        axes.set(
            xlim=(-0.6, len(sizes) - 0.4),
            ylim=(-0.03 * first["pairs"] - 0.5, 1.03 * first["pairs"] + 0.5),
        )
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def by_epsilon(sweep: pd.DataFrame) -> Figure:
    first, backbones = sweep.iloc[0], sweep.groupby("backbone", sort=False)
    figure, all_axes = panels(len(backbones), "Mean separability of subsets against the threshold")
    for axes, (backbone, rows) in zip(all_axes, backbones, strict=True):
        axes.set(title=backbone_title(backbone), xlabel="error threshold ε", ylabel=_counted(first))
        rows = rows.assign(name=rows["n"].map("{} classes".format))
        looks = dict(
            zip(rows["name"].unique(), map(Look, cycle(PALETTE), cycle(MARKERS)), strict=False)
        )
        lines(axes, rows, "epsilon", "mean", looks)
        axes.axhline(first["pairs"], c=GREY, lw=0.8, ls=":")
        axes.set(ylim=(-0.03 * first["pairs"], 1.05 * first["pairs"]), xlim=(0, None))
    return figure


def _counted(row: pd.Series) -> str:
    return f"pairs separated, of {row['pairs']:,}"
