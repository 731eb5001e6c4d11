"""Give a figure its legend, fit its text to its size, and write it."""

import hashlib
import math
import textwrap
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import AutoLocator, FixedLocator

from beyondtask.drawing.legible import make_legible
from beyondtask.drawing.point_names import place_names
from beyondtask.drawing.settings import file_safe
from beyondtask.drawing.style import ems


def finish(figure: Figure, *, titled: bool = True, warning: str = "") -> Figure:
    """The `warning` is shown even where titles are not."""
    title = figure.suptitle("\n".join(filter(None, [figure.get_suptitle() * titled, warning])))
    title.set_in_layout(bool(title.get_text()))
    _add_legend(figure)
    make_legible(figure)
    for text in (title, *figure.texts):
        figure.set_figheight(
            figure.get_figheight() + ems(1.2) * _wrap(text, 0.97 * figure.bbox.width)
        )
    for axes in figure.axes:
        if isinstance(axes.yaxis.get_major_locator(), FixedLocator):
            names = axes.get_yticklabels()
            if sum(_wrap(name, 0.38 * figure.bbox.width) for name in names):
                axes.set_yticklabels([name.get_text() for name in names])
    for _ in range(3):  # a wrapped label leaves its panel less room
        figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
        wrapped = 0
        for axes in figure.axes:
            box, label = axes.get_position().transformed(figure.transFigure), axes.yaxis.label
            # A label may overhang its panel a little, but not the page.
            width, height = np.minimum(
                np.multiply(1.12, box.size),
                box.size + 2 * np.minimum(figure.bbox.p1 - box.p1, box.p0),
            )
            wrapped += _wrap(axes.title, width) + _wrap(axes.xaxis.label, width)
            wrapped += _wrap(label, height if label.get_rotation() else 0.25 * figure.bbox.width)
        if not wrapped:
            break
    has_fixed_aspect = any(axes.get_aspect() != "auto" for axes in figure.axes)  # converges slowly
    if _freeze_ticks(figure) or wrapped or has_fixed_aspect:
        figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
    figure.set_layout_engine(None)  # laying out is most of the time
    place_names(figure)
    return figure


def save(figure: Figure, folder: Path, name: str) -> None:
    """Write `<name>.pdf` and `<name>.png`. A name that has to be altered is kept unique."""
    safe = file_safe(name)
    if safe != name:
        safe += "-" + hashlib.sha256(name.encode()).hexdigest()[:6]
    figure.savefig(folder / f"{safe}.png", pil_kwargs={"compress_level": 3})
    with PdfPages(folder / f"{safe}.pdf", metadata={"CreationDate": None}) as pdf:
        pdf.savefig(figure)


def _freeze_ticks(figure: Figure) -> bool:
    """Fix each axis's tick count. Return True if its labels differ from those last laid out.

    Another layout could otherwise change the ticks, and wider ones would push a label off the page.
    """
    has_changed = False
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        if isinstance(locator := axis.get_major_locator(), AutoLocator):
            laid_out = [tick.label1.get_text() for tick in axis.majorTicks]
            locator.set_params(nbins=min(max(axis.get_tick_space(), 1), 9))
            current = axis.get_major_formatter().format_ticks(list(locator()))
            has_changed |= laid_out[: len(current)] != current
    return has_changed


def _add_legend(figure: Figure) -> None:
    """One for all the panels, below them, in as many columns as fit."""
    handles = {
        label: handle
        for axes in figure.axes
        if not axes.get_legend()
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    for rows in range(1, len(handles) + 1):
        figure.legends.clear()
        labels, columns = list(handles), math.ceil(len(handles) / rows)
        legend = figure.legend(handles.values(), labels, loc="outside lower center", ncols=columns)
        make_legible(legend)
        box = legend.get_window_extent()
        if box.width < 0.97 * figure.bbox.width or rows == len(handles):
            figure.set_figheight(figure.get_figheight() + box.height / figure.dpi)
            break


def _wrap(text: Text, room: float) -> int:
    """Into lines of about equal length. Gives the number that were added."""
    given, fitting = text.get_text(), ""
    for letters in range(max(map(len, given.split("\n"))), 7, -1):
        wrapped = "\n".join(textwrap.fill(line, letters) for line in given.split("\n"))
        if fitting and (fitting == given or wrapped.count("\n") > fitting.count("\n")):
            break
        text.set_text(wrapped)
        box = text.get_window_extent()
        fitting = wrapped if (box.height if text.get_rotation() else box.width) <= room else ""
    text.set_text(fitting or text.get_text())
    return text.get_text().count("\n") - given.count("\n")
