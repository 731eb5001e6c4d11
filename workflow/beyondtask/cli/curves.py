"""The learning curves of runs that have not finished."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from beyondtask.cli.status import RunStatus
from beyondtask.drawing.legible import LONGEST_IN_A_LEGEND
from beyondtask.drawing.saving import finish, save
from beyondtask.drawing.style import panels, styled

MOST_NAMED = 8  # in a panel's legend


def draw(runs: Sequence[RunStatus], folder: Path) -> str:
    unfinished = [one for one in runs if one.history]
    if not unfinished:
        return "No unfinished run has ended an epoch, so there are no curves to draw."
    folder.mkdir(parents=True, exist_ok=True)
    with styled():
        save(finish(curves(unfinished)), folder, "curves")
    return f"The curves of {len(unfinished):,} unfinished run(s) are in {folder / 'curves.png'}"


def curves(runs: Sequence[RunStatus]) -> Figure:
    by_experiment = defaultdict(list)
    for one in runs:
        by_experiment[one.experiment].append(one)
    figure, all_axes = panels(len(by_experiment), "Unfinished runs, as last heard of", 1.3)
    for axes, (experiment, own) in zip(all_axes, by_experiment.items(), strict=True):
        for one in own:
            epochs, losses = ([row[key] for row in one.history] for key in ("epoch", "loss"))
            label = textwrap.fill(f"{one.state}: {one.title}", LONGEST_IN_A_LEGEND)
            axes.plot(epochs, losses, marker="o", ms=3, markevery=[-1], lw=1, label=label)
        axes.set(title=experiment, xlabel="epoch", ylabel="training loss")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        if len(own) <= MOST_NAMED:
            axes.legend(loc="upper left", bbox_to_anchor=(0, -0.2))
    return figure
