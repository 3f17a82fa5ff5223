"""The kernels that reset and step the slots of an environment."""

import numpy as np

from panda_env.compiled import Array, Record, inline, kernel, lean_kernel
from panda_env.mazes.bank import carve_mazes
from panda_env.mazes.splitmix import draw_below
from panda_env.rules import LOOPED, OUT, PLAYING, SENSORS, TIMED_OUT, advance, begin, observe, pay

DRAW = -1  # in place of a maze seed: take the next one from the slot's stream

# A task as kernels read it. Seed number `i` is `listed[i]`, or without a list `first + i * step`.
SUPPLY = np.dtype(
    [
        *((name, np.int64) for name in ("rows", "cols", "generator", "max_steps", "max_visits")),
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
def _write_sensors(game: Record, cells: Array, observations: Array, slot: int) -> None:
    sensors = observe(game, cells)
    for index in range(SENSORS):
        observations[np.uint64(slot), index] = sensors[index]


@lean_kernel
def _choose_mazes(
    games: Array, streams: Array, task: Record, listed: Array, slots: Array, seeds: Array
) -> int:
    """Point each slot at its next maze. Those yet to be carved move to the front of `slots`."""
    to_carve = 0
    for index in range(len(slots)):
        slot, seed = slots[index], seeds[index]
        if seed == DRAW:
            number = draw_below(streams[slot:], task.count)
            if task.shared_from >= 0:
                games[slot].maze = task.shared_from + number
                continue
            seed = listed[number] if len(listed) else task.first + number * task.step
        games[slot].maze = slot
        slots[index] = slots[to_carve]
        slots[to_carve], seeds[to_carve] = slot, seed
        to_carve += 1
    return to_carve


@lean_kernel
def _begin_games(
    games: Array, visits: Array, distances: Array, facts: Array, task: Record, slots: Array
) -> None:
    for slot in slots:
        game = games[slot]
        begin(game, visits, slot, distances, facts, game.maze, task.max_steps, task.max_visits)


@kernel
def restart(
    games: Array,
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
    count = _choose_mazes(games, streams, task, listed, slots, seeds)
    if count:
        recipe = task.rows, task.cols, task.generator, task.braid
        carve_mazes(cells, distances, facts, slots[:count], seeds[:count], *recipe)
    _begin_games(games, visits, distances, facts, task, slots)


@kernel
def restart_one(
    games: Array,
    visits: Array,
    cells: Array,
    distances: Array,
    facts: Array,
    streams: Array,
    supply: Array,
    listed: Array,
    seed: int,
    observation: Array,
) -> tuple[int, int]:
    """Reset a single environment; returns its maze seed and `min_actions`."""
    slots, seeds = np.empty(1, np.int64), np.empty(1, np.int64)
    slots[0], seeds[0] = 0, seed
    restart(games, visits, cells, distances, facts, streams, supply, listed, slots, seeds)
    for index, value in enumerate(observe(games[0], cells)):
        observation[index] = value
    return facts[0].seed, facts[0].min_actions


@lean_kernel
def step_one(
    games: Array,
    visits: Array,
    cells: Array,
    distances: Array,
    reward: int,
    action: int,
    observation: Array,
) -> tuple[float, float, int, int]:
    """Step a single environment; returns its reward, fitness, steps and outcome."""
    game = games[0]
    advance(game, visits, 0, cells, distances, action)
    for index, value in enumerate(observe(game, cells)):
        observation[index] = value
    return pay(game, reward), game.fitness, game.steps, game.outcome


@lean_kernel
def take_actions(given: Array, actions: Array) -> bool:
    """Copy the actions where the caller cannot change them, and say whether all are valid."""
    valid = True
    for slot in range(len(actions)):
        action = given[slot]
        valid &= np.uint64(action) <= np.uint64(2)
        actions[slot] = action
    return valid


@lean_kernel
def _advance_games(
    games: Array,
    visits: Array,
    cells: Array,
    distances: Array,
    actions: Array,
    reward: int,
    time_limit: int,
    rewards: Array,
    ended: Array,
) -> int:
    """Step the games that go on, and list the others in `ended`."""
    count = 0
    for slot in range(len(games)):
        game = games[slot]
        ended[np.uint64(count)] = slot
        if (game.outcome != PLAYING) | (game.steps >= time_limit):
            count += 1
            rewards[slot] = 0.0
        else:
            advance(game, visits, slot, cells, distances, actions[slot])
            rewards[slot] = pay(game, reward)
    return count


@lean_kernel
def report(
    games: Array,
    cells: Array,
    facts: Array,
    time_limit: int,
    observations: Array,
    counts: Array,
    scores: Array,
    flags: Array,
    low: int,
    high: int,
) -> None:
    """Write what slots `low..high - 1` show, all but their rewards."""
    for signed in range(low, high):
        slot = np.uint64(signed)
        game = games[slot]
        _write_sensors(game, cells, observations, signed)
        counts[MAZE_SEED, slot] = facts[game.maze].seed
        counts[MIN_ACTIONS, slot] = game.min_actions
        counts[STEPS, slot] = game.steps
        scores[FITNESS, slot] = game.fitness
        flags[TERMINATED, slot] = (game.outcome == OUT) | (game.outcome == LOOPED)
        flags[TRUNCATED, slot] = (game.outcome == TIMED_OUT) | (game.steps >= time_limit)
        flags[IS_SUCCESS, slot] = game.outcome == OUT


@kernel
def step_many(
    games: Array,
    visits: Array,
    cells: Array,
    distances: Array,
    facts: Array,
    streams: Array,
    supply: Array,
    listed: Array,
    actions: Array,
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
    ended = np.empty(high - low, np.int64)
    count = _advance_games(
        games[low:high],
        visits[low:high],
        cells,
        distances,
        actions[low:high],
        reward,
        time_limit,
        scores[REWARD, low:high],
        ended,
    )
    slots, seeds = ended[:count], np.empty(count, np.int64)
    for index in range(count):
        slots[index] += low
        seeds[index] = DRAW
    restart(games, visits, cells, distances, facts, streams, supply, listed, slots, seeds)
    report(games, cells, facts, time_limit, observations, counts, scores, flags, low, high)
