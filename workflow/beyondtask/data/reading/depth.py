"""Images with more than 8 bits a sample, as microscopes and telescopes save them."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Levels = tuple[float, float]  # the values that become 0 and 255

FULL_RANGE: Levels = (0, 65535)
_OTHER_BYTE = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


def deep_pixels(opened: Callable[[], Any]) -> NDArray[Any] | None:
    """(height, width) or (height, width, 3), or None for an image of 8 bits."""
    with opened() as image:
        if image.mode[0] in "IF":
            return np.asarray(image)
        if (
            image.mode not in ("RGB", "RGBA")
            or not image.tile
            or ";16" not in _raw_mode(image.tile[0])
        ):
            return None
        if image.format not in ("PNG", "TIFF"):  # a BMP's 16 bits are those of a whole pixel
            return None
        high = np.asarray(image)[..., :3].astype(np.uint16)
    # Pillow keeps only the high byte of a colour. With the byte order reversed, it keeps the other.
    with opened() as image:
        image.tile = list(map(_reversed, image.tile))
        return high << 8 | np.asarray(image)[..., :3]


def extent(pixels: NDArray[Any]) -> Levels:
    """Its darkest and brightest values, but for lone hot or dead pixels."""
    if not np.isfinite(pixels).all():
        raise ValueError("some of its pixels are not finite")
    low, high = np.quantile(pixels, [0.01, 0.99])
    if min(pixels.shape[:2]) > 1:
        corners = np.stack([pixels[1:, 1:], pixels[1:, :-1], pixels[:-1, 1:], pixels[:-1, :-1]])
        low, high = min(low, corners.max(0).min()), max(high, corners.min(0).max())
    return float(low), float(high)


def eight_bit(pixels: NDArray[Any], levels: Levels) -> Image.Image:
    low, high = levels
    scaled = (pixels.astype(np.float64) - low) / ((high - low) / 255)
    return Image.fromarray(np.rint(scaled.clip(0, 255)).astype(np.uint8))


def _raw_mode(tile: Any) -> str:
    return str(tile[3][0] if isinstance(tile[3], tuple) else tile[3])


def _reversed(tile: Any) -> Any:
    mode = _raw_mode(tile)[:-1] + _OTHER_BYTE[_raw_mode(tile)[-1]]
    return tile._replace(args=(mode, *tile.args[1:]) if isinstance(tile.args, tuple) else mode)
