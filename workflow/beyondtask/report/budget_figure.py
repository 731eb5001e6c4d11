"""The claims that a budget has settled, against its hours."""

from collections.abc import Mapping
from itertools import accumulate
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from beyondtask.drawing.saving import finish, save
from beyondtask.drawing.settings import Style
from beyondtask.drawing.style import GREY, PALETTE, panels, styled


def settled_against_hours(budget: Mapping[str, Any]) -> Figure:
    figure, [axes] = panels(1, "Claims settled against hours")
    seconds, claims = zip((0, 0), *budget["expected"], strict=True)
    hours = [value / 3600 for value in seconds]
    axes.step(hours, claims, "--", where="post", c=GREY, label="expected at first")
    seconds, claims = zip((0, 0), *budget["rounds"], strict=True)
    hours = [value / 3600 for value in accumulate(seconds)]
    axes.step(hours, claims, "o-", where="post", c=PALETTE[0], ms=4, label="after each round")
    axes.set(xlabel=budget["unit"], ylabel="claims settled", xlim=(0, None), ylim=(0, None))
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    return finish(figure)


def draw(budget: Mapping[str, Any], style: Style, folder: Path) -> None:
    with styled(style):
        save(settled_against_hours(budget), folder, "budget")
