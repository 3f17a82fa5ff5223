"""The rules of `reference.py`, for many games at once.

The single environment, the vector environment and the NEAT evaluator all compile these functions
into their kernels. `games` is one `GAMES` record, a block of games that lie side by side in lanes.
The loops over lanes have no branches and no tables, so that they become vector instructions.
"""

from typing import NamedTuple

import numpy as np

from panda_env._util.jit import Array, Record, inline, record_type, trailing_zeros
from panda_env.mazes.cells import DOOR, EAST, GOAL, NORTH, SOUTH, WALLS, WEST
from panda_env.mazes.generation.carving import Bank

FORWARD, LEFT, RIGHT = range(3)
ACTION_LETTERS = "FLR"
_NO_ACTION = 3

PLAYING, OUT, LOOPED, TIMED_OUT = range(4)
ENDED_BY_WRAPPER = 4  # which only a rollout reports, and no kernel
REWARDS = ("shaped", "sparse", "efficiency", "goal", "steps")
_SHAPED, _SPARSE, _EFFICIENCY, _GOAL, _STEPS = range(len(REWARDS))

MAX_VISITS = 4
NO_LOOP_RULE = 255  # no byte counts past this
STEPS_PER_CELL = 4
STEP_LIMIT = 2**31 - 1

LANES = 64
_WHOLE_FIELDS = (
    *("maze", "offset", "entry"),  # its place and first cell in the bank; its index in `mazes`
    *("cols", "span", "min_actions", "max_steps"),
    *("cell", "heading", "action", "steps", "outcome"),  # write `action`, then call `advance`
    *("south", "east"),  # from the panda to the exit cell
    *("first", "best"),  # the walk to the exit cell: from the start, and the shortest so far
    *("here", "marked", "previous"),  # the bits and marks of the panda's cell; its cell before
    *("lowest", "highest"),  # the cells between these two may have visits and marks to forget
)
GAMES = record_type(
    ("seed", np.int64, LANES),
    ("fitness", np.float64, LANES),
    ("paid", np.float64, LANES),  # the sum of the rewards so far
    ("seen", np.uint32, LANES),  # the visits of the panda's cell
    *((name, np.int32, LANES) for name in _WHOLE_FIELDS),
)

# A cell's marks: bit `h` if its side `h` was sensed from within, and above those, two bits a side
# that count up to two walks through it.
SENSED = 15
CRUMBS_FROM = 4

_i32 = np.int32  # Numba widens to 64 bits, which would halve the lanes of a vector
_u32, _u64 = np.uint32, np.uint64  # and tests a signed index for being negative


class Rules(NamedTuple):
    """A task's limits and reward in numbers."""

    max_steps: int = 0  # 0 follows the size
    max_visits: int = MAX_VISITS
    reward: int = _SHAPED


class Traces(NamedTuple):
    """What games leave in their cells, by game and cell. The panda's own cell is in `GAMES`."""

    visits: Array  # uint32: a byte for each heading
    marks: Array  # uint16; without columns if no observation reads them

    @classmethod
    def blank(cls, games: int, cells: int, keeps_marks: bool) -> "Traces":
        return cls(
            np.zeros((games, cells), _u32), np.zeros((games, cells * keeps_marks), np.uint16)
        )


@inline
def gaze(heading: np.int32) -> tuple[np.int32, np.int32]:
    """One step ahead, in rows and in columns."""
    return (
        _i32(_i32(heading == SOUTH) - _i32(heading == NORTH)),
        _i32(_i32(heading == EAST) - _i32(heading == WEST)),
    )


@inline
def wall(here: np.int32, heading: np.int32) -> np.int32:
    return _i32(_u32(here) >> _u32(heading & 3) & 1)


@inline
def _sensed_facing(heading: np.int32) -> np.int32:
    return _i32(WALLS ^ _u32(1) << _u32((heading ^ 2) & 3))


@inline
def _with_crumb(marks: int, side: int) -> int:
    shift = CRUMBS_FROM + 2 * side
    return marks + ((~marks >> (shift + 1) & 1) << shift)


@inline
def begin(games: Record, slot: int, traces: Traces, bank: Bank, rules: Rules) -> None:
    """Put a panda at the start of its `maze`. It has lane `slot % LANES` and row `slot`."""
    at, row = _u64(slot & (LANES - 1)), _u64(slot)
    traces.visits[row, games.lowest[at] : games.highest[at] + 1] = 0
    if traces.marks.shape[1]:
        traces.marks[row, games.lowest[at] : games.highest[at] + 1] = 0
    fact = bank.facts[_u32(games.maze[at])]
    start = _u32(fact.offset + fact.start)
    games.seed[at], games.min_actions[at], games.offset[at] = (
        fact.seed,
        fact.min_actions,
        fact.offset,
    )
    games.cols[at], games.span[at] = fact.cols, max(fact.rows, fact.cols)
    games.max_steps[at] = rules.max_steps or STEPS_PER_CELL * fact.rows * fact.cols
    games.cell[at] = games.lowest[at] = games.highest[at] = fact.start
    games.here[at], games.seen[at] = bank.cells[start], 0
    games.marked[at] = _sensed_facing(_i32(EAST))
    games.first[at] = games.best[at] = bank.distances[start]
    games.south[at], games.east[at] = fact.south, fact.east
    games.heading[at], games.action[at], games.outcome[at] = EAST, _NO_ACTION, PLAYING
    games.steps[at], games.fitness[at], games.paid[at] = 0, 0.0, 0.0


@inline
def advance(
    games: Record, first: int, lanes: int, traces: Traces, bank: Bank, rules: Rules
) -> None:
    """Play `games.action`, each 0, 1 or 2, in `lanes` games whose traces begin at row `first`.

    A game that has ended stays inside its maze, but means nothing until it begins again.
    """
    lanes = min(lanes, LANES)  # lets the compiler prove that the fields do not overlap
    visits, marks = traces
    moved = 0  # a bit a lane
    for lane in range(lanes):
        here, heading, action = games.here[lane], games.heading[lane], games.action[lane]
        passes = (action == FORWARD) & (wall(here, heading) == 0)
        through_door = passes & (heading == EAST) & (_i32(here & DOOR) != 0)
        down, across = gaze(heading)
        moves = _i32(passes ^ through_door)
        cell = _i32(games.cell[lane] + moves * (down * games.cols[lane] + across))
        games.previous[lane], games.cell[lane] = games.cell[lane], cell
        moved |= int(moves) << lane
        games.south[lane] -= moves * down
        games.east[lane] -= moves * across
        games.heading[lane] = (heading + _i32(action == RIGHT) - _i32(action == LEFT)) & 3
        games.lowest[lane] = min(games.lowest[lane], cell)
        games.highest[lane] = max(games.highest[lane], cell)
        games.steps[lane] += 1
        games.outcome[lane] = OUT * through_door
    while moved:  # only a panda that changed cells has to reach into the large arrays
        at = _u64(trailing_zeros(moved))
        moved &= moved - 1
        row, left, entered = _u64(first) + at, _u32(games.previous[at]), _u32(games.cell[at])
        visits[row, left] = games.seen[at]
        games.seen[at] = visits[row, entered]
        in_bank = _u32(games.offset[at]) + entered
        games.here[at] = bank.cells[in_bank]
        games.best[at] = min(games.best[at], bank.distances[in_bank])
        if marks.shape[1]:
            marks[row, left] = _with_crumb(games.marked[at], games.heading[at])
            games.marked[at] = _with_crumb(int(marks[row, entered]), games.heading[at] ^ 2)
    for lane in range(lanes if marks.shape[1] else 0):
        games.marked[lane] |= _sensed_facing(games.heading[lane])
    for lane in range(lanes):
        byte = _u32(8 * (games.heading[lane] & 3))
        games.seen[lane] += _u32(1) << byte
        out = (games.outcome[lane] == OUT) | (_i32(games.here[lane] & GOAL) != 0)
        looped = _i32(games.seen[lane] >> byte & 255) > _i32(rules.max_visits)
        timed_out = games.steps[lane] >= games.max_steps[lane]
        games.outcome[lane] = OUT if out else LOOPED if looped else TIMED_OUT * timed_out
    for lane in range(lanes):
        out = games.outcome[lane] == OUT
        time_used = games.steps[lane] / games.max_steps[lane]
        way_left = games.best[lane] / games.first[lane]
        games.fitness[lane] = 2 - time_used if out else 0.99 * (1 - way_left)


@inline
def pay(games: Record, lane: int, reward: int) -> float:
    """The reward for the action just played: the part of the score that is due and unpaid."""
    due: float = games.fitness[lane]
    outcome = games.outcome[lane]
    if reward == _SPARSE and outcome == PLAYING:
        due = 0.0
    elif reward == _EFFICIENCY and outcome == OUT:
        due = 1 + games.min_actions[lane] / games.steps[lane]
    elif reward == _GOAL:
        due = 1.0 if outcome == OUT else 0.0
    elif reward == _STEPS:
        due = -float(games.max_steps[lane] if outcome == LOOPED else games.steps[lane])
    unpaid: float = due - games.paid[lane]
    games.paid[lane] = due
    return unpaid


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

_f32 = np.float32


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
