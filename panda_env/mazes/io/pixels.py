"""Decoding a picture into colours and greys, and measuring masks of its pixels."""

import struct
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from panda_env._util.jit import Array
from panda_env.errors import MazeFormatError
from panda_env.mazes.io.ends import MAX_SQUARES, Box, check_size, runs

_STRIP_PIXELS = 2**21  # converted at a time, so that no colour copy of a huge picture is made
_DECODING_ERRORS = (OSError, SyntaxError, ValueError, EOFError, NotImplementedError, struct.error)
_SIGNED = (2,)  # a TIFF's sample format

_SAMPLED_LINES = 256
_COMMON = 0.3  # a run length is common from this fraction of the most common one's weight
EIGHT_CONNECTED = np.ones((3, 3))  # for `ndimage.label`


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
    """uint8 (rows, cols)."""
    return _by_strips(picture, np.uint8, lambda strip: np.asarray(strip.convert("L")))


def pixels_where(picture: Image.Image, test: Callable[[Array], Array]) -> Array:
    """bool (rows, cols): where `test` holds. It is given strips of uint8 (n, cols, 3) colours."""
    return _by_strips(picture, bool, lambda strip: test(np.asarray(strip)))


def colours_in(picture: Image.Image, rows: slice, cols: slice) -> Array:
    """int (rows, cols, 3): the colours of a part of the picture."""
    return np.asarray(on_white(picture.crop((cols.start, rows.start, cols.stop, rows.stop))), int)


def box_of(mask: Array) -> Box:
    """The bounding box of a bool (rows, cols) mask."""
    rows, cols = (np.flatnonzero(mask.any(axis=axis)).tolist() for axis in (1, 0))
    return slice(rows[0], rows[-1] + 1), slice(cols[0], cols[-1] + 1)


def grown(box: Box, by: int, shape: tuple[int, ...]) -> Box:
    rows, cols = (
        slice(max(span.start - by, 0), min(span.stop + by, side))
        for span, side in zip(box, shape, strict=True)
    )
    return rows, cols


def usual_width(mask: Array) -> int:
    """The width of a maze's passages, or of its walls: the shortest common run of true."""
    return _shortest_common(np.concatenate([_run_lengths(mask), _run_lengths(mask.T)]))


def usual_run(mask: Array) -> int:
    """As `usual_width`, along the rows alone."""
    return _shortest_common(_run_lengths(mask))


def _by_strips(picture: Image.Image, kind: type, read: Callable[[Image.Image], Array]) -> Array:
    (width, height), rows = picture.size, max(1, _STRIP_PIXELS // picture.width)
    result: Array = np.empty((height, width), kind)
    for top in range(0, height, rows):
        strip = picture.crop((0, top, width, min(top + rows, height)))
        result[top : top + rows] = read(on_white(strip))
    return result


@contextmanager
def _decoding() -> Iterator[None]:
    """Wrap calls of Pillow alone, so that no bug of ours is blamed on the file."""
    try:
        yield
    except Image.DecompressionBombError:
        raise MazeFormatError(f"the picture is over the limit of {MAX_SQUARES:,} pixels") from None
    except UnidentifiedImageError:
        raise MazeFormatError(
            "it is a damaged picture, or neither a picture nor UTF-8 text: save text as UTF-8"
        ) from None
    except _DECODING_ERRORS as error:
        raise MazeFormatError(f"the picture is damaged: {error}") from None


def _eight_bits(picture: Image.Image) -> Image.Image:
    """Scale 16-bit, 32-bit and float greys, which have no fixed white. Pillow would clip them."""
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


def _run_lengths(mask: Array) -> Array:
    # Lines at even steps could fall on the walls alone.
    count = min(len(mask), _SAMPLED_LINES)
    lines = mask[np.random.default_rng(0).choice(len(mask), count, replace=False)]
    return np.diff(runs(np.pad(lines, [(0, 0), (0, 1)]).ravel()))[:, 0]


def _shortest_common(lengths: Array) -> int:
    # Short runs weigh less, since letters and specks have many.
    weights = np.bincount(lengths, weights=np.minimum(lengths, 8), minlength=2)
    return max(1, int((weights >= _COMMON * weights.max()).argmax()))
