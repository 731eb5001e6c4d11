"""Q(D) against the threshold (Figure 18)."""

import math

import numpy as np
import pandas as pd

from beyondtask.drawing.marks import Figures, Frames, Look, lines
from beyondtask.drawing.style import GREY, METHOD_COLOURS, panels
from beyondtask.store.records import Stored

NAMES = {"q": "segment to segment", "q_point_to_segment": "point to segment"}
LOOKS = dict(
    zip(NAMES.values(), [Look(METHOD_COLOURS["local"]), Look(GREY, "s", "--")], strict=True)
)


def figures(tables: Frames, _: Stored) -> Figures:
    bounds = tables["bounds"]
    figure, [axes] = panels(1, "Lower bound on the Lipschitz constant")
    axes.set(xlabel="threshold ε (standardised pixels)", ylabel="Q(D)")
    if bounds["runs"].any():
        touching = "; where classes touch it is infinite" if np.isinf(bounds["q"]).any() else ""
        axes.set_title(f"on {bounds['images'].iloc[0]:,.0f} training images{touching}")
    rows = pd.concat(
        bounds[["epsilon", key, f"{key}_low", f"{key}_high"]]
        .set_axis(["epsilon", "q", "low", "high"], axis=1)
        .assign(name=name)
        for key, name in NAMES.items()
    ).reset_index(drop=True)
    lines(axes, rows.replace(math.inf, math.nan), "epsilon", "q", LOOKS)
    yield "bounds", figure
