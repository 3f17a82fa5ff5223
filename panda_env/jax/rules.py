"""The rules of `engine/reference.py`, for one environment and without branches.

Under `vmap` every environment computes a reset at every step, so nothing here grows with the maze:
a cell's counts carry the number of their trial, and visits count in no other.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from panda_env.engine.rules import FORWARD, LEFT, RIGHT
from panda_env.engine.task import Task
from panda_env.jax.params import Params, facts_of
from panda_env.mazes.cells import DOOR, EAST, GOAL, NORTH, SOUTH, WEST

_NO_ACTION = -1


class Panda(NamedTuple):
    """An episode so far. Each field is an int32 scalar."""

    maze: Array
    row: Array
    col: Array
    heading: Array
    action: Array  # the last one
    steps: Array
    best: Array  # the least distance to the exit cell so far
    episode: Array  # the number of its first trial. Trials count from 1, through all episodes
    trial: Array  # within the episode, from 0
    visits: Array  # of its cell: a byte for each heading
    crumbs: Array  # of its cell: a byte for each side


class State(NamedTuple):
    """One environment. Its arrays have the same shapes in every episode."""

    panda: Panda
    """Has the `maze`'s index, the `row`, the `col`, the `heading`, the `trial` and its `steps`."""
    traces: Array
    """int32 `(rows, cols, 3)`: the trial, visits and crumbs last recorded in each cell."""


class Ending(NamedTuple):
    """At most one is set."""

    out: Array
    looped: Array
    timed_out: Array


def gaze(heading: Array) -> tuple[Array, Array]:
    """One step ahead, in rows and in columns."""
    return _int32(heading == SOUTH) - (heading == NORTH), _int32(heading == EAST) - (
        heading == WEST
    )


def wall(cell: Array, heading: Array) -> Array:
    return cell >> (heading & 3) & 1 == 1


def byte(counts: Array, heading: Array) -> Array:
    return counts >> 8 * (heading & 3) & 255


def begin(maze: Array, episode: Array, params: Params, task: Task) -> Panda:
    facts, zero = facts_of(maze, params), _int32(0)
    pose = (
        facts.start_row,
        facts.start_col,
        _int32(NORTH if task.has_moves else facts.start_heading),
    )
    return Panda(maze, *pose, _int32(_NO_ACTION), zero, facts.first, episode, zero, zero, zero)


def next_trial(state: State, begins: Array, params: Params, task: Task) -> State:
    """If it `begins`, the panda is back at the start, among its crumbs."""
    old = state.panda
    left = jnp.stack([old.episode + old.trial, old.visits, old.crumbs])
    traces = state.traces.at[old.row, old.col].set(left)
    new = begin(old.maze, old.episode, params, task)
    found = traces[new.row, new.col]
    new = new._replace(trial=old.trial + 1, crumbs=jnp.where(found[0] >= old.episode, found[2], 0))
    return State(jax.tree.map(partial(jnp.where, begins), new, old), traces)


def advance(state: State, action: Array, params: Params, task: Task) -> tuple[State, Ending]:
    maze, row, col, heading, _, steps, best, episode, trial, visits, crumbs = state.panda
    if task.has_moves:
        heading, action = action & 3, jnp.where(action == action & 3, FORWARD, _NO_ACTION)
    here = params.cells[maze, row, col]
    passes = (action == FORWARD) & ~wall(here, heading)
    through_door = passes & (heading == EAST) & (here & DOOR != 0)
    moves = passes & ~through_door

    # Writing before reading lets XLA update the traces in place.
    left = jnp.stack([episode + trial, visits, _with_crumb(crumbs, heading, moves)])
    traces = state.traces.at[row, col].set(left)
    down, across = gaze(heading)
    row, col = row + moves * down, col + moves * across
    found = traces[row, col]
    visits = jnp.where(found[0] == episode + trial, found[1], 0)
    crumbs = jnp.where(found[0] >= episode, found[2], 0)
    crumbs = _with_crumb(crumbs, heading + 2, moves)

    heading = (heading + (action == RIGHT) - (action == LEFT)) & 3
    heading = jnp.full_like(heading, NORTH) if task.has_moves else heading
    visits += 1 << 8 * heading
    best = jnp.minimum(best, params.distances[maze, row, col])
    panda = Panda(maze, row, col, heading, action, steps + 1, best, episode, trial, visits, crumbs)

    out = through_door | (params.cells[maze, row, col] & GOAL != 0)
    looped = ~out & (byte(visits, heading) > task.rules.max_visits)
    timed_out = ~out & ~looped & (panda.steps >= _max_steps(panda, params))
    return State(panda, traces), Ending(out, looped, timed_out)


def fitness(panda: Panda, ending: Ending, params: Params) -> Array:
    first = facts_of(panda.maze, params).first
    time_used, progress = panda.steps / _max_steps(panda, params), (first - panda.best) / first
    return jnp.where(ending.out, 2 - time_used, 0.99 * progress)


def step_reward(before: Panda, after: Panda, ending: Ending, params: Params, task: Task) -> Array:
    """The reward for an action: the change in the score."""
    playing = Ending(*jnp.zeros(3, bool))
    change = _score(after, ending, params, task) - _score(before, playing, params, task)
    return change.astype(jnp.float32)


def _score(panda: Panda, ending: Ending, params: Params, task: Task) -> Array:
    if task.reward == "goal":
        return _int32(ending.out)
    if task.reward == "steps":
        return -jnp.where(ending.looped, _max_steps(panda, params), panda.steps)
    if task.reward == "minigrid":
        return jnp.where(ending.out, 1 - 0.9 * (panda.steps / _max_steps(panda, params)), 0)
    score = fitness(panda, ending, params)
    if task.reward == "sparse":
        return jnp.where(ending.out | ending.looped | ending.timed_out, score, 0)
    if task.reward == "efficiency":
        efficiency = facts_of(panda.maze, params).min_actions / jnp.maximum(panda.steps, 1)
        return jnp.where(ending.out, 1 + efficiency, score)
    return score


def _max_steps(panda: Panda, params: Params) -> Array:
    return jnp.minimum(facts_of(panda.maze, params).max_steps, params.max_steps_in_episode)


def _with_crumb(crumbs: Array, side: Array, walked: Array) -> Array:
    return crumbs + (_int32(walked & (byte(crumbs, side) < 2)) << 8 * (side & 3))


def _int32(value: Array | int) -> Array:
    return jnp.asarray(value, jnp.int32)
