"""The spirals (Figure 16), the sweep and the distances (Figure 17), and the boundaries."""

import math

import pandas as pd
from matplotlib.axes import Axes

from beyondtask.analysis.summary import MOST_LISTED
from beyondtask.drawing.marks import Figures, Frames, Look, lines
from beyondtask.drawing.style import METHOD_COLOURS, panels
from beyondtask.store.records import Stored
from beyondtask.studies.mixup.planes import distance_bars, regions, scatter

NOISES = {"thesis": "Gaussian noise (thesis)", "released": "uniform noise (released)"}
LOOKS = {"Local Mixup": Look(METHOD_COLOURS["local"]), "": Look(METHOD_COLOURS["local"])}
ENDS = {0: ("plain", "plain (ε = 0)"), math.inf: ("mixup", "Mixup (ε = ∞)")}


def figures(tables: Frames, _: Stored) -> Figures:
    points, errors = (dict(list(tables[name].groupby("noise"))) for name in ("points", "errors"))
    figure, all_axes = panels(len(points), "The training points at seed 0", 1.1)
    for axes, (noise, rows) in zip(all_axes, points.items(), strict=True):
        scatter(axes, rows, 5)
        axes.set_title(NOISES[noise])
    yield "spirals", figure

    figure, all_axes = panels(len(errors), "Error against the threshold")
    for axes, (noise, rows) in zip(all_axes, errors.items(), strict=True):
        axes.set(title=NOISES[noise], xlabel="threshold ε", ylabel="held-out error (%)")
        _sweep(axes, rows)
    yield "errors", figure

    figure, all_axes = panels(2 * len(errors), "Pairs of training points, at seed 0")
    noises = tables["distances"].groupby("noise")
    for (noise, rows), left, right in zip(noises, all_axes[::2], all_axes[1::2], strict=True):
        distance_bars(left, rows)
        kept = errors[noise][errors[noise]["epsilon"] < math.inf]
        kept = kept[["epsilon"]].assign(name="", share=100 * kept["intra_class"])
        lines(right, kept, "epsilon", "share", LOOKS)
        right.set(xlabel="threshold ε", xlim=(0, None))
        right.set(ylabel="kept pairs within a class (%)", ylim=(0, 100))
        for axes in (left, right):
            axes.set_title(NOISES[noise])
    yield "distances", figure

    maps = tables["boundaries"].groupby(["noise", "epsilon"])
    figure, all_axes = panels(len(maps), "Decision regions at seed 0", 1.25)
    for axes, ((noise, epsilon), rows) in zip(all_axes, maps, strict=True):
        method = {0: "plain", math.inf: "Mixup"}.get(epsilon, f"Local Mixup, ε = {epsilon:g}")
        axes.set_title(f"{method}\n{NOISES[noise]}")
        regions(axes, rows.assign(label=(rows["probability"] > 0.5).astype(int)), points[noise])
    yield "boundaries", figure


def _sweep(axes: Axes, rows: pd.DataFrame) -> None:
    """The two ends are level lines."""
    is_end = rows["epsilon"].isin(ENDS)
    if rows["error"][~is_end].notna().any() or rows["error"].isna().all():
        lines(axes, rows[~is_end].assign(name="Local Mixup"), "epsilon", "error", LOOKS)
    for row in rows[is_end].dropna(subset="error").itertuples():
        role, label = ENDS[row.epsilon]
        axes.axhline(row.error, c=METHOD_COLOURS[role], ls="--", label=label)
        if row.runs > MOST_LISTED:
            axes.axhspan(row.low, row.high, color=METHOD_COLOURS[role], alpha=0.12, lw=0)
    if rows["error"].notna().any():
        top = max(rows["error"].max() * 1.15, rows["high"][rows["runs"] > MOST_LISTED].max()) + 1
        axes.set(xlim=(0, None), ylim=(-0.03 * top, top))
