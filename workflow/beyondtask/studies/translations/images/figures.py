"""The figures of an experiment on images."""

import pandas as pd
from matplotlib.figure import Figure

from beyondtask.drawing.marks import Figures, Frames, Look, dot_rows, label_ticks, lines
from beyondtask.drawing.style import GREY, MARKERS, METHOD_COLOURS, PALETTE, panels
from beyondtask.store.records import Stored
from beyondtask.studies.translations.images.pictures import applied_figure, arrow_figure
from beyondtask.studies.translations.images.tables import crops, names_of

ACCURACY = "held-out accuracy (%)"
PANELS = {
    "accuracy": ACCURACY,
    "minus_own": "minus the first row",
    "minus_random": "minus random maps",
}
CURVES = ("identity", "up", "down", "left", "right", "horizontal dilation")


def figures(tables: Frames, stored: Stored) -> Figures:
    settings = stored.result["settings"]
    table, graph = tables["accuracy"], f"{settings['graph'].replace('_', ' ')} graph"
    table = table.assign(name=names_of(table))
    looks = {
        name: Look(
            METHOD_COLOURS["pull"] if maps in ("annealed", "learned") else GREY,
            "os"[maps != "annealed"],
        )
        for name, maps in table[["name", "maps"]].to_numpy()
    }
    title = f"The {graph}, at temperature 0, with differences paired by seed"
    yield "accuracy", dot_rows(title, [(table, *panel) for panel in PANELS.items()], looks)
    if not tables["applied"].dropna(subset="red").empty:
        yield "applied", applied_figure(tables["applied"], graph)
    slices = tables["slices"][~tables["slices"]["swept"].str.contains("temperature")]
    for (convention, padding), arrows in tables["arrows"].groupby(["convention", "crop_padding"]):
        scores = slices[(slices.convention == convention) & (slices.crop_padding == padding)]
        subject = f"{graph}, {convention}, {crops(padding)}"
        yield f"arrows_{convention}_crop{padding}", arrow_figure(arrows, scores, subject)
    for key in ("initial_temperature", "final_temperature"):
        if (table["swept"] == key).any():
            yield f"sweep_{key}", _sweep(tables, key, settings["side"])


def _sweep(tables: Frames, key: str, side: int) -> Figure:
    """Figure 13."""
    accuracy, distances = (
        table[(table["maps"] == "annealed") & table["swept"].isin(["", key])]
        for table in (tables["accuracy"], tables["distances"])
    )
    name, mean = key.replace("_", " "), distances[distances["reference"] == "mean"]
    figure, (left, right) = panels(2, f"Against the {name}")
    lines(left, accuracy.assign(name=""), key, "accuracy", {"": Look(METHOD_COLOURS["pull"])})
    looks = {
        f"slice nearest to {n}": Look(c, m)
        for n, c, m in zip(CURVES, PALETTE, MARKERS, strict=False)
    }
    looks |= {
        "each slice to its nearest map": Look("black"),
        "the same for random slices": Look(GREY, ".", "--"),
    }
    nearest = distances.loc[distances["reference"].isin(CURVES), [key, "distance", "reference"]]
    rows = [
        nearest.assign(name="slice nearest to " + nearest["reference"]),
        mean.assign(name="each slice to its nearest map"),
        mean[[key]].assign(name="the same for random slices", distance=mean["random_distance"]),
    ]
    lines(right, pd.concat(rows, ignore_index=True), key, "distance", looks)
    left.set_ylabel(ACCURACY)
    right.set(ylabel="vertices that differ", ylim=(0, side**2))
    for axes in (left, right):
        axes.set(xlabel=name, xscale="log")
        axes.autoscale(axis="x")
        label_ticks(axes, accuracy[key])
    return figure
