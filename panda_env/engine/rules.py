"""The rules, rewards and sensors of `reference.py`, compiled for many episodes at once.

The single environment, the vector environment and the NEAT evaluator all inline these functions.
A `block` is one `BLOCK` record: a struct of arrays, with an episode in each of its 64 SIMD lanes.
The loops over lanes have no branches and no tables, so that they vectorise.
"""

from typing import NamedTuple

import numpy as np

from panda_env._util.jit import Array, Record, inline, lean_kernel, record_type, trailing_zeros
from panda_env.mazes.cells import DOOR, EAST, GOAL, NORTH, SOUTH, WALLS, WEST
from panda_env.mazes.generation.carving import Bank
from panda_env.mazes.generation.rng import advanced

FORWARD, LEFT, RIGHT = range(3)
ACTION_LETTERS = "FLR"
ACTION_NAMES = {"turns": ("forward", "left", "right"), "moves": ("north", "east", "south", "west")}
NOT_PLAYED = -1
_NO_ACTION = 3

PLAYING, OUT, LOOPED, TIMED_OUT = range(4)
ENDED_BY_WRAPPER = 4  # which only a rollout reports, and no kernel
REWARDS = ("shaped", "sparse", "efficiency", "goal", "steps", "minigrid")
SHAPED, _SPARSE, _EFFICIENCY, _GOAL, _STEPS, _MINIGRID = range(len(REWARDS))

MAX_VISITS = 4
NO_LOOP_RULE = 255  # no byte counts past this
STEPS_PER_CELL = 4
STEP_LIMIT = 2**31 - 1
MAX_TRIALS = 100
SLIP_SCALE = 2**32  # a slip's probability is counted in parts of this
SLIP_SALT = 0x5851F42D4C957F2D  # or the slips would repeat the draws of the maze with their seed

LANES = 64
_INT_FIELDS = (
    *("maze", "offset"),  # the maze's index and first cell in the bank
    "entry",  # its index in `mazes`
    *("cols", "span", "min_actions", "max_steps"),
    *("cell", "heading", "action", "steps", "outcome"),  # write `action`, then call `advance`
    *("south", "east"),  # from the panda to the exit cell
    *("first", "best"),  # the distance to the exit cell: from the start, and the least so far
    *("cell_bits", "cell_marks"),  # of the panda's cell
    "previous",  # its cell before the last action
    *("lowest", "highest"),  # only the cells between these two have traces to clear
)
BLOCK = record_type(
    ("seed", np.int64, LANES),
    ("fitness", np.float64, LANES),
    ("episode_return", np.float64, LANES),
    ("cell_visits", np.uint32, LANES),
    *((name, np.int32, LANES) for name in _INT_FIELDS),
    # Only the variants use these.
    ("trial", np.int32, LANES),
    ("played", np.int32, LANES),  # with slip, the last action after it
    ("earlier_outcome", np.int32, LANES),  # of the trial before this one
    ("earlier_steps", np.int64, LANES),  # of the trials before this one
    *((name, np.uint64, LANES) for name in ("slip_seed", "next_slip_seed", "slip_state")),
)

# A cell's marks: bit `h` if its side `h` was sensed from within, and above those, two bits a side
# that count up to two walks through it.
SENSED = 15
CRUMBS_FROM = 4

SENSOR_NAMES = (
    *("wall ahead", "wall left", "wall right", "went forward", "turned left", "turned right"),
    *("exit ahead", "exit to the right"),
)
CRUMB_NAMES = ("crumbs ahead", "crumbs left", "crumbs right")
SENSORS, CRUMBS = len(SENSOR_NAMES), len(CRUMB_NAMES)
# Of the observations that are a row. With several trials, one more value says if the first is over.
WIDTHS = {"sensors": SENSORS, "crumbs": SENSORS + CRUMBS}
TRIAL_NAME = "later trial"

# Where each group begins. Adding an action to `WALL`, `LAST` or `CRUMB` gives its side or its flag.
WALL, LAST, COMPASS, CRUMB = 0, 3, 6, SENSORS

# Far above float32's rounding, and below the compass's step in any maze under 100,000 cells a side.
COMPASS_TOLERANCE = 1e-5

_f32 = np.float32
_i32 = np.int32  # Numba widens to 64 bits, which would halve the lanes of a vector
_u32, _u64 = np.uint32, np.uint64  # and tests a signed index for being negative


class Rules(NamedTuple):
    """A task's limits, reward and variants in numbers."""

    max_steps: int = 0  # 0 follows the size
    max_visits: int = MAX_VISITS
    reward: int = SHAPED
    trials: int = 1
    slip: int = 0  # of `SLIP_SCALE`
    moves: int = 0  # 1 if an action is a heading to step in


class Traces(NamedTuple):
    """Visit counts and marks, each `(episodes, cells)`. The panda's own cell is in `BLOCK`."""

    visits: Array  # uint32: a byte for each heading
    marks: Array  # uint16; without columns if no observation reads them

    @classmethod
    def blank(cls, episodes: int, cells: int, keeps_marks: bool) -> "Traces":
        return cls(
            np.zeros((episodes, cells), _u32), np.zeros((episodes, cells * keeps_marks), np.uint16)
        )


@inline
def gaze(heading: np.int32) -> tuple[np.int32, np.int32]:
    """One step ahead, in rows and in columns."""
    return (
        _i32(_i32(heading == SOUTH) - _i32(heading == NORTH)),
        _i32(_i32(heading == EAST) - _i32(heading == WEST)),
    )


@inline
def wall(cell_bits: np.int32, heading: np.int32) -> np.int32:
    return _i32(_u32(cell_bits) >> _u32(heading & 3) & 1)


@inline
def _sensed_facing(heading: np.int32) -> np.int32:
    return _i32(WALLS ^ _u32(1) << _u32((heading ^ 2) & 3))


@inline
def _with_crumb(marks: int, side: int) -> int:
    shift = CRUMBS_FROM + 2 * side
    return marks + ((~marks >> (shift + 1) & 1) << shift)


@inline
def begin(block: Record, slot: int, traces: Traces, bank: Bank, rules: Rules) -> None:
    """Begin an episode in `block.maze`, in lane `slot % LANES` and row `slot` of the traces."""
    at, row = _u64(slot & (LANES - 1)), _u64(slot)
    traces.visits[row, block.lowest[at] : block.highest[at] + 1] = 0
    if traces.marks.shape[1]:
        traces.marks[row, block.lowest[at] : block.highest[at] + 1] = 0
    meta = bank.meta[_u32(block.maze[at])]
    block.seed[at], block.min_actions[at], block.offset[at] = (
        meta.seed,
        meta.min_actions,
        meta.offset,
    )
    block.cols[at], block.span[at] = meta.cols, max(meta.rows, meta.cols)
    block.max_steps[at] = rules.max_steps or STEPS_PER_CELL * meta.rows * meta.cols
    block.lowest[at] = block.highest[at] = meta.start
    _put_at_start(block, at, meta, rules)
    if rules.trials > 1:
        block.trial[at], block.earlier_steps[at] = 0, 0
    if rules.slip:
        block.played[at] = NOT_PLAYED
        block.slip_seed[at] = seed = block.next_slip_seed[at]
        block.next_slip_seed[at] = advanced(seed)[0]
        block.slip_state[at] = advanced(seed ^ _u64(SLIP_SALT))[1]
    if rules.moves:
        last_cell = bank.cells[meta.offset + meta.rows * meta.cols - 1]
        block.min_actions[at] = meta.first + _i32(last_cell & DOOR != 0)


@inline
def has_variant(rules: Rules) -> bool:
    return (rules.trials > 1) | (rules.slip != 0) | (rules.moves != 0)


@inline
def _put_at_start(block: Record, at: np.uint64, meta: Record, rules: Rules) -> None:
    block.cell[at], block.cell_bits[at], block.cell_visits[at] = meta.start, meta.start_bits, 0
    block.cell_marks[at] = _sensed_facing(_i32(meta.facing))
    block.first[at] = block.best[at] = meta.first
    block.south[at], block.east[at] = meta.south, meta.east
    block.heading[at] = NORTH if rules.moves else meta.facing
    block.action[at], block.outcome[at] = _NO_ACTION, PLAYING
    block.steps[at], block.fitness[at], block.episode_return[at] = 0, 0.0, 0.0


@inline
def is_between_trials(block: Record, lane: int, rules: Rules) -> bool:
    """Whether a trial has just ended, and it was not the last."""
    return bool((block.outcome[lane] != PLAYING) & (block.trial[lane] + 1 < rules.trials))


@inline
def begin_next_trial(block: Record, slot: int, traces: Traces, bank: Bank, rules: Rules) -> None:
    """The marks stay, and all else is as after `begin`."""
    at, row = _u64(slot & (LANES - 1)), _u64(slot)
    traces.visits[row, block.lowest[at] : block.highest[at] + 1] = 0
    block.trial[at], block.earlier_outcome[at] = block.trial[at] + 1, block.outcome[at]
    block.earlier_steps[at] += block.steps[at]
    if traces.marks.shape[1]:
        traces.marks[row, block.cell[at]] = block.cell_marks[at]
    _put_at_start(block, at, bank.meta[_u32(block.maze[at])], rules)
    if traces.marks.shape[1]:
        block.cell_marks[at] |= traces.marks[row, block.cell[at]]


@lean_kernel
def _vary_actions(block: Record, lanes: int, slip: int, moves: int) -> None:
    """Let the actions slip, and make each move a step forward in its heading."""
    lanes = min(lanes, LANES)
    for lane in range(lanes if slip else 0):
        block.slip_state[lane], word = advanced(block.slip_state[lane])
        drawn = _i32((word & _u64(SLIP_SCALE - 1)) * _u64(3 + (moves & 1)) >> _u64(32))
        slips = _i32((np.int64(word >> _u64(32)) - slip) >> 63)  # -1 or 0, without a branch
        block.played[lane] = drawn | ~slips
    for lane in range(lanes if slip else 0):
        action = block.action[lane] if block.played[lane] < 0 else block.played[lane]
        block.action[lane] = block.played[lane] = action
    for lane in range(lanes if moves else 0):
        block.heading[lane], block.action[lane] = block.action[lane], FORWARD


@inline
def advance(
    block: Record, first: int, lanes: int, traces: Traces, bank: Bank, rules: Rules
) -> None:
    """Play `block.action`, each a valid one, in `lanes` episodes whose traces begin at row `first`.

    An episode that has ended stays inside its maze, but means nothing until it begins again.
    """
    lanes = min(lanes, LANES)  # lets the compiler prove that the fields do not overlap
    visits, marks = traces
    if rules.slip | rules.moves:
        _vary_actions(block, lanes, rules.slip, rules.moves)
    moved = 0  # a bit a lane
    for lane in range(lanes):
        cell_bits, heading, action = block.cell_bits[lane], block.heading[lane], block.action[lane]
        passes = (action == FORWARD) & (wall(cell_bits, heading) == 0)
        through_door = passes & (heading == EAST) & (_i32(cell_bits & DOOR) != 0)
        down, across = gaze(heading)
        moves = _i32(passes ^ through_door)
        cell = _i32(block.cell[lane] + moves * (down * block.cols[lane] + across))
        block.previous[lane], block.cell[lane] = block.cell[lane], cell
        moved |= int(moves) << lane
        block.south[lane] -= moves * down
        block.east[lane] -= moves * across
        block.heading[lane] = (heading + _i32(action == RIGHT) - _i32(action == LEFT)) & 3
        block.lowest[lane] = min(block.lowest[lane], cell)
        block.highest[lane] = max(block.highest[lane], cell)
        block.steps[lane] += 1
        block.outcome[lane] = OUT * through_door
    while moved:  # only a panda that changed cells has to reach into the large arrays
        at = _u64(trailing_zeros(moved))
        moved &= moved - 1
        row, left, entered = _u64(first) + at, _u32(block.previous[at]), _u32(block.cell[at])
        visits[row, left] = block.cell_visits[at]
        block.cell_visits[at] = visits[row, entered]
        in_bank = _u32(block.offset[at]) + entered
        block.cell_bits[at] = bank.cells[in_bank]
        block.best[at] = min(block.best[at], bank.distances[in_bank])
        if marks.shape[1]:
            marks[row, left] = _with_crumb(block.cell_marks[at], block.heading[at])
            block.cell_marks[at] = _with_crumb(int(marks[row, entered]), block.heading[at] ^ 2)
    for lane in range(lanes if marks.shape[1] else 0):
        block.cell_marks[lane] |= _sensed_facing(block.heading[lane])
    for lane in range(lanes if rules.moves else 0):
        block.heading[lane] = NORTH
    for lane in range(lanes):
        byte = _u32(8 * (block.heading[lane] & 3))
        block.cell_visits[lane] += _u32(1) << byte
        out = (block.outcome[lane] == OUT) | (_i32(block.cell_bits[lane] & GOAL) != 0)
        looped = _i32(block.cell_visits[lane] >> byte & 255) > _i32(rules.max_visits)
        timed_out = block.steps[lane] >= block.max_steps[lane]
        block.outcome[lane] = OUT if out else LOOPED if looped else TIMED_OUT * timed_out
    for lane in range(lanes):
        block.fitness[lane] = fitness(block, lane)


@inline
def fitness(block: Record, lane: int) -> float:
    """An episode's score so far: above 1 on success, and else for its progress toward the exit."""
    time_used: float = block.steps[lane] / block.max_steps[lane]
    way_left: float = block.best[lane] / block.first[lane]
    return 2 - time_used if block.outcome[lane] == OUT else 0.99 * (1 - way_left)


@inline
def step_reward(block: Record, lane: int, reward: int) -> float:
    """The reward for the action just played: the score less the return so far."""
    score: float = block.fitness[lane]
    outcome = block.outcome[lane]
    if reward == _SPARSE and outcome == PLAYING:
        score = 0.0
    elif reward == _EFFICIENCY and outcome == OUT:
        score = 1 + block.min_actions[lane] / block.steps[lane]
    elif reward == _GOAL:
        score = 1.0 if outcome == OUT else 0.0
    elif reward == _STEPS:
        score = -float(block.max_steps[lane] if outcome == LOOPED else block.steps[lane])
    elif reward == _MINIGRID:
        score = 1 - 0.9 * (block.steps[lane] / block.max_steps[lane]) if outcome == OUT else 0.0
    change: float = score - block.episode_return[lane]
    block.episode_return[lane] = score
    return change


def lowest_values(count: int) -> Array:
    """float32 `(count,)`: the lower bounds of the sensors and what follows them."""
    low = np.zeros(count, _f32)
    low[COMPASS:CRUMB] = -1
    return low


@inline
def is_on(sensors: Array, index: int) -> bool:
    """A wall or a last action, as an agent reads it: a little noise changes nothing."""
    return bool(sensors[index] > 0.5)


@inline
def begins_trial(sensors: Array) -> bool:
    """Only the first observation of a trial has no last action."""
    return not (
        is_on(sensors, LAST + FORWARD)
        or is_on(sensors, LAST + LEFT)
        or is_on(sensors, LAST + RIGHT)
    )


@inline
def write_sensors(block: Record, lane: int, flat: Array, at: int, stride: int) -> None:
    """Write sensor `i` of one lane to `flat[at + i * stride]`."""
    cell_bits, heading, action = block.cell_bits[lane], block.heading[lane], block.action[lane]
    south, east, span = block.south[lane], block.east[lane], _f32(block.span[lane])
    down, across = gaze(heading)
    flat[at + (WALL + FORWARD) * stride] = _f32(wall(cell_bits, heading))
    flat[at + (WALL + LEFT) * stride] = _f32(wall(cell_bits, _i32(heading + 3)))
    flat[at + (WALL + RIGHT) * stride] = _f32(wall(cell_bits, _i32(heading + 1)))
    flat[at + (LAST + FORWARD) * stride] = _f32(action == FORWARD)
    flat[at + (LAST + LEFT) * stride] = _f32(action == LEFT)
    flat[at + (LAST + RIGHT) * stride] = _f32(action == RIGHT)
    flat[at + COMPASS * stride] = _f32(_i32(south * down + east * across)) / span
    flat[at + (COMPASS + 1) * stride] = _f32(_i32(south * across - east * down)) / span


@inline
def _crumb(cell_marks: np.int32, heading: np.int32) -> np.float32:
    shift = np.uint32(CRUMBS_FROM + 2 * (heading & 3))
    return _f32(_i32(np.uint32(cell_marks) >> shift & 3)) * _f32(0.5)


@inline
def write_crumbs(block: Record, lane: int, flat: Array, at: int, stride: int) -> None:
    """The three values that follow the sensors written from `at` on."""
    cell_marks, heading = block.cell_marks[lane], block.heading[lane]
    flat[at + (CRUMB + FORWARD) * stride] = _crumb(cell_marks, heading)
    flat[at + (CRUMB + LEFT) * stride] = _crumb(cell_marks, _i32(heading + 3))
    flat[at + (CRUMB + RIGHT) * stride] = _crumb(cell_marks, _i32(heading + 1))


@inline
def later_trial(block: Record, lane: int | np.uint64) -> np.float32:
    """The last value of the sensors or the crumbs, in a task with several trials."""
    return _f32(block.trial[lane] > 0)
