"""The Hasse diagram of the heads of a few classes (Figure 27)."""

from itertools import cycle

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

from beyondtask.analysis.typeset import backbone_title
from beyondtask.drawing.legible import shortened
from beyondtask.drawing.style import (
    GREY,
    PALETTE,
    ems,
    panels,
    say_empty,
    text_width,
)

EMS_PER_LETTER, EMS_PER_LINE = 0.62, 1.35
KEY = (
    "An arrow points to a less expressive head. Heads in one box are "
    "equivalent. Colour: most expressive. ★: a fundamental pair."
)


def hasse_diagram(order: pd.DataFrame) -> Figure:
    first = order.iloc[0]
    figure, [axes] = panels(
        1, f"Order between heads: {backbone_title(first['backbone'])}, ε = {first['epsilon']:g}"
    )
    axes.set_axis_off()
    if not first["runs"]:
        say_empty(axes, "not screened yet (0 of 1 runs)")
        return figure

    groups = {int(group): rows for group, rows in order.groupby("group")}
    graph = nx.DiGraph()
    graph.add_nodes_from(groups)
    for group, rows in groups.items():
        graph.add_edges_from((group, int(to)) for to in rows["covers"].iloc[0].split("|") if to)
    texts = {group: _lines(rows, len(order)) for group, rows in groups.items()}
    positions, levels, widest = _positions(graph)

    longest = max(len(line) for lines in texts.values() for line in lines)
    tallest = max(map(len, texts.values()))
    needed = widest * ems(EMS_PER_LETTER * longest + 2.5)
    scale = np.clip(text_width() / needed, 0.7, 1)  # smaller text could not be read, so it widens
    height = ems(scale * levels * (EMS_PER_LINE * tallest + 4) + 6)
    figure.set_size_inches(max(figure.get_figwidth(), scale * needed), height)
    figure.supxlabel(KEY, size="small", color=GREY)
    axes.set(xlim=(0, 1), ylim=(0.5 - levels, 0.5))
    colours, boxes = cycle(PALETTE), {}
    for group, rows in groups.items():
        fill = to_rgba(next(colours), 0.35) if rows["maximal"].iloc[0] else "white"
        style = {"boxstyle": "round,pad=0.45", "fc": fill, "ec": GREY}
        text = "\n".join(texts[group])
        boxes[group] = axes.text(
            *positions[group], text, ha="center", va="center", size=72 * ems(scale), bbox=style
        )
    for above, below in graph.edges:
        skips_a_level = positions[above][1] - positions[below][1] > 1
        axes.annotate(
            "",
            positions[below],
            positions[above],
            arrowprops={
                "arrowstyle": "-|>",
                "color": "#333333",
                "patchA": boxes[above].get_bbox_patch(),
                "patchB": boxes[below].get_bbox_patch(),
                "connectionstyle": f"arc3,rad={0.25 * skips_a_level}",
            },
            zorder=4,  # drawn after the boxes, whose outlines are only known by then
        )
    return figure


def _lines(rows: pd.DataFrame, pairs: int) -> list[str]:
    heads = [
        " / ".join(map(shortened, row.head.split("|"))) + (" ★" if row.fundamental else "")
        for row in rows.itertuples()
    ]
    return [*heads, f"separates {rows['separability'].iloc[0]:g} of {pairs}"]


def _positions(graph: nx.DiGraph) -> tuple[dict[int, tuple[float, float]], int, int]:
    """Each group sits a level below all that are above it, near the middle of those."""
    positions: dict[int, tuple[float, float]] = {}
    levels = list(nx.topological_generations(graph))

    def middle(group: int) -> float:
        above = [positions[parent][0] for parent in graph.predecessors(group)]
        return sum(above) / len(above) if above else -graph.out_degree(group)

    widest = max(map(len, levels))
    for depth, level in enumerate(levels):
        left = -0.5 / widest
        for placed, group in enumerate(sorted(sorted(level), key=middle)):
            last_with_room = (widest - len(level) + placed + 0.5) / widest
            left = min(max(middle(group), left + 1 / widest), last_with_room)
            positions[group] = (left, -depth)
    return positions, len(levels), widest
