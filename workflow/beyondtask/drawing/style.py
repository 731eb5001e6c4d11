"""The look of every figure, and its panels."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from beyondtask.drawing.fonts import get_font_families
from beyondtask.drawing.settings import Style
from beyondtask.errors import InputError, suggest

# Okabe and Ito's palette, which colour-blind readers can tell apart.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#F0E442")
MARKERS = "osD^vPX"
OWN = "own"  # a user's criterion
METHOD_COLOURS = {
    **{"screen": PALETTE[2], "finetune": PALETTE[0], "scratch": PALETTE[1]},
    **{"plain": "#000000", "mixup": PALETTE[3], "local": PALETTE[0]},
    **{"cross_entropy": "#000000", "fierce": PALETTE[2]},
    **{"label_smoothing": PALETTE[5], "confidence_penalty": PALETTE[4]},
    **{"squared_error": PALETTE[1], "triplet": PALETTE[3]},
    # Three of Paul Tol's, for want of more.
    **{"local_mixup": PALETTE[0], "cutmix": "#999933", "manifold_mixup": "#332288", OWN: "#882255"},
    **{"pull": PALETTE[1], "push": PALETTE[3], "gcn": PALETTE[0], "mlp": "#000000"},
}
# For methods with none of their own.
OTHER_COLOURS = (PALETTE[4], PALETTE[1], PALETTE[2], PALETTE[5], PALETTE[3], PALETTE[0])
DOT_COLOURS = (*PALETTE[:-1], "#000000")  # yellow dots are lost on white
CLASS_COLOURS = PALETTE[:2]
GREY = "#777777"
NARROWEST_PANEL, SINGLE_PANEL = 18, 33  # in ems
MOST_COLUMNS = 3
DOTS_PER_INCH = 200


@contextmanager
def styled(style: Style = Style()) -> Iterator[None]:  # noqa: B008
    fonts = {font.name for font in font_manager.fontManager.ttflist} | {"serif", "sans-serif"}
    if style.font not in fonts:
        raise InputError(
            f"style.font: {style.font!r} is not installed: {suggest(style.font, fonts)}."
        )
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rc("axes", grid=True, axisbelow=True)
        matplotlib.rc("grid", color="#EBEBEB")
        matplotlib.rc("patch", edgecolor="white", force_edgecolor=True)
        matplotlib.rc("font", size=style.font_size, family=get_font_families(style.font))
        matplotlib.rc("axes", titlesize="medium", linewidth=0.6)
        matplotlib.rc("axes.spines", top=False, right=False)
        for axis in ("xtick", "ytick"):
            matplotlib.rc(axis, labelsize="small", **{"major.size": 2.5, "major.width": 0.6})
        matplotlib.rc("figure", titlesize="medium", titleweight="bold", figsize=(style.width, 3))
        matplotlib.rc("figure", dpi=DOTS_PER_INCH)
        matplotlib.rc("lines", linewidth=1.1, markersize=3.5)
        matplotlib.rc("legend", frameon=False, fontsize="small", title_fontsize="small")
        matplotlib.rc("pdf", fonttype=42)
        matplotlib.rc("text", parse_math=False)  # a class may be called $5
        matplotlib.rc("text", hinting="no_hinting")  # as in the PDF, and faster
        yield


def ems(count: float) -> float:
    """In inches."""
    return count * matplotlib.rcParams["font.size"] / 72


def text_width() -> float:
    return matplotlib.rcParams["figure.figsize"][0]


def canvas(title: str, height: float, width: float = math.inf) -> Figure:
    """No wider than the text. `height` is without the title, in inches."""
    figure = Figure((min(width, text_width()), height + ems(2)), layout="constrained")
    FigureCanvasAgg(figure)  # so that one renderer, and its cache of text sizes, serves every call
    figure.suptitle(title)
    return figure


def panels(count: int, title: str, shape: float = 0.9) -> tuple[Figure, list[Axes]]:
    """`shape` is a panel's height over its width."""
    columns = min(
        2 if count == 4 else count, MOST_COLUMNS, int(text_width() / ems(NARROWEST_PANEL)) or 1
    )
    rows, width = math.ceil(count / columns), min(ems(SINGLE_PANEL), text_width() / columns)
    figure = canvas(
        title, rows * max(shape * width * 0.9, 1.1 * ems(NARROWEST_PANEL) * shape), columns * width
    )
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def say_empty(axes: Axes, text: str = "nothing to show yet") -> None:
    axes.text(0.5, 0.5, text, ha="center", va="center", color=GREY, transform=axes.transAxes)
    axes.set(xticks=[], yticks=[])
