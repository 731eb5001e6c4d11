"""Name the points of a scatter plot without one name covering another."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import textalloc
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from beyondtask.drawing.legible import make_legible, shortened
from beyondtask.drawing.style import GREY, ems

_names: WeakKeyDictionary[Axes, dict[tuple[float, float], list[str]]] = WeakKeyDictionary()


def name_points(axes: Axes, x: Sequence[float], y: Sequence[float], names: Sequence[str]) -> None:
    """`place_names` writes them once the layout is fixed. An empty one keeps its point clear."""
    _names[axes] = defaultdict(list)
    for point, name in zip(zip(x, y, strict=True), names, strict=True):
        _names[axes][point] += [shortened(name, 24)] if name else []


def place_names(figure: Figure) -> None:
    """One for which there is no room is left out."""
    for axes in filter(_names.__contains__, figure.axes):
        points = _names.pop(axes)
        texts = {
            point: "\n".join([*here[:3], *([f"and {len(here) - 3} more"] if len(here) > 3 else [])])
            for point, here in points.items()
            if here
        }
        (x, y), (all_x, all_y) = np.transpose(list(texts)), np.transpose(list(points))
        kept_clear: dict[str, Any] = {"x_scatter": all_x, "y_scatter": all_y}
        if axes.lines:
            kept_clear["x_lines"], kept_clear["y_lines"] = zip(
                *(line.get_data() for line in axes.lines), strict=True
            )
        look: dict[str, Any] = {"textsize": 72 * ems(0.8), "linecolor": GREY, "linewidth": 0.5}
        textalloc.allocate(
            axes, x, y, list(texts.values()), max_distance=0.3, draw_all=False, **kept_clear, **look
        )
        make_legible(figure)
