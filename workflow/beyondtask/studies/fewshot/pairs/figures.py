"""Few-shot accuracy against the pretrained ranking, and a sheet of the hardest pairs."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from beyondtask.analysis.typeset import backbone_title
from beyondtask.drawing.legible import shortened
from beyondtask.drawing.marks import Figures, Frames
from beyondtask.drawing.style import (
    GREY,
    PALETTE,
    canvas,
    ems,
    panels,
    say_empty,
    text_width,
)
from beyondtask.store.records import Stored

SETS = {"best": (PALETTE[0], "^"), "": (GREY, "o"), "worst": (PALETTE[1], "v")}


def figures(tables: Frames, stored: Stored) -> Figures:
    backbone = backbone_title(stored.result["settings"]["backbone"])
    yield "pairs", _scatter(tables["pairs"], tables["correlation"].iloc[0], backbone)
    if "pictures.npy" in stored.record["files"]:
        yield "hardest", _sheet(tables["pairs"], np.load(stored.file("pictures.npy")), backbone)


def _scatter(pairs: pd.DataFrame, fit: pd.Series, backbone: str) -> Figure:
    figure, [axes] = panels(1, "Each pair of novel classes")
    axes.set_xlabel(f"lowest error of a base head (%), under {backbone}")
    axes.set_ylabel("2-way 1-shot accuracy (%)")
    shown = pairs.dropna(subset=["error", "accuracy"])
    if shown.empty:
        say_empty(axes)
        return figure
    area = np.clip(2000 / len(shown), 2, 20)
    for name, (colour, marker) in SETS.items():
        rows = shown[shown["set"] == name]
        label = f"{name or 'other'} ({len(rows):,})"
        axes.scatter(
            rows["error"], rows["accuracy"], area, colour, marker=marker, lw=0, label=label
        )
    if pd.notna(fit["pearson"]):
        axes.set_title(f"r between 100 − error and accuracy: {fit['pearson']:.2f}")
    return figure


def _sheet(pairs: pd.DataFrame, pictures: np.ndarray, backbone: str) -> Figure:
    """Figure 41, with a row per pair."""
    title = f"The novel pairs that base heads separate worst, under {backbone}"
    count = len(pictures) // 2
    figure = canvas(title, count * (0.1 * text_width() + ems(2.2)))
    hardest = pairs.nlargest(count, "rank").itertuples()
    for row, pair, both in zip(
        figure.subplots(count, 2, squeeze=False), hardest, np.split(pictures, count), strict=True
    ):
        for axes, name, images in zip(row, pair.titles.split("|"), both, strict=True):
            spaced = np.pad(images, [(0, 0), (0, 0), (0, 0), (0, 1)], constant_values=255)
            axes.imshow(np.concatenate(spaced.transpose(0, 2, 3, 1), 1), interpolation="nearest")
            axes.set(title=shortened(name), xticks=[], yticks=[], frame_on=False)
        accuracy = "not run" if pd.isna(pair.accuracy) else f"{pair.accuracy:.1f}%"
        label = f"error {pair.error:.1f}%\n1-shot {accuracy}"
        row[0].set_ylabel(label, rotation=0, ha="right", va="center")
    return figure
