"""Two drawings that explain the method. They show no result."""

import math
from itertools import combinations

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Wedge

from beyondtask.drawing.style import CLASS_COLOURS, panels


def what_is_mixed() -> Figure:
    """Figure 14: a class that curls around another, which its long segments cross."""
    outer, inner = np.radians(np.linspace(50, 310, 9)), np.radians([0, 120, 240])
    points = [
        (radius * np.array([math.cos(angle), math.sin(angle)]), colour)
        for angles, radius, colour in ((outer, 1, CLASS_COLOURS[1]), (inner, 0.3, CLASS_COLOURS[0]))
        for angle in angles
    ]
    title = "Each half of a segment has its end's label; the shading is the truth"
    figure, all_axes = panels(3, title, 1)
    thresholds = {"no mixing": 0, "Local Mixup": 0.8, "Mixup": math.inf}
    for axes, (name, epsilon) in zip(all_axes, thresholds.items(), strict=True):
        axes.add_patch(Wedge((0, 0), 1.3, 35, 325, width=0.68, fc=CLASS_COLOURS[1], alpha=0.15))
        axes.add_patch(Circle((0, 0), 0.62, fc=CLASS_COLOURS[0], alpha=0.15))
        for (a, colour_a), (b, colour_b) in combinations(points, 2):
            if math.dist(a, b) <= epsilon:
                for end, colour in ((a, colour_a), (b, colour_b)):
                    axes.plot(*np.transpose([end, (a + b) / 2]), c=colour, lw=0.9)
        for point, colour in points:
            axes.plot(*point, "o", c=colour, mec="white", ms=6)
        axes.set(title=name, aspect="equal", xlim=(-1.35, 1.35), ylim=(-1.35, 1.35))
        axes.set_axis_off()
    return figure


def lattice_terms() -> Figure:
    """Figure 15: the segments through x_i that Eq 10 averages."""
    targets = dict(zip(range(-3, 4), (0.3, 0.9, 0.2, 1.0, 0.55, 0.15, 0.7), strict=True))
    figure, all_axes = panels(3, "The segments that decide the optimum at input i")
    for K, axes in enumerate(all_axes, start=1):
        for left, right in combinations(targets, 2):
            if left <= 0 <= right and right - left <= K:
                crosses, ends = left < 0 < right, [targets[left], targets[right]]
                label = "passes over i: a term of S" if crosses else "ends at i: counts its target"
                axes.plot([left, right], ends, c=CLASS_COLOURS[crosses], lw=1, label=label)
                axes.plot(
                    0, np.interp(0, [left, right], ends), "s", c=CLASS_COLOURS[crosses], zorder=3
                )
        axes.plot(list(targets), list(targets.values()), "o", c="black", ms=4)
        axes.set(title=f"K = {K}", xlabel="input, minus i", ylabel="target")
    return figure
