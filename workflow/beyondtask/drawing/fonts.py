"""A small copy of the default font, which makes text faster to lay out and to embed.

Matplotlib parses a font's layout tables for every string, and subsets the font again for every PDF.
DejaVu Sans has 6,000 glyphs, and nearly all of our text needs only these.
"""

import string
from functools import cache
from pathlib import Path

import matplotlib
from fontTools import subset
from matplotlib import font_manager

from beyondtask.store.hashing import digest
from beyondtask.store.records import replacing

DEFAULT_FAMILY = "DejaVu Sans"
SUBSET_FAMILY = "DejaVu Sans, subset"
SUBSET_CHARACTERS = string.printable + "±×−–…∞°²·√★Δαελσ"
FONT_FILES = {400: "DejaVuSans.ttf", 700: "DejaVuSans-Bold.ttf"}  # by weight


def get_font_families(family: str) -> list[str]:
    """Return the value of `font.family` for `family`. Later families supply missing glyphs."""
    if family != DEFAULT_FAMILY:
        return [family]
    register_subset_fonts()
    return [SUBSET_FAMILY, family]


@cache
def register_subset_fonts() -> None:
    key = digest([matplotlib.__version__, SUBSET_CHARACTERS])
    for weight, name in FONT_FILES.items():
        path = Path(matplotlib.get_cachedir(), "beyondtask", f"{key}-{name}")
        if not path.exists():
            write_subset_font(Path(matplotlib.get_data_path(), "fonts", "ttf", name), path)
        entry = font_manager.FontEntry(
            str(path), name=SUBSET_FAMILY, weight=weight, size="scalable"
        )
        font_manager.fontManager.ttflist.append(entry)


def write_subset_font(source: Path, destination: Path) -> None:
    options = subset.Options(layout_features=[], legacy_kern=True, hinting=False, glyph_names=True)
    options.drop_tables += ["FFTM", "GDEF", "GPOS", "GSUB", "MATH"]
    subsetter = subset.Subsetter(options)
    subsetter.populate(text=SUBSET_CHARACTERS)
    with subset.load_font(source, options) as font, replacing(destination) as temporary_path:
        subsetter.subset(font)
        font.save(temporary_path)
