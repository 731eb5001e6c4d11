"""Keep users' names readable in a figure, however long they are and in whatever script."""

import logging
from functools import cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.legend import Legend
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator

from beyondtask.drawing.fonts import DEFAULT_FAMILY

log = logging.getLogger(__name__)

LONGEST_NAME, LONGEST_IN_A_LEGEND, LONGEST_ELSEWHERE = 36, 48, 160  # characters on a line


def make_legible(within: Figure | Legend) -> None:
    for axes in within.axes if isinstance(within, Figure) else ():
        for axis in (axes.xaxis, axes.yaxis):  # ticks are written anew from these at each drawing
            if isinstance(axis.get_major_locator(), FixedLocator):
                names = [label.get_text() for label in axis.get_ticklabels()]
                if names != (tidy := [_tidy(name, LONGEST_ELSEWHERE) for name in names]):
                    axis.set_ticklabels(tidy)
    for text in within.findobj(Text):
        most = LONGEST_IN_A_LEGEND if isinstance(within, Legend) else LONGEST_ELSEWHERE
        text.set_text(_tidy(text.get_text(), most))
        if others := set(filter(None, (_font_with(c) for c in text.get_text() if not c.isascii()))):
            text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *sorted(others)])))


def _tidy(text: str, most: int) -> str:
    written = "".join(char if _font_with(char) else f"[U+{ord(char):04X}]" for char in text)
    return "\n".join(shortened(line, most) for line in written.split("\n"))


def shortened(line: str, most: int = LONGEST_NAME) -> str:
    """In the middle, since names often differ only at the end, as do the values of a sweep."""
    return line if len(line) <= most else f"{line[: most // 2 - 4]}…{line[4 - most // 2 :]}"


@cache
def _font_with(char: str) -> str | None:
    if char.isascii():
        return DEFAULT_FAMILY
    fonts = (font for font in font_manager.fontManager.ttflist if "Last Resort" not in font.name)
    for font in sorted(fonts, key=_plainest_first):
        if _opened(font.fname).get_char_index(ord(char)):
            return font.name
    log.warning(
        "no installed font has %s, so figures give its number. Install one, such as Noto Sans, "
        "and delete matplotlib's cache of fonts.",
        char,
    )
    return None


def _plainest_first(font: font_manager.FontEntry) -> tuple[object, ...]:
    name = font.name
    return name != DEFAULT_FAMILY, "Sans" not in name, "Mono" in name, font.weight != 400, name


_opened = cache(FT2Font)
