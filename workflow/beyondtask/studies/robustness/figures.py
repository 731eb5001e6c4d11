"""A figure for each item."""

import pandas as pd
from matplotlib.figure import Figure

from beyondtask.analysis.typeset import backbone_title
from beyondtask.drawing.marks import (
    Figures,
    Frames,
    Look,
    Looks,
    dot_rows,
    dots,
    label_ticks,
    lines,
    looks_of,
)
from beyondtask.drawing.style import GREY, METHOD_COLOURS, PALETTE, panels
from beyondtask.store.records import Stored
from beyondtask.studies.robustness.shapes import SHAPES, Shape

COLOURS = {
    name: METHOD_COLOURS[key]
    for name, key in {
        **dict.fromkeys(["cross-entropy", "supervised", "without a teacher"], "plain"),
        **{"Mixup": "mixup", "Local Mixup": "local", "label smoothing": "label_smoothing"},
        **{"FIERCE": "fierce", "squared error": "squared_error", "triplet": "triplet"},
    }.items()
} | {"auto-encoder": PALETTE[4], "denoising auto-encoder": PALETTE[1]}
TRAININGS = {"finetune": "fine-tuning", "scratch": "from scratch"}


def figures(tables: Frames, _: Stored) -> Figures:
    for item, shape in SHAPES.items():
        if item in tables:
            table = tables[item].assign(name=tables[item]["method"])
            colours = dict.fromkeys(table["method"], PALETTE[0]) | COLOURS
            draw = _noisy_labels if item == "noisy_labels" else _curves if shape.axis else _rows
            yield item, draw(table, shape, looks_of(table, "method", colours))
    if "predictors" in tables:
        yield "predictors", _predictors(tables["predictors"])


def _curves(table: pd.DataFrame, shape: Shape, looks: Looks) -> Figure:
    figure, all_axes = panels(len(shape.drawn), shape.title)
    for axes, (measure, label) in zip(all_axes, shape.drawn.items(), strict=True):
        lines(axes, table[table["measure"] == measure], shape.axis, "mean", looks)
        axes.set(
            xlabel=shape.axis_label, ylabel=label, xscale="log" if shape.logarithmic else "linear"
        )
        axes.autoscale(axis="x")
        label_ticks(axes, table[shape.axis].unique())
        if shape.axis == "exposed":
            axes.set_xticks([0, 1], ["no", "yes"])
    if "expected" in shape.undrawn:
        expected = table[table["measure"] == "expected"]
        all_axes[0].plot(expected[shape.axis], expected["mean"], ":", c=GREY, label="σ / √N")
    return figure


def _rows(table: pd.DataFrame, shape: Shape, looks: Looks) -> Figure:
    shown = [(table[table["measure"] == key], "mean", label) for key, label in shape.drawn.items()]
    return dot_rows(shape.title, shown, looks)


def _noisy_labels(table: pd.DataFrame, shape: Shape, looks: Looks) -> Figure:
    totals = table.groupby("samples")
    figure, (*by_share, by_count) = panels(len(totals) + 1, shape.title, 1)
    for axes, (samples, rows) in zip(by_share, totals, strict=True):
        axes.set(title=f"{samples:,.0f} training samples", xlabel=shape.axis_label)
        lines(axes, rows, shape.axis, "mean", looks)
    for name, rows in table.groupby("name"):
        by_count.plot(rows["right_labels"], rows["mean"], looks[name].marker, c=looks[name].color)
    by_count.set(title="both sizes together", xlabel="number of right labels")
    for axes in figure.axes:
        axes.set(ylabel=shape.drawn["accuracy"], ylim=(0, 100))
    return figure


def _predictors(table: pd.DataFrame) -> Figure:
    cells = table.assign(name=table["predictor"]).groupby(["method", "backbone", "n"], sort=False)
    looks = dict.fromkeys(table["predictor"], Look(GREY)) | {
        "separability": Look(METHOD_COLOURS["screen"])
    }
    figure, all_axes = panels(len(cells), "Which score predicts separability after training")
    for axes, ((method, backbone, size), rows) in zip(all_axes, cells, strict=True):
        dots(axes, rows, "pearson", looks, named=axes.get_subplotspec().is_first_col())  # type: ignore[union-attr]
        title = f"{TRAININGS[method]}\n{rows['points'].max()} subsets of {size}"
        axes.set(
            title=f"{title}\n{backbone_title(backbone)}", xlabel="Pearson r", xlim=(-1.05, 1.05)
        )
        axes.axvline(0, c=GREY, lw=0.6)
    return figure
