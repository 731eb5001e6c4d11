"""A row for each pixel of Figures 11 and 12, from what one run kept."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from beyondtask.methods.graphs import fourier_basis, spectral_translation

TIMES = (1, 3)  # one step is hard to see


def arrow_rows(kept: Mapping[str, np.ndarray], side: int) -> Iterator[dict[str, Any]]:
    places = np.divmod(np.arange(side**2), side)
    for number, targets in enumerate(kept["targets"]):
        steps = list(zip(*np.subtract(np.divmod(targets, side), places), strict=True))
        [(commonest, _)] = Counter(steps).most_common(1)
        for row, column, (down, right) in zip(*places, steps, strict=True):
            arrow = {"down": down, "right": right, "dominant": int((down, right) == commonest)}
            yield {"slice": f"T{number}", "row": row, "column": column} | arrow


def applied_rows(
    kept: Mapping[str, np.ndarray], side: int, convention: str
) -> Iterator[dict[str, Any]]:
    if "image" not in kept:  # as in an imported run
        return
    image = np.broadcast_to(kept["image"], (side**2, 3))
    _, basis = fourier_basis(kept["edges"], side**2)
    centre = side // 2 * (side + 1)
    shown = {("image", 0): image, ("spectral", 1): spectral_translation(image, centre, basis)}
    for number, targets in enumerate(kept["targets"]):
        moved = image
        for times in range(1, max(TIMES) + 1):
            moved = translated(moved, targets, convention)
            if times in TIMES:
                shown[f"T{number}", times] = moved
    for (name, times), pixels in shown.items():
        for vertex, colour in enumerate(pixels):
            place = {"slice": name, "times": times, "row": vertex // side, "column": vertex % side}
            yield place | dict(zip(("red", "green", "blue"), colour, strict=True))


def translated(signal: np.ndarray, targets: np.ndarray, convention: str) -> np.ndarray:
    if convention == "pull":
        return signal[targets]
    pushed = np.zeros(signal.shape)
    np.add.at(pushed, targets, signal)
    return pushed
