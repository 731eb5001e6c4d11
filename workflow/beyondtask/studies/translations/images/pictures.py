"""Figures 11 and 12: translations as arrows, and applied to an image."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from beyondtask.drawing.style import GREY, PALETTE, canvas, ems, panels, say_empty, text_width

REACH = 0.7  # of an arrow, as a share of its edge


def arrow_figure(arrows: pd.DataFrame, scores: pd.DataFrame, subject: str) -> Figure:
    """A row per seed, and a column per slice."""
    if arrows["seed"].isna().all():
        return _empty(subject)
    rows, columns = arrows["seed"].nunique(), arrows["slice"].nunique()
    side = min(text_width() / columns, ems(18))
    figure = canvas(f"Learned translations: {subject}", rows * (side + ems(2.2)) + ems(3))
    figure.supxlabel(
        "The commonest direction is in colour, and a dot stays put. Each slice has its agreement "
        f"with its nearest map; random slices score {scores['random_agreement'].iloc[0]:.0f}%.",
        size="small",
    )
    scores = scores.set_index(["seed", "slice"])
    for place, ((seed, name), one) in enumerate(arrows.groupby(["seed", "slice"], sort=False)):
        axes, score = figure.add_subplot(rows, columns, place + 1), scores.loc[seed, name]
        _draw_arrows(axes, one)
        axes.set_title(f"{name}: {score['agreement']:.0f}%\n{score['nearest']}", size="small")
        if place % columns == 0:
            axes.set_ylabel(f"seed {seed:g}")
    return figure


def _draw_arrows(axes: Axes, arrows: pd.DataFrame) -> None:
    side, stays = arrows["row"].max() + 1, (arrows["down"] == 0) & (arrows["right"] == 0)
    colours = np.where(arrows["dominant"], PALETTE[1], GREY)
    axes.scatter(arrows["column"][stays], arrows["row"][stays], 20 / side, list(colours[stays]))
    if len(moving := arrows[~stays]):
        right, down = REACH * moving["right"], REACH * moving["down"]
        start = moving["column"] - right / 2 / right.abs().clip(1), moving["row"]
        start = start[0], start[1] - down / 2 / down.abs().clip(1)
        look: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": 1}
        look |= {"width": 0.12 / side, "headwidth": 4, "headlength": 3.5, "headaxislength": 3.2}
        axes.quiver(*start, right, down, color=colours[~stays], **look)
    axes.set(xlim=(-0.7, side - 0.3), ylim=(side - 0.3, -0.7), xticks=[], yticks=[], aspect=1)
    axes.spines[:].set(visible=True, color="#CCCCCC")


def applied_figure(applied: pd.DataFrame, subject: str) -> Figure:
    """A column per slice, and a row for each number of times that it is applied."""
    if applied["seed"].isna().all():
        return _empty(subject)
    pictures = dict(list(applied.groupby(["slice", "times"], sort=False)))
    original, spectral = pictures.pop(("image", 0)), pictures.pop(("spectral", 1))
    columns = len(pictures) // 2 + 1
    first = applied.iloc[0]
    title = f"A held-out image: {subject}, {first['convention']}, seed {first['seed']:g}"
    figure = canvas(title, 2 * min(text_width() / columns, ems(14)) + ems(4))
    places = figure.add_gridspec(2, columns)
    _draw_image(figure.add_subplot(places[0, 0]), original, "as it is")
    _draw_image(figure.add_subplot(places[1, 0]), spectral, "spectral", rescale=True)
    for number, ((name, times), pixels) in enumerate(pictures.items()):
        title = name if times == 1 else f"{name}, {times:g} times"
        _draw_image(figure.add_subplot(places[number % 2, number // 2 + 1]), pixels, title)
    return figure


def _draw_image(axes: Axes, pixels: pd.DataFrame, title: str, rescale: bool = False) -> None:
    side = int(pixels["row"].max()) + 1
    image = pixels[["red", "green", "blue"]].to_numpy().reshape(side, side, 3)
    if rescale:
        image = (image - image.min()) / (np.ptp(image) or 1)
    axes.imshow(image.clip(0, 1), interpolation="nearest")
    axes.set_title(title)
    axes.set_axis_off()


def _empty(subject: str) -> Figure:
    figure, [axes] = panels(1, subject)
    say_empty(axes)
    return figure
