"""The rules of PandaMaze, written once.

The single environment, the vector environment and the NEAT evaluator all compile these functions
into their kernels. `game` is one `GAME` record, `cells` and `distances` belong to a `Bank`, and
`visits[slot]` counts the poses of that game. Moves avoid branches, which random actions mispredict.
"""

import numpy as np

from panda_env.compiled import Array, Record, inline
from panda_env.mazes.cells import COL_STEP, DOOR, EAST, GOAL, ROW_STEP

FORWARD, LEFT, RIGHT = range(3)
ACTION_LETTERS = "FLR"
SENSORS = 8
TURN = np.array([0, 3, 1])  # quarter turns clockwise, by action
_NO_ACTION = 3

PLAYING, OUT, LOOPED, TIMED_OUT = range(4)
REWARDS = ("shaped", "sparse", "efficiency")
_SHAPED, _SPARSE, _EFFICIENCY = range(len(REWARDS))

MAX_VISITS = 4
NO_LOOP_RULE = 255  # no byte counts past this
STEPS_PER_CELL = 4

GAME = np.dtype(
    [
        ("steps", np.int64),
        ("max_steps", np.int64),
        ("fitness", np.float64),
        ("paid", np.float64),  # the sum of the rewards so far
        ("maze", np.uint32),  # a row of the bank
        ("cell", np.uint32),
        ("cols", np.int32),
        ("south", np.int32),  # from the panda to the exit cell
        ("east", np.int32),
        ("span", np.float32),
        ("first", np.int32),  # walking distances to the exit: at the start, and the least so far
        ("best", np.int32),
        ("min_actions", np.int32),
        ("lowest", np.uint32),  # the cells between these two may have visits to forget
        ("highest", np.uint32),
        ("heading", np.uint8),
        ("last_action", np.uint8),
        ("outcome", np.uint8),
        ("max_visits", np.uint8),
    ],
    align=True,
)


@inline
def begin(
    game: Record,
    visits: Array,
    slot: int,
    distances: Array,
    facts: Array,
    maze: int,
    max_steps: int,
    max_visits: int,
) -> None:
    """Put the panda at the start of a bank's maze. A `max_steps` of 0 follows the maze's size."""
    visits[slot, 4 * game.lowest : 4 * game.highest + 4] = 0
    fact = facts[maze]
    game.maze, game.cols, game.span = maze, fact.cols, max(fact.rows, fact.cols)
    game.cell = game.lowest = game.highest = fact.start
    game.south, game.east, game.min_actions = fact.south, fact.east, fact.min_actions
    game.first = game.best = distances[maze, fact.start]
    game.max_steps = max_steps if max_steps else STEPS_PER_CELL * fact.rows * fact.cols
    game.max_visits = max_visits
    game.heading, game.last_action, game.outcome = EAST, _NO_ACTION, PLAYING
    game.steps, game.fitness, game.paid = 0, 0.0, 0.0


@inline
def observe(game: Record, cells: Array) -> tuple[np.float32, ...]:
    """The eight sensors."""
    walls, heading = cells[game.maze, game.cell], game.heading
    down, across = ROW_STEP[heading], COL_STEP[heading]
    return (
        np.float32(walls >> heading & 1),
        np.float32(walls >> ((heading + 3) & 3) & 1),
        np.float32(walls >> ((heading + 1) & 3) & 1),
        np.float32(game.last_action == FORWARD),
        np.float32(game.last_action == LEFT),
        np.float32(game.last_action == RIGHT),
        np.float32(game.south * down + game.east * across) / game.span,
        np.float32(game.south * across - game.east * down) / game.span,
    )


@inline
def advance(
    game: Record, visits: Array, slot: int, cells: Array, distances: Array, action: int
) -> None:
    """Play one action, which must be 0, 1 or 2, in a game that has not ended."""
    maze, heading = game.maze, game.heading
    here = cells[maze, game.cell]
    passes = (action == FORWARD) & (here >> heading & 1 == 0)
    through_door = passes & (heading == EAST) & (here & DOOR != 0)
    moves = passes ^ through_door
    down, across = ROW_STEP[heading] * moves, COL_STEP[heading] * moves
    cell = np.uint32(game.cell + down * game.cols + across)
    heading = (heading + TURN[np.uint64(action)]) & 3
    steps = game.steps + 1

    game.cell, game.heading, game.last_action, game.steps = cell, heading, action, steps
    game.south -= down
    game.east -= across
    game.lowest, game.highest = min(game.lowest, cell), max(game.highest, cell)
    best = min(game.best, distances[maze, cell])
    game.best, game.fitness = best, 0.99 * (1 - best / game.first)
    pose = np.uint64(4 * cell + heading)
    seen = np.uint8(visits[np.uint64(slot), pose] + 1)
    visits[np.uint64(slot), pose] = seen

    if through_door | (cells[maze, cell] & GOAL != 0):
        game.outcome, game.fitness = OUT, 2 - steps / game.max_steps
    else:
        looped = seen > game.max_visits
        game.outcome = LOOPED * looped + TIMED_OUT * ((steps >= game.max_steps) & ~looped)


@inline
def pay(game: Record, reward: int) -> float:
    """The reward for the action just played: the part of the score that is due and unpaid."""
    due: float = game.fitness
    if reward == _SPARSE and game.outcome == PLAYING:
        due = 0.0
    elif reward == _EFFICIENCY and game.outcome == OUT:
        due = 1 + game.min_actions / game.steps
    unpaid: float = due - game.paid
    game.paid = due
    return unpaid
