"""The kernels that reset and step the slots of an environment.

Slot `i` is lane `i % LANES` of `blocks[i // LANES]`.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from panda_env._util.compiled import Array, Record, inline, lean_kernel
from panda_env.engine.rules import (
    LANES,
    LOOPED,
    OUT,
    PLAYING,
    TIMED_OUT,
    advance,
    begin,
    observe,
    pay,
)
from panda_env.mazes.generation.bank import carve_mazes
from panda_env.mazes.generation.splitmix import draw_below

DRAW = -1  # in place of a maze seed: take the next one from the slot's stream

# A task as kernels read it. Seed number `i` is `listed[i]`, or without a list `first + i * step`.
SUPPLY = np.dtype(
    [
        *((name, np.int64) for name in ("rows", "cols", "generator", "max_steps")),
        *((name, np.int64) for name in ("first", "step", "count")),
        ("shared_from", np.int64),  # the bank's row of seed number 0, or -1 to carve every time
        ("braid", np.float64),
    ]
)

# The rows of the three arrays that a batch reports in.
MAZE_SEED, MIN_ACTIONS, STEPS = range(3)
REWARD, FITNESS = range(2)
TERMINATED, TRUNCATED, IS_SUCCESS = range(3)


@inline
def _write_sensors(games: Record, lane: int, flat: Array) -> None:
    at = 8 * lane
    (
        flat[at],
        flat[at + 1],
        flat[at + 2],
        flat[at + 3],
        flat[at + 4],
        flat[at + 5],
        flat[at + 6],
        flat[at + 7],
    ) = observe(games, lane)


@lean_kernel
def _choose_mazes(
    blocks: Array, streams: Array, task: Record, listed: Array, slots: Array, seeds: Array
) -> int:
    """Point each slot at its next maze. Those yet to be carved move to the front of `slots`."""
    to_carve = 0
    for index in range(len(slots)):
        slot, seed = slots[index], seeds[index]
        mazes = blocks[slot // LANES].maze
        if seed == DRAW:
            number = draw_below(streams[slot:], task.count)
            if task.shared_from >= 0:
                mazes[slot % LANES] = task.shared_from + number
                continue
            seed = listed[number] if len(listed) else task.first + number * task.step
        mazes[slot % LANES] = slot
        slots[index] = slots[to_carve]
        slots[to_carve], seeds[to_carve] = slot, seed
        to_carve += 1
    return to_carve


@lean_kernel
def restart(
    blocks: Array,
    visits: Array,
    cells: Array,
    distances: Array,
    facts: Array,
    streams: Array,
    supply: Array,
    listed: Array,
    slots: Array,
    seeds: Array,
) -> None:
    """Begin a game on maze `seeds[i]` in each `slots[i]`. Both lists are reordered."""
    task = supply[0]
    count = _choose_mazes(blocks, streams, task, listed, slots, seeds)
    if count:
        recipe = task.rows, task.cols, task.generator, task.braid
        carve_mazes(cells, distances, facts, slots[:count], seeds[:count], *recipe)
    for slot in slots:
        games, lane = blocks[slot // LANES], slot % LANES
        begin(games, lane, visits[slot - lane :], cells, distances, facts, task.max_steps)


@lean_kernel
def restart_one(
    blocks: Array,
    visits: Array,
    cells: Array,
    distances: Array,
    facts: Array,
    streams: Array,
    supply: Array,
    listed: Array,
    pending: Array,
    seed: int,
    observation: Array,
) -> tuple[int, int]:
    """Reset a single environment; returns its maze seed and `min_actions`."""
    slots, seeds = pending[0], pending[1]
    slots[0], seeds[0] = 0, seed
    restart(blocks, visits, cells, distances, facts, streams, supply, listed, slots, seeds)
    _write_sensors(blocks[0], 0, observation)
    return facts[0].seed, facts[0].min_actions


@lean_kernel
def step_one(
    blocks: Array,
    visits: Array,
    cells: Array,
    distances: Array,
    max_visits: int,
    reward: int,
    action: int,
    observation: Array,
) -> tuple[float, float, int, int]:
    """Step a single environment; returns its reward, fitness, steps and outcome."""
    games = blocks[0]
    games.action[0] = action
    advance(games, 1, visits, cells, distances, max_visits)
    _write_sensors(games, 0, observation)
    return pay(games, 0, reward), games.fitness[0], games.steps[0], games.outcome[0]


@lean_kernel
def take_actions(given: Array, actions: Array) -> bool:
    """Copy the actions where the caller cannot change them, and say whether all are valid."""
    largest = np.uint64(0)
    for slot in range(len(actions)):
        action = np.uint64(given[slot])
        largest = max(largest, action)
        actions[slot] = action
    return bool(largest <= np.uint64(2))


@lean_kernel
def _step_block(
    games: Record,
    visits: Array,
    cells: Array,
    distances: Array,
    actions: Array,
    max_visits: int,
    reward: int,
    time_limit: int,
    rewards: Array,
    ended: Array,
) -> int:
    """Step a block, and list in `ended` the lanes whose games had ended before."""
    lanes, over = min(len(actions), LANES), 0
    for lane in range(lanes):
        over |= ((games.outcome[lane] != PLAYING) | (games.steps[lane] >= time_limit)) << lane
    for lane in range(lanes):
        games.action[lane] = actions[lane]
    advance(games, lanes, visits, cells, distances, max_visits)
    for lane in range(lanes):
        rewards[lane] = pay(games, lane, reward)
    count = 0
    while over:
        ended[count] = trailing_zeros(over)
        rewards[ended[count]] = 0.0
        over &= over - 1
        count += 1
    return count


@lean_kernel
def report(
    blocks: Array,
    time_limit: int,
    observations: Array,
    counts: Array,
    scores: Array,
    flags: Array,
    low: int,
    high: int,
) -> None:
    """Write what slots `low..high - 1` show, all but their rewards. `low` starts a block."""
    for first in range(low, high, LANES):
        games, lanes = blocks[first // LANES], min(high - first, LANES)
        flat = observations[8 * first :]
        for lane in range(lanes):
            _write_sensors(games, lane, flat)
        _copy(games.seed, counts[MAZE_SEED, first:], lanes)
        _copy(games.min_actions, counts[MIN_ACTIONS, first:], lanes)
        _copy(games.steps, counts[STEPS, first:], lanes)
        _copy(games.fitness, scores[FITNESS, first:], lanes)
        terminated, truncated = flags[TERMINATED, first:], flags[TRUNCATED, first:]
        is_success = flags[IS_SUCCESS, first:]
        for lane in range(lanes):
            outcome = games.outcome[lane]
            terminated[lane] = (outcome == OUT) | (outcome == LOOPED)
            truncated[lane] = (outcome == TIMED_OUT) | (games.steps[lane] >= time_limit)
            is_success[lane] = outcome == OUT


@inline
def _copy(source: Array, target: Array, count: int) -> None:
    for index in range(count):
        target[index] = source[index]


@lean_kernel
def step_many(
    blocks: Array,
    visits: Array,
    cells: Array,
    distances: Array,
    facts: Array,
    streams: Array,
    supply: Array,
    listed: Array,
    pending: Array,
    actions: Array,
    max_visits: int,
    reward: int,
    time_limit: int,
    observations: Array,
    counts: Array,
    scores: Array,
    flags: Array,
    low: int,
    high: int,
) -> None:
    """Step slots `low..high - 1`, but restart those that had ended, and report on all."""
    # A short stretch stays in the cache, but a long one has more mazes to carve side by side.
    stretch = (4 if supply[0].shared_from >= 0 else 64) * LANES
    slots, seeds = pending[0, low:high], pending[1, low:high]
    for start in range(low, high, stretch):
        stop, count = min(start + stretch, high), 0
        for first in range(start, stop, LANES):
            games, played = blocks[first // LANES], actions[first:stop]
            limits, rewards = (max_visits, reward, time_limit), scores[REWARD, first:]
            ended = _step_block(
                games, visits[first:], cells, distances, played, *limits, rewards, slots[count:]
            )
            for index in range(count, count + ended):
                slots[index] += first
                seeds[index] = DRAW
            count += ended
        state = blocks, visits, cells, distances, facts, streams, supply, listed
        restart(*state, slots[:count], seeds[:count])
        report(blocks, time_limit, observations, counts, scores, flags, start, stop)
