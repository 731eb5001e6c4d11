"""Lay out Snakemake's rule graph for the README: left to right, with a colour for each study."""

import re
import sys

from beyondtask.drawing.style import DOT_COLOURS, GREY
from beyondtask.studies.names import NAMES


def restyled(dot: str) -> str:
    names = dict(re.findall(r'(\d+)\[label = "(\w+)', dot))
    colours = dict(zip(NAMES, DOT_COLOURS, strict=False))
    nodes = [
        f'{name} [color="{colours.get(name.partition("_")[0], GREY)}"]' for name in names.values()
    ]
    edges = [f"{names[start]} -> {names[end]}" for start, end in re.findall(r"(\d+) -> (\d+)", dot)]
    look = "rankdir=LR nodesep=0.1 ranksep=0.3 edge [color=grey arrowsize=0.6]"
    boxes = "node [shape=box style=rounded fontname=sans fontsize=11 height=0.28 penwidth=1.5]"
    return "\n".join(["digraph rules {", look, boxes, *sorted(nodes), *sorted(edges), "}"])


if __name__ == "__main__":
    print(restyled(sys.stdin.read()))
