"""Figures of which subset to choose, and of what the choice is worth."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from beyondtask.analysis.typeset import backbone_title
from beyondtask.drawing.legible import shortened
from beyondtask.drawing.marks import Look, dot_rows
from beyondtask.drawing.style import METHOD_COLOURS
from beyondtask.studies.subsets.analysis.choice_tables import MEASURES, lead_names

LONGEST = 110  # letters in the name of a subset


def ranking(best: pd.DataFrame) -> Figure:
    """Of one backbone and size."""
    first = best.iloc[0]
    each = max(12, LONGEST // first["n"])
    names = [", ".join(shortened(c, each) for c in name.split("|")) for name in best["classes"]]
    rows = best.assign(name=names, chance=100 * best["chance_best"])
    shown = [(rows, "separability", f"pairs separated, of {first['pairs']:,}")]
    shown += [(rows.drop(columns=["low", "high"]), "chance", "chance of being the best (%)")]
    splits = "one split" if first["planned"] == 1 else f"{first['runs']} splits"
    title = f"The best subsets of {first['n']}: {backbone_title(first['backbone'])}, "
    title += f"ε = {first['epsilon']:g}, {splits}"
    figure = dot_rows(title, shown, dict.fromkeys(names, Look(METHOD_COLOURS["screen"])), LONGEST)
    if first["runs"]:
        figure.axes[0].xaxis.set_major_locator(MaxNLocator(4, integer=True))
    for axes in figure.axes[1:]:
        axes.set_xlim(left=-0.03 * axes.get_xlim()[1])
    return figure


def leads(table: pd.DataFrame) -> Figure:
    """Of one kind of training, backbone and size."""
    first, rows = table.iloc[0], table.assign(name=lead_names(table))
    shown = [(rows[rows["measure"] == key], "lead", name) for key, name in MEASURES.items()]
    how = f"fine-tuning {first['backbone']}" if first["backbone"] else "training from scratch"
    title = (
        f"Lead over random subsets of {first['n']}, in points on the classes left out, after {how}"
    )
    return dot_rows(
        title, shown, dict.fromkeys(rows["name"], Look(METHOD_COLOURS[first["method"]]))
    )
