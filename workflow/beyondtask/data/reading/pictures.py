"""Turn an image file into the square of 8-bit pixels that a viewer would show."""

import io
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from beyondtask.data.reading.depth import FULL_RANGE, Levels, deep_pixels, eight_bit

# Some of these cannot be decoded. Counting them as images makes that an error, not a silent loss.
IMAGE_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp"),
    *(".ppm", ".pgm", ".pbm", ".pnm", ".jp2", ".avif", ".heic", ".heif"),
}
MOST_PIXELS = 250_000_000


_TURNS = {  # by the EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def decode(
    content: bytes, channels: int, size: int, levels: Levels | None = None
) -> NDArray[np.uint8]:
    """The central square at `size` pixels, shape (channels, size, size), or ValueError."""
    with reading(), opened(content) as stored:
        stored.load()
        # `ImageOps.exif_transpose` also rewrites the other tags, and fails on any that is mistyped.
        turn = _TURNS.get(stored.getexif().get(ExifTags.Base.Orientation, 1))
        image = _eight_bit(stored, content, levels)
        if has_fourth_band(stored):
            image = image.convert("RGB")
        elif stored.mode == "RGBA" and image is not stored:
            image.putalpha(stored.getchannel("A"))
        image = _opaque(image if turn is None else image.transpose(turn))
        return _square(image.convert("RGB" if channels == 3 else "L"), size)


@contextmanager
def reading() -> Iterator[None]:
    """Whatever is wrong with an image becomes a ValueError."""
    try:
        yield
    except UnidentifiedImageError:
        raise ValueError("not an image format that Pillow reads") from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise ValueError(f"it has over {MOST_PIXELS:,} pixels, which is the limit") from None
    except (OSError, SyntaxError, TypeError, IndexError, EOFError, struct.error) as error:
        raise ValueError(str(error)) from None


def opened(content: bytes) -> Image.Image:
    """Only the header is read, so an image that is too large costs nothing."""
    Image.MAX_IMAGE_PIXELS = MOST_PIXELS
    with warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning):
        return Image.open(io.BytesIO(content))


def resized(pixels: NDArray[np.uint8], size: int) -> NDArray[np.uint8]:
    """The same for pixels (height, width, channels)."""
    return _square(Image.fromarray(pixels), size)


def _square(image: Image.Image, size: int) -> NDArray[np.uint8]:
    square = ImageOps.fit(image, (size, size), Image.Resampling.BICUBIC)
    return np.atleast_3d(np.asarray(square)).transpose(2, 0, 1)


def _eight_bit(image: Image.Image, content: bytes, levels: Levels | None) -> Image.Image:
    """Pillow's own conversion clips deep images instead of scaling them."""
    if levels:
        pixels = deep_pixels(partial(opened, content))
        return image if pixels is None else eight_bit(pixels, levels)
    if is_sixteen_bit(image):
        return eight_bit(np.asarray(image), FULL_RANGE)
    if image.mode in ("I", "F"):
        raise ValueError("32-bit pixels have no standard range; save it with 8 or 16 bits")
    return image


def is_sixteen_bit(image: Image.Image) -> bool:
    return image.mode.startswith("I;16") or (image.mode == "I" and image.format == "PPM")


def has_fourth_band(image: Image.Image) -> bool:
    """Tools tag near infrared as transparency. Real transparency is mostly all or nothing."""
    if image.format != "TIFF" or image.mode != "RGBA":
        return False
    counts = image.getchannel("A").histogram()
    return not counts[255] or counts[0] + counts[255] < sum(counts) / 2


def _opaque(image: Image.Image) -> Image.Image:
    if not image.has_transparency_data:
        return image
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
