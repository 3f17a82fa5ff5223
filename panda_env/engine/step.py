"""The kernels that step the slots of an environment, and report on them."""

from typing import NamedTuple

import numpy as np

from panda_env._util.jit import Array, Unchecked, inline, lean_kernel, trailing_zeros
from panda_env.engine.observations import World
from panda_env.engine.rules import (
    LANES,
    LOOPED,
    OUT,
    PLAYING,
    SENSORS,
    TIMED_OUT,
    Rules,
    advance,
    pay,
    write_sensors,
)
from panda_env.engine.sampler import DRAW, LevelSampler, restart

# The rows of a report's arrays.
MAZE_SEED, MIN_ACTIONS, STEPS = range(3)
REWARD, FITNESS = range(2)
TERMINATED, TRUNCATED, IS_SUCCESS = range(3)

# The slots that restart together. Fewer would stay in the cache, but each call copies a hundred
# words of arguments, and more have more mazes to carve side by side.
_STRETCH = 64 * LANES


class Report(NamedTuple):
    """What a batch shows after a step or a reset, with a column for each slot."""

    sensors: Array  # flat; empty where the observation is another
    counts: Array
    scores: Array
    flags: Array
    time_limit: int  # Gymnasium's own, beside that of the rules


@lean_kernel
def _restart_one(
    world: World, supply: LevelSampler, rules: Rules, seed: int, entry: int, sensors: Array
) -> tuple[int, int, int]:
    """Reset a single environment; returns its maze seed, `min_actions` and entry."""
    request, games = supply.requests[0], world.blocks[0]
    request.slot, request.seed, request.entry = 0, seed, entry
    restart(world, supply, rules, supply.requests)
    write_sensors(games, 0, sensors, 0, 1)
    return games.seed[0], games.min_actions[0], games.entry[0]


@lean_kernel
def _step_one(
    world: World, rules: Rules, action: int, sensors: Array
) -> tuple[float, float, int, int]:
    """Step a single environment; returns its reward, fitness, steps and outcome."""
    games = world.blocks[0]
    games.action[0] = action
    advance(games, 0, 1, world.traces, world.bank, rules)
    write_sensors(games, 0, sensors, 0, 1)
    return pay(games, 0, rules.reward), games.fitness[0], games.steps[0], games.outcome[0]


@lean_kernel
def _take_actions(given: Array, actions: Array) -> bool:
    """Copy the actions where the caller cannot change them, and say whether all are valid."""
    largest = np.uint64(0)
    for slot in range(len(actions)):
        action = np.uint64(given[slot])
        largest = max(largest, action)
        actions[slot] = np.uint8(action)
    return bool(largest <= np.uint64(2))


@inline
def _step_block(
    world: World, rules: Rules, first: int, actions: Array, report: Report, requests: Array
) -> int:
    """Step the block from slot `first`, and request new games where the old had ended before."""
    games, rewards = world.blocks[first // LANES], report.scores[REWARD, first:]
    lanes, over = min(len(actions), LANES), 0
    for lane in range(lanes):
        has_ended = (games.outcome[lane] != PLAYING) | (games.steps[lane] >= report.time_limit)
        over |= int(has_ended) << lane
    for lane in range(lanes):
        games.action[lane] = actions[lane]
    advance(games, first, lanes, world.traces, world.bank, rules)
    for lane in range(lanes):
        rewards[lane] = pay(games, lane, rules.reward)
    count = 0
    while over:
        lane, request = trailing_zeros(over), requests[count]
        request.slot, request.seed, request.entry = first + lane, DRAW, DRAW
        rewards[lane] = 0.0
        over &= over - 1
        count += 1
    return count


@inline
def _copy(source: Array, target: Array, count: int) -> None:
    for index in range(count):
        target[index] = source[index]


@lean_kernel
def _fill_report(world: World, report: Report, low: int, high: int) -> None:
    """Write what slots `low..high - 1` show, all but their rewards. `low` starts a block."""
    _, counts, scores, flags, time_limit = report
    for first in range(low, high, LANES):
        games, lanes = world.blocks[first // LANES], min(high - first, LANES)
        flat = report.sensors[SENSORS * first :]
        for lane in range(lanes if len(flat) else 0):
            write_sensors(games, lane, flat, SENSORS * lane, 1)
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


@lean_kernel
def _restart_many(
    world: World, supply: LevelSampler, rules: Rules, requests: Array, report: Report
) -> None:
    """Restart some slots, and report on all."""
    restart(world, supply, rules, requests)
    _fill_report(world, report, 0, len(supply.streams))


@lean_kernel
def _step_many(
    world: World,
    supply: LevelSampler,
    rules: Rules,
    actions: Array,
    report: Report,
    low: int,
    high: int,
) -> None:
    """Step slots `low..high - 1`, but restart those that had ended, and report on all."""
    requests = supply.requests[low:high]
    for start in range(low, high, _STRETCH):
        stop, count = min(start + _STRETCH, high), 0
        for first in range(start, stop, LANES):
            count += _step_block(world, rules, first, actions[first:stop], report, requests[count:])
        restart(world, supply, rules, requests[:count])
        _fill_report(world, report, start, stop)


TAKE_ACTIONS = Unchecked(_take_actions)  # which only reads `given`, so that may be read-only
RESTART_ONE, STEP_ONE = Unchecked(_restart_one), Unchecked(_step_one)
RESTART_MANY, STEP_MANY = Unchecked(_restart_many), Unchecked(_step_many)
