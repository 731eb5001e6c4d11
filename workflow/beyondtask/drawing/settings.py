"""The `style:` section of a configuration."""

import re

from pydantic import Field

from beyondtask.settings.base import Settings


class Style(Settings):
    width: float = Field(default=6.5, ge=3, le=20)
    """Of the text that figures go into, in inches. A figure with one panel is narrower."""
    font: str = Field(default="DejaVu Sans", min_length=1, max_length=100)
    """An installed family, or `serif`. `STIXGeneral` comes with matplotlib, and suits Times."""
    font_size: float = Field(default=8, ge=5, le=16)
    """In points."""
    titles: bool = True
    """`false` leaves out each figure's title, as a paper with captions would."""


def file_safe(name: str) -> str:
    return re.sub(r"[^\w.+-]", "_", name)[:120]
