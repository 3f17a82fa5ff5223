"""The rules of PandaMaze, written once.

The single environment, the vector environment and the NEAT evaluator all compile these functions
into their kernels. `games` is one `GAMES` record, a block of games that lie side by side in lanes.
The loops over lanes have no branches and no tables, so that they become vector instructions.
`cells` and `distances` belong to a `Bank`, and `visits[lane, cell]` holds a count a heading, in the
four bytes of a uint32.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from panda_env._util.compiled import Array, Record, inline
from panda_env.mazes.cells import DOOR, EAST, GOAL, NORTH, SOUTH, WEST

FORWARD, LEFT, RIGHT = range(3)
ACTION_LETTERS = "FLR"
SENSORS = 8
_NO_ACTION = 3

PLAYING, OUT, LOOPED, TIMED_OUT = range(4)
REWARDS = ("shaped", "sparse", "efficiency")
_SHAPED, _SPARSE, _EFFICIENCY = range(len(REWARDS))

MAX_VISITS = 4
NO_LOOP_RULE = 255  # no byte counts past this
STEPS_PER_CELL = 4
STEP_LIMIT = 2**31 - 1

LANES = 64
_WHOLE_FIELDS = (
    *("maze", "cols", "span", "min_actions", "max_steps"),  # `maze` is a row of the bank
    *("cell", "heading", "action", "steps", "outcome"),  # write `action`, then call `advance`
    *("south", "east"),  # from the panda to the exit cell
    *("first", "best"),  # the walk to the exit cell: from the start, and the shortest so far
    *("here", "seen", "previous"),  # the bits and visits of the panda's cell; its cell before
    *("lowest", "highest"),  # the cells between these two may have visits to forget
)
GAMES = np.dtype(
    [
        ("seed", np.int64, LANES),
        ("fitness", np.float64, LANES),
        ("paid", np.float64, LANES),  # the sum of the rewards so far
        *((name, np.int32, LANES) for name in _WHOLE_FIELDS),
    ],
    align=True,
)

_i32 = np.int32  # Numba widens to 64 bits, which would halve the lanes of a vector


@inline
def begin(
    games: Record,
    lane: int,
    visits: Array,
    cells: Array,
    distances: Array,
    facts: Array,
    max_steps: int,
) -> None:
    """Put a lane's panda at the start of its `maze`. A `max_steps` of 0 follows the size."""
    at, maze = np.uint64(lane), np.uint32(games.maze[np.uint64(lane)])
    visits[at, games.lowest[at] : games.highest[at] + 1] = 0
    fact = facts[maze]
    games.seed[at], games.min_actions[at] = fact.seed, fact.min_actions
    games.cols[at], games.span[at] = fact.cols, max(fact.rows, fact.cols)
    games.max_steps[at] = max_steps if max_steps else STEPS_PER_CELL * fact.rows * fact.cols
    games.cell[at] = games.lowest[at] = games.highest[at] = fact.start
    games.here[at], games.seen[at] = cells[maze, np.uint32(fact.start)], 0
    games.first[at] = games.best[at] = distances[maze, np.uint32(fact.start)]
    games.south[at], games.east[at] = fact.south, fact.east
    games.heading[at], games.action[at], games.outcome[at] = EAST, _NO_ACTION, PLAYING
    games.steps[at], games.fitness[at], games.paid[at] = 0, 0.0, 0.0


@inline
def _gaze(heading: np.int32) -> tuple[np.int32, np.int32]:
    """One step ahead, in rows and in columns."""
    return (
        _i32(_i32(heading == SOUTH) - _i32(heading == NORTH)),
        _i32(_i32(heading == EAST) - _i32(heading == WEST)),
    )


@inline
def _wall(here: np.int32, heading: np.int32) -> np.int32:
    return _i32(np.uint32(here) >> np.uint32(heading & 3) & 1)


@inline
def observe(games: Record, lane: int) -> tuple[np.float32, ...]:
    """The eight sensors."""
    here, heading, action = games.here[lane], games.heading[lane], games.action[lane]
    south, east, span = games.south[lane], games.east[lane], np.float32(games.span[lane])
    down, across = _gaze(heading)
    return (
        np.float32(_wall(here, heading)),
        np.float32(_wall(here, _i32(heading + 3))),
        np.float32(_wall(here, _i32(heading + 1))),
        np.float32(action == FORWARD),
        np.float32(action == LEFT),
        np.float32(action == RIGHT),
        np.float32(_i32(south * down + east * across)) / span,
        np.float32(_i32(south * across - east * down)) / span,
    )


@inline
def advance(
    games: Record, lanes: int, visits: Array, cells: Array, distances: Array, max_visits: int
) -> None:
    """Play `games.action`, each 0, 1 or 2, in the first `lanes` games.

    A game that has ended stays inside its maze, but means nothing until it begins again.
    """
    lanes = min(lanes, LANES)  # lets the compiler prove that the fields do not overlap
    moved = 0  # a bit a lane
    for lane in range(lanes):
        here, heading, action = games.here[lane], games.heading[lane], games.action[lane]
        passes = (action == FORWARD) & (_wall(here, heading) == 0)
        through_door = passes & (heading == EAST) & (_i32(here & DOOR) != 0)
        down, across = _gaze(heading)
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
        at = np.uint64(trailing_zeros(moved))
        moved &= moved - 1
        maze, entered = np.uint32(games.maze[at]), np.uint32(games.cell[at])
        visits[at, np.uint32(games.previous[at])] = games.seen[at]
        games.here[at], games.seen[at] = cells[maze, entered], visits[at, entered]
        games.best[at] = min(games.best[at], distances[maze, entered])
    for lane in range(lanes):
        byte = np.uint32(8 * (games.heading[lane] & 3))
        games.seen[lane] += np.uint32(1) << byte
        out = (games.outcome[lane] == OUT) | (_i32(games.here[lane] & GOAL) != 0)
        looped = _i32(np.uint32(games.seen[lane]) >> byte & 255) > _i32(max_visits)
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
    if reward == _SPARSE and games.outcome[lane] == PLAYING:
        due = 0.0
    elif reward == _EFFICIENCY and games.outcome[lane] == OUT:
        due = 1 + games.min_actions[lane] / games.steps[lane]
    unpaid: float = due - games.paid[lane]
    games.paid[lane] = due
    return unpaid
