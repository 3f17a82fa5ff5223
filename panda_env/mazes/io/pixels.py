"""Opening a picture, and its pixels as colours and greys."""

import struct
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from panda_env._util.jit import Array
from panda_env.errors import MazeFormatError
from panda_env.mazes.io.ends import MAX_SQUARES, check_size

_STRIP_PIXELS = 2**21  # converted at a time, so that no colour copy of a huge picture is made
_DECODING_ERRORS = (OSError, SyntaxError, ValueError, EOFError, NotImplementedError, struct.error)
_SIGNED = (2,)  # a TIFF's sample format


def open_picture(path: Path) -> Image.Image:
    """The picture, upright and with at most 8 bits a channel."""
    with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
        with _decoding():
            picture = Image.open(file)
        check_size(picture.height, picture.width)
        if any(tile[3] == "RGB;16B" for tile in picture.tile) and "transparency" in picture.info:
            # Pillow keeps the high byte of each pixel, but both bytes of the transparent colour.
            picture.info["transparency"] = tuple(part >> 8 for part in picture.info["transparency"])
        with _decoding():
            picture.load()
            ImageOps.exif_transpose(picture, in_place=True)
    return _eight_bits(picture) if picture.mode[0] in "IF" else picture


def on_white(picture: Image.Image) -> Image.Image:
    """The picture in RGB, with what is transparent laid on white."""
    if picture.has_transparency_data:
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA"))
    return picture.convert("RGB")


def greys_of(picture: Image.Image) -> Array:
    return _by_strips(picture, np.uint8, lambda strip: np.asarray(strip.convert("L")))


def pixels_where(picture: Image.Image, test: Callable[[Array], Array]) -> Array:
    """The mask of a test of `(rows, cols, 3)` colours."""
    return _by_strips(picture, bool, lambda strip: test(np.asarray(strip)))


def colours_in(picture: Image.Image, rows: slice, cols: slice) -> Array:
    return np.asarray(on_white(picture.crop((cols.start, rows.start, cols.stop, rows.stop))), int)


def _by_strips(picture: Image.Image, kind: type, read: Callable[[Image.Image], Array]) -> Array:
    (width, height), rows = picture.size, max(1, _STRIP_PIXELS // picture.width)
    result: Array = np.empty((height, width), kind)
    for top in range(0, height, rows):
        strip = picture.crop((0, top, width, min(top + rows, height)))
        result[top : top + rows] = read(on_white(strip))
    return result


@contextmanager
def _decoding() -> Iterator[None]:
    """For calls of Pillow alone, so that no fault of ours is blamed on the file."""
    try:
        yield
    except Image.DecompressionBombError:
        raise MazeFormatError(f"the picture is over the limit of {MAX_SQUARES:,} pixels") from None
    except UnidentifiedImageError:
        raise MazeFormatError(
            "it is a damaged picture, or neither a picture nor UTF-8 text: save a text as UTF-8"
        ) from None
    except _DECODING_ERRORS as error:
        raise MazeFormatError(f"the picture is damaged: {error}") from None


def _eight_bits(picture: Image.Image) -> Image.Image:
    """Deep greys do not say what white is, and Pillow would clip them at 255."""
    values = np.asarray(picture)
    if (
        picture.mode == "I"
        and getattr(picture, "tag_v2", {}).get(ExifTags.Base.SampleFormat, (1,)) != _SIGNED
    ):
        values = values.view(np.uint32)  # Pillow reads the top bit as a sign
    is_clear = ~np.isfinite(values) | (values == picture.info.get("transparency", np.nan))
    # The usual whites, with room for the overshoot of a picture that was resampled.
    lightest = float(values.max(initial=0, where=~is_clear))
    white = next((usual for usual in (1, 256, 2**16) if lightest < 1.5 * usual), lightest)
    if is_clear.any() and values.itemsize == 2:  # the walls alone say nothing of white
        white = 2**16
    scaled = np.where(is_clear, np.float32(255), values * np.float32(256 / white))
    return Image.fromarray(scaled.clip(0, 255).astype(np.uint8))
