"""The figures of a comparison of methods."""

import pandas as pd

from beyondtask.analysis.choice import is_trivial
from beyondtask.analysis.design import Design
from beyondtask.analysis.variants import variant_names
from beyondtask.drawing.legible import shortened
from beyondtask.drawing.marks import Figures, Frames, Look, add_key, choice_rows, lines, looks_of
from beyondtask.drawing.style import DOT_COLOURS, panels
from beyondtask.store.records import Stored
from beyondtask.studies.mixup.planes import distance_bars, regions

ERROR = "held-out error (%)"
PANELS = {"error": ERROR, "minus_plain": "minus plain training", "minus_mixup": "minus Mixup"}


def figures(tables: Frames, stored: Stored) -> Figures:
    errors, noise, epochs = (
        tables[key].assign(name=variant_names(tables[key])) for key in ("errors", "noise", "epochs")
    )
    errors = errors[~is_trivial(errors)]  # it would dwarf the differences
    looks = looks_of(pd.concat([errors, epochs]), "role")
    shown = [(errors, *panel) for panel in PANELS.items()]
    title = f"{errors['model'].iloc[0]}, with differences paired by seed"
    design = Design(**stored.result["settings"]["design"])
    yield "errors", choice_rows(title, shown, looks, design.passed_over)

    figure, [axes] = panels(1, "Error during training")
    axes.set(xlabel="epoch", ylabel=ERROR)
    if "validation_error" in epochs:
        axes.set(ylabel="validation error (%)")
        columns = {key: epochs[f"validation_{key}"] for key in ("error", "low", "high")}
        epochs = epochs.assign(**columns, by_seed="")
    lines(axes, epochs, "epoch", "error", looks)
    yield "epochs", figure

    noise = noise[noise["chosen"]] if {"tuned", "chosen"} <= set(noise) else noise
    figure, all_axes = panels(2, "Error under Gaussian noise, on pixels in [0, 1]")
    for axes, (reading, rows) in zip(all_axes, noise.groupby("reading"), strict=True):
        axes.set(xlabel=f"{reading} of the noise", ylabel=ERROR)
        lines(axes, rows, "level", "error", looks)
        axes.set_xticks(rows["level"][rows["error"].notna()].unique())
    yield "noise", figure
    if "boundaries" in tables:
        yield from _plane(tables)


def _plane(tables: Frames) -> Figures:
    points, grids = tables["points"], tables["boundaries"]
    maps = grids.groupby(variant_names(grids), sort=False)
    figure, all_axes = panels(len(maps), "Decision regions at seed 0", 1.15)
    x, y = (f"{shortened(points[key].iloc[0])} (standardised)" for key in ("x_is", "y_is"))
    for axes, (name, rows) in zip(all_axes, maps, strict=True):
        regions(axes, rows, points)
        axes.set(title=name, xlabel=x, ylabel=y)
    classes = points.drop_duplicates("label").sort_values("label")
    for label, name in classes[["label", "class"]].to_numpy()[: 2 * len(DOT_COLOURS)]:
        add_key(all_axes[0], name, Look(DOT_COLOURS[label % len(DOT_COLOURS)], "o", ""))
    yield "boundaries", figure

    figure, [axes] = panels(1, "Pairs of training points")
    distance_bars(axes, tables["distances"])
    yield "distances", figure
