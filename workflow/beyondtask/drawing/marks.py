"""The marks that studies draw with, from the frames that `summarise` makes.

With two or three seeds they draw each seed, since an interval would fill the panel.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from beyondtask.analysis.runs import diverged_in
from beyondtask.analysis.summary import BY_SEED
from beyondtask.drawing.legible import shortened
from beyondtask.drawing.style import (
    GREY,
    MARKERS,
    METHOD_COLOURS,
    OTHER_COLOURS,
    OWN,
    canvas,
    ems,
    say_empty,
    text_width,
)
from beyondtask.own_code.plugins import is_plugin

MOST_MARKERS = 12  # on a line
MOST_TICK_LETTERS = 32  # that fit side by side under a narrow panel


class Look(NamedTuple):
    color: str
    marker: str = "o"
    linestyle: str = "-"
    filled: bool = True


Looks = Mapping[str, Look]  # by the `name` column
Frames = Mapping[str, pd.DataFrame]  # an experiment's tables
Figures = Iterator[tuple[str, Figure]]  # with the names of their files


def looks_of(
    table: pd.DataFrame, known_by: str, colours: Mapping[str, str] = METHOD_COLOURS
) -> dict[str, Look]:
    """The first method that is `known_by` a key has its colour, in every study. Each variant of a
    method has a dash, and each of all has a marker.
    """
    unused, looks, markers = dict(colours), {}, cycle(MARKERS)
    table = table.assign(**{known_by: [OWN if is_plugin(str(k)) else k for k in table[known_by]]})
    taken = {colours.get(key) for key in table[known_by]}
    others = cycle([colour for colour in OTHER_COLOURS if colour not in taken] or OTHER_COLOURS)
    for _, rows in table.drop_duplicates("name").groupby("method", sort=False):
        colour = unused.pop(rows[known_by].iloc[0], None) or next(others)
        unused = {key: other for key, other in unused.items() if other != colour}
        for name, dash in zip(rows["name"], cycle(["-", "--", ":", "-."]), strict=False):
            looks[name] = Look(colour, next(markers), dash)
    return looks


def lines(axes: Axes, rows: pd.DataFrame, x: str, y: str, looks: Looks) -> None:
    """A line for each `name`, with its band. An interval that is far too wide is cut off."""
    worst = rows[rows["diverged"] > 0].sort_values("diverged") if "diverged" in rows else rows[:0]
    lost = {row.name: lacking(row) for row in worst.itertuples()}
    rows = rows.assign(x=rows[x], y=rows[y]).dropna(subset="y")
    if rows.empty:
        return say_empty(axes)
    names, longest = rows["name"].unique(), rows.groupby("name").size().max()
    is_sweep = longest <= MOST_MARKERS and x != "epoch"
    every = (longest - 1) // MOST_MARKERS + 1
    seeds, intervals = _spread(
        axes, rows := rows.sort_values("x", kind="stable"), "-", 1 if is_sweep else 4
    )
    for name, own in intervals.groupby("name", sort=False):
        ends, color = (own["x"], own["low"], own["high"]), looks[name].color
        if is_sweep:
            axes.vlines(*ends, color=color, lw=0.8)
        else:
            axes.fill_between(*ends, color=color, alpha=0.12, lw=0)
    for (name, _), own in seeds.groupby(["name", "seed"], sort=False):
        axes.plot(own["x"], own["y"], c=looks[name].color, lw=0.5, alpha=0.35)
    for name, own in rows.groupby("name", sort=False):
        color, marker, dash, _ = looks[name]
        axes.plot(own["x"], own["y"], c=color, ls=dash, marker=marker, mew=0, markevery=every)
    for name in names:
        add_key(axes, name + lost.get(name, ""), looks[name])
    drawn = pd.concat([rows["y"], seeds["y"]])
    reach = 0.5 * np.ptp(drawn) or np.inf
    axes.set_ylim(*np.clip(axes.get_ylim(), drawn.min() - reach, drawn.max() + reach))
    if x == "epoch":
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return None


def dots(
    axes: Axes,
    rows: pd.DataFrame,
    value: str,
    looks: Looks,
    *,
    named: bool = True,
    longest: int = 48,
) -> None:
    """A row for each `name`, with its interval. A name says so if some of its runs are lacking."""
    is_difference = f"{value}_low" in rows
    if is_difference:
        rows = rows.assign(low=rows[f"{value}_low"], high=rows[f"{value}_high"], **{BY_SEED: ""})
    shown = rows.assign(x=np.arange(len(rows)), y=rows[value]).dropna(subset="y")
    if len(shown):
        seeds, intervals = _spread(axes, shown, "", 1)
        for row in intervals.itertuples():
            axes.hlines(row.x, row.low, row.high, color=looks[row.name].color)
        for row in seeds.itertuples():
            axes.plot(row.y, row.x, "|", c=looks[row.name].color, ms=6, mew=0.8, alpha=0.6)
        for row in shown.itertuples():
            color, marker, _, filled = looks[row.name]
            fill = color if filled else "none"
            axes.plot(row.y, row.x, marker=marker or "o", c=color, mfc=fill, ms=4.5, mew=0.8)
        if is_difference:
            axes.axvline(0, c=GREY, lw=0.6)
    axes.xaxis.set_major_locator(MaxNLocator(4) if len(shown) else NullLocator())
    names = [shortened(row.name, longest) + lacking(row) for row in rows.itertuples()]
    axes.set_yticks(range(len(rows)), names if named else [""] * len(rows))
    axes.set_ylim(len(rows) - 0.5, -0.5)


def dot_rows(
    title: str, shown: Sequence[tuple[pd.DataFrame, str, str]], looks: Looks, longest: int = 48
) -> Figure:
    """A panel for each frame, column and label. After the first, an empty one is left out."""
    shown = [one for at, one in enumerate(shown) if not at or one[0][one[1]].notna().any()]
    rows = shown[0][0]
    letters = min(rows["name"].str.len().max(), longest) + (
        20 if (rows["runs"] < rows["planned"]).any() else 0
    )
    width = min(text_width(), ems(20 + 14 * len(shown)))
    lines_in_a_row = math.ceil(ems(0.45 * letters) / (0.38 * width))
    figure = canvas(title, ems(5 + (0.4 + 1.1 * lines_in_a_row) * len(rows)), width)
    all_axes = figure.subplots(1, len(shown), squeeze=False)[0]
    for axes, (rows, value, label) in zip(all_axes, shown, strict=True):
        dots(axes, rows, value, looks, named=axes is all_axes[0], longest=longest)
        axes.set_xlabel(label)
    return figure


def choice_rows(
    title: str, shown: Sequence[tuple[pd.DataFrame, str, str]], looks: Looks, passed_over: str
) -> Figure:
    """`dot_rows`, in which those that are not `chosen` are hollow. `passed_over` is their key."""
    rows = shown[0][0]
    hollow = set(rows["name"][~rows["chosen"]]) if "chosen" in rows else set()
    own = {name: look._replace(filled=name not in hollow) for name, look in looks.items()}
    figure = dot_rows(title, shown, own)
    if hollow:
        add_key(figure.axes[0], passed_over, Look(GREY, "o", "", False))
    return figure


def add_key(axes: Axes, name: str, look: Look) -> None:
    """To the figure's legend, unless the name is empty."""
    label = f" {name}" if name.startswith("_") else name  # or matplotlib would leave it out
    fill = None if look.filled else "none"
    axes.plot([], [], c=look.color, marker=look.marker, ls=look.linestyle, mfc=fill, label=label)


def label_ticks(axes: Axes, values: Collection[float]) -> None:
    """Put the ticks at a sweep's own values, or at some of them."""
    letters = len(values) * max((len(f"{value:g}") for value in values), default=0)
    ticks = sorted(values)[:: max(len(values) // 7, letters // MOST_TICK_LETTERS) + 1]
    axes.set_xticks(ticks, map("{:g}".format, ticks))
    axes.minorticks_off()


def lacking(row: Any) -> str:
    """To follow the name of a table's row, if it does not rest on all of its runs."""
    if row.diverged:
        return f" ({diverged_in(row.runs, row.diverged)})"
    return f" ({row.runs:g} of {row.planned:g} runs)" if row.runs < row.planned else ""


def _spread(
    axes: Axes, rows: pd.DataFrame, linestyle: str, width: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each seed that is listed, and the rows that have an interval instead."""
    listed = rows.get(BY_SEED, pd.Series("", rows.index)).astype(object).fillna("").astype(str)
    seeds = rows.assign(y=listed.str.split("|"))[listed != ""].explode("y")
    seeds = seeds.assign(y=seeds["y"].astype(float), seed=seeds.groupby(level=0).cumcount())
    intervals = rows[listed == ""].dropna(subset=["low", "high"]) if "low" in rows else rows[:0]
    if len(seeds):
        marker = "" if linestyle else "|"
        axes.plot([], [], ls=linestyle, marker=marker, ms=6, lw=0.5, c=GREY, label="single seeds")
    if len(intervals):
        axes.plot([], [], lw=width, c=GREY, alpha=0.5, label="95% interval")
    return seeds.reset_index(drop=True), intervals
