"""The layout of the sensors and the crumbs, and how kernels read them off a game."""

import numpy as np

from panda_env._util.compiled import Array, Record, inline
from panda_env.engine.rules import CRUMBS_FROM, FORWARD, LEFT, RIGHT, gaze, wall

SENSOR_NAMES = (
    *("wall ahead", "wall left", "wall right", "went forward", "turned left", "turned right"),
    *("exit ahead", "exit to the right"),
)
CRUMB_NAMES = ("crumbs ahead", "crumbs left", "crumbs right")
SENSORS, CRUMBS = len(SENSOR_NAMES), len(CRUMB_NAMES)
WIDTHS = {"sensors": SENSORS, "crumbs": SENSORS + CRUMBS}  # of the observations that are a row

# Where each group begins. Adding an action to `WALL`, `LAST` or `CRUMB` gives its side or its flag.
WALL, LAST, COMPASS, CRUMB = 0, 3, 6, SENSORS

# Far above float32's rounding, and below the compass's step in any maze under 100,000 cells a side.
COMPASS_TOLERANCE = 1e-5

_i32, _f32 = np.int32, np.float32


def lowest_values(count: int) -> Array:
    """Of the first `count` sensors and crumbs. The highest are all 1."""
    low = np.zeros(count, _f32)
    low[COMPASS:CRUMB] = -1
    return low


@inline
def is_on(sensors: Array, index: int) -> bool:
    """A wall or a last action, as an agent reads it: a little noise changes nothing."""
    return bool(sensors[index] > 0.5)


@inline
def write_sensors(games: Record, lane: int, flat: Array, at: int, stride: int) -> None:
    here, heading, action = games.here[lane], games.heading[lane], games.action[lane]
    south, east, span = games.south[lane], games.east[lane], _f32(games.span[lane])
    down, across = gaze(heading)
    flat[at + (WALL + FORWARD) * stride] = _f32(wall(here, heading))
    flat[at + (WALL + LEFT) * stride] = _f32(wall(here, _i32(heading + 3)))
    flat[at + (WALL + RIGHT) * stride] = _f32(wall(here, _i32(heading + 1)))
    flat[at + (LAST + FORWARD) * stride] = _f32(action == FORWARD)
    flat[at + (LAST + LEFT) * stride] = _f32(action == LEFT)
    flat[at + (LAST + RIGHT) * stride] = _f32(action == RIGHT)
    flat[at + COMPASS * stride] = _f32(_i32(south * down + east * across)) / span
    flat[at + (COMPASS + 1) * stride] = _f32(_i32(south * across - east * down)) / span


@inline
def _crumb(marked: np.int32, heading: np.int32) -> np.float32:
    shift = np.uint32(CRUMBS_FROM + 2 * (heading & 3))
    return _f32(_i32(np.uint32(marked) >> shift & 3)) * _f32(0.5)


@inline
def write_crumbs(games: Record, lane: int, flat: Array, at: int, stride: int) -> None:
    """The three values that follow the sensors written from `at` on."""
    marked, heading = games.marked[lane], games.heading[lane]
    flat[at + (CRUMB + FORWARD) * stride] = _crumb(marked, heading)
    flat[at + (CRUMB + LEFT) * stride] = _crumb(marked, _i32(heading + 3))
    flat[at + (CRUMB + RIGHT) * stride] = _crumb(marked, _i32(heading + 1))
