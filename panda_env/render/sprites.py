"""The panda and lettering, as RGBA arrays that are drawn once and kept."""

import functools
import importlib.util
import math
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from panda_env._util.jit import Array
from panda_env.render import theme
from panda_env.render.brush import stamp

_OVERSAMPLING = 4
_REACH = 1.62  # from the middle of the head to the sprite's edge, in head radii


@functools.lru_cache(maxsize=64)
def panda(head: int, heading: int, pointer: theme.Colour = theme.TRAIL) -> Array:
    """An upright face `head` pixels wide, which looks and points along `heading`."""
    side = 2 * math.ceil(head / 2 * _REACH)
    image = Image.new("RGBA", (side * _OVERSAMPLING,) * 2)
    pen, middle, unit = ImageDraw.Draw(image), image.width / 2, head * _OVERSAMPLING / 2
    across, down = math.sin(heading * math.pi / 2), -math.cos(heading * math.pi / 2)

    def shape(points: list[tuple[float, float]], colour: theme.Colour) -> None:
        pen.polygon([(middle + x * unit, middle + y * unit) for x, y in points], fill=colour)

    def oval(
        x: float, y: float, wide: float, tall: float, colour: theme.Colour, tilt: float = 0
    ) -> None:
        turns = np.linspace(0, 2 * math.pi, 48)
        rim = (wide * np.cos(turns) + 1j * tall * np.sin(turns)) * np.exp(1j * tilt)
        shape([(x + point.real, y + point.imag) for point in rim], colour)

    wedge = ((1.6, 0.0), (0.75, 0.62), (0.75, -0.62))  # along the gaze, and beside it
    shape([(a * across - b * down, a * down + b * across) for a, b in wedge], pointer)
    for ear in (-0.72, 0.72):
        oval(ear, -0.72, 0.36, 0.36, theme.INK)
    oval(0, 0, 1.03, 0.95, theme.INK)
    oval(0, 0, 0.96, 0.88, theme.WHITE)
    x, y = 0.11 * across, 0.1 * down
    for eye in (-1, 1):
        oval(x + 0.55 * eye, y + 0.36, 0.15, 0.1, theme.CHEEK)
        oval(x + 0.39 * eye, y - 0.07, 0.22, 0.31, theme.INK, tilt=-0.5 * eye)
        oval(x * 1.4 + 0.36 * eye, y * 1.6 - 0.11, 0.09, 0.09, theme.WHITE)
    oval(x, y + 0.27, 0.16, 0.11, theme.INK)
    oval(x, y + 0.47, 0.15, 0.09, theme.INK)
    oval(x, y + 0.435, 0.16, 0.07, theme.WHITE)
    return np.array(image.resize((side, side), Image.Resampling.LANCZOS))


def stamp_centred(canvas: Array, sprite: Array, y: float, x: float) -> None:
    stamp(canvas, sprite, round(y - sprite.shape[0] / 2), round(x - sprite.shape[1] / 2))


def write(canvas: Array, text: str, y: float, size: int, bold: bool = False) -> None:
    """One centred line, made smaller and then shorter until it fits."""
    room = canvas.shape[1] - size
    words = [_word(word, size, bold) for word in text[:200].split()]
    width = sum(word.shape[1] for word in words) + size // 3 * (len(words) - 1)
    if width > room and size > 12:
        return write(canvas, text, y, max(12, size * room // width), bold)
    if width > room and len(text) > 2:
        return write(canvas, "…" + text[2 + len(text[:200]) // 8 :], y, size, bold)
    left = (canvas.shape[1] - width) // 2
    for word in words:
        stamp(canvas, word, round(y - word.shape[0] / 2), left)
        left += word.shape[1] + size // 3
    return None


def label(canvas: Array, word: str, y: float, x: float, size: int) -> None:
    stamp_centred(canvas, _word(word, size, False), y, x)


def aligned(canvas: Array, text: str, y: float, x: float, size: int, ends_there: bool) -> None:
    line = _word(text, size, False)
    stamp(canvas, line, round(y - line.shape[0] / 2), round(x - ends_there * line.shape[1]))


@functools.lru_cache(maxsize=4096)
def _word(word: str, size: int, bold: bool) -> Array:
    """Words are kept singly, since a caption changes every frame and its words hardly ever."""
    font = _font(size, bold)
    mask = Image.new("L", (math.ceil(font.getlength(word)), size * 3 // 2))
    ImageDraw.Draw(mask).text((0, mask.height / 2), word, 255, font, anchor="lm")
    image = Image.new("RGBA", mask.size, theme.INK)
    image.putalpha(mask)
    return np.array(image)


@functools.cache
def _font(size: int, bold: bool) -> ImageFont.FreeTypeFont:
    """DejaVu Sans, which comes with matplotlib. Finding it does not import matplotlib."""
    package = importlib.util.find_spec("matplotlib")
    assert package is not None
    assert package.origin is not None
    name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
    return ImageFont.truetype(Path(package.origin).parent / "mpl-data/fonts/ttf" / name, size)
