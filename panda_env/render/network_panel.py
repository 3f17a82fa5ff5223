"""A network that lights up, to stand beside a maze."""

from collections.abc import Mapping, Sequence

import numpy as np

from panda_env._util.jit import Array
from panda_env.render import brush, sprites, theme

WIDTH = 400
_LEFT, _RIGHT, _ABOVE, _BELOW = 134, 88, 44, 52
_LETTERS, _NEURON = 13, 20


class NetworkPanel:
    """`places` are shares of the width and height. A link is a source, a target and a weight."""

    def __init__(
        self,
        places: Mapping[int, tuple[float, float]],
        links: Sequence[tuple[int, int, float]],
        names: Mapping[int, str],
        height: int,
    ) -> None:
        wide, tall = WIDTH - _LEFT - _RIGHT, height - _ABOVE - _BELOW
        self._points = {
            key: np.array([_ABOVE + y * tall, _LEFT + x * wide]) for key, (x, y) in places.items()
        }
        strongest = max((abs(weight) for *_, weight in links), default=1)
        self._links = [(source, target, weight / strongest) for source, target, weight in links]
        self._neuron = min(_NEURON, tall / len(names))
        self._empty = np.full((height, WIDTH, 3), theme.PAPER, np.uint8)
        for key, name in names.items():
            (y, x), is_input = self._points[key], places[key][0] == 0
            sprites.aligned(self._empty, name, y, x + (-16 if is_input else 18), _LETTERS, is_input)
        sprites.write(self._empty, "green excites · orange inhibits", height - 30, _LETTERS + 1)

    def frame(self, values: Mapping[int, float], chosen: int | None) -> Array:
        """A link shows the signal that it carries, and a ring the action that wins."""
        canvas = self._empty.copy()
        signals = [np.clip(values[source], -1, 1) * weight for source, _, weight in self._links]
        for index in np.argsort(np.abs(signals), kind="stable"):
            (source, target, weight), signal = self._links[index], signals[index]
            colour = _shade(signal, 0.25 + 0.75 * abs(signal)) if signal else theme.FOG_LIGHT
            brush.polyline(canvas, self._path(source, target), 1 + 2 * abs(weight), colour)
        for key, point in self._points.items():
            if key == chosen:
                brush.discs(canvas, point, self._neuron + 11, theme.START)
            value = float(np.clip(values[key], -1, 1))
            brush.discs(canvas, point, self._neuron, theme.INK)
            brush.discs(canvas, point, self._neuron - 3, _shade(value, abs(value)))
        return canvas

    def _path(self, source: int, target: int) -> Array:
        start, end = self._points[source], self._points[target]
        if source == target:
            turns = np.linspace(0, 2 * np.pi, 24)
            return np.array(start + 10 * np.stack([np.cos(turns) - 1.2, np.sin(turns)], axis=1))
        # A link that does not lead forward bends, so that it hides no other.
        bend = 0 if end[1] > start[1] else 0.5 * np.array([end[1] - start[1], start[0] - end[0]])
        shares = np.linspace(0, 1, 16 if np.any(bend) else 2)[:, None]
        points: Array = start + shares * (end - start) + shares * (1 - shares) * bend
        return points


def _shade(sign: float, strength: float) -> theme.Colour:
    full = theme.EXIT if sign > 0 else theme.TRAIL
    red, green, blue = (
        round(a + (b - a) * strength) for a, b in zip(theme.PAPER, full, strict=True)
    )
    return red, green, blue
