"""The level sampler: which maze each slot plays next, and the kernel that resets it there."""

import itertools
import secrets
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from panda_env._util.jit import (
    Array,
    Record,
    Unchecked,
    copy_first,
    inline,
    kernel,
    lean_kernel,
    prefetch,
    record_type,
    starts_in_python,
)
from panda_env.engine.levels import Source
from panda_env.engine.observations import BatchState
from panda_env.engine.rules import LANES, Rules, begin
from panda_env.engine.task import Task
from panda_env.mazes.generation.carving import MAZE_META, NO_SEED, Bank, CarveParams, carve_mazes
from panda_env.mazes.generation.rng import draw_below, draw_weighted
from panda_env.mazes.seeds import FIRST_DRAWN_SEED, SEED_LIMIT

DRAW = -1  # in place of a seed or an entry: the slot chooses its next one
PLACED = -2  # in place of a seed: the maze lies in the slot's own place already
NO_ENTRY = -1

_MAX_SHARED_CELLS = 4_000_000  # generated mazes up to this many cells are carved once, for all
_ENDLESS = range(FIRST_DRAWN_SEED, SEED_LIMIT)

_SOURCE = record_type(
    *CarveParams.__annotations__.items(),
    *((name, np.int64) for name in ("first", "step", "count")),  # seed `i` is `first + i * step`
    ("listed_from", np.int64),  # or it is `listed[listed_from + i]`, unless this is -1
    ("shared_from", np.int64),  # the bank's place of maze 0, or -1 to carve at each reset
    ("is_endless", np.bool_),
)
REQUEST = record_type(("slot", np.int64), ("seed", np.int64), ("entry", np.int64))


class LevelSampler(NamedTuple):
    """A task's mazes, order and weights in arrays."""

    sources: Array  # _SOURCE `(sources,)`
    listed: Array  # int64: the seeds of all sources that list theirs
    cdf: Array  # float64 `(choices,)`: the weights summed up to 1; empty if uniform
    is_mix: bool
    in_turn: bool
    rngs: Array  # uint64 `(slots,)`: SplitMix64 states
    turns: Array  # int64 `(slots,)`: at first a slot's own number, then on by the number of slots
    requests: Array  # REQUEST `(slots,)`: scratch
    prefetched: Array  # MAZE_META `(slots,)` of each slot's next maze; empty without prefetching

    @classmethod
    def unseeded(cls, count: int) -> "LevelSampler":
        rngs = np.frombuffer(secrets.token_bytes(8 * count), np.uint64).copy()
        nothing = np.empty(0, _SOURCE), np.empty(0, np.int64), np.empty(0)
        by_slot = rngs, np.arange(count), np.empty(count, REQUEST), np.empty(0, MAZE_META)
        return cls(*nothing, False, False, *by_slot)

    def with_sources(self, sources: Sequence[Source], shared: Sequence[int]) -> "LevelSampler":
        """The `shared[i]` mazes of each source lie in the bank after the slots' own places."""
        rows, places = [], shared_places(shared, len(self.rngs))
        listed: list[int] = []
        for source, count, place in zip(sources, shared, places, strict=True):
            seeds = range(1) if source.maze else source.seeds or _ENDLESS
            is_range = isinstance(seeds, range)
            draws = seeds[0], seeds[1] - seeds[0] if len(seeds) > 1 else 0, len(seeds)
            origins = -1 if is_range else len(listed), place if count else -1
            rows.append((*source.recipe.carve_params, *draws, *origins, seeds is _ENDLESS))
            listed += () if is_range else seeds
        return self._replace(sources=np.array(rows, _SOURCE), listed=np.array(listed, np.int64))

    def give(self, entry: int, place: int) -> None:
        """From now on, this entry is the one maze in this place of the bank."""
        source = self.sources[entry]
        source["count"], source["shared_from"], source["is_endless"] = 1, place, False

    def with_order(self, task: Task) -> "LevelSampler":
        cdf = np.empty(0)
        if task.weights is not None:
            cdf = np.cumsum(task.weights / task.weights.max())  # so that no sum overflows
            cdf /= cdf[-1]
        return self._replace(cdf=cdf, is_mix=task.is_mix, in_turn=task.order == "in_turn")


def count_shared(sources: Sequence[Source], slots: int) -> list[int]:
    """How many mazes of each source are kept ready for all slots: all of them, or none."""
    counts, room = [], _MAX_SHARED_CELLS if slots > 1 else 0
    for source in sources:
        cells = 0 if source.maze else source.maze_count * source.area
        counts.append(source.maze_count if cells <= room else 0)
        room -= cells if cells <= room else 0
    return counts


def shared_places(counts: Sequence[int], first: int) -> list[int]:
    """Where each source's mazes begin in the bank. One with none has an empty place, to be set."""
    return list(itertools.accumulate((count or 1 for count in counts[:-1]), initial=first))


def shared_bank(sources: Sequence[Source], counts: Sequence[int]) -> Bank:
    areas = [each.area if count else 0 for each, count in zip(sources, counts, strict=True)]
    bank = Bank.allocate(np.repeat(areas, np.maximum(counts, 1)))
    for source, count, place in zip(sources, counts, shared_places(counts, 0), strict=True):
        if source.maze is not None:
            bank.put(place, source.maze)
        elif count:
            source.recipe.carve_into(bank, place + np.arange(count), source.seeds or ())
    return bank


@inline
def _choose(sampler: LevelSampler, request: Record) -> int:
    """Fill in a request's entry and seed. Returns the place of its maze."""
    slot, entries = np.uint64(request.slot), len(sampler.sources)
    rng, turn = sampler.rngs[slot:], sampler.turns[slot]
    has_turn = sampler.in_turn and request.entry == DRAW
    if has_turn:
        sampler.turns[slot] += len(sampler.turns)
    if sampler.is_mix and request.entry == DRAW:
        if has_turn:
            request.entry, turn = turn % entries, turn // entries
        elif len(sampler.cdf):
            request.entry = draw_weighted(rng, sampler.cdf)
        else:
            request.entry = draw_below(rng, entries)
    source = sampler.sources[max(request.entry, 0)]
    if has_turn and not source.is_endless:
        number = turn % source.count
    elif len(sampler.cdf) and not sampler.is_mix:
        number = draw_weighted(rng, sampler.cdf)
    else:
        number = draw_below(rng, source.count)
    if source.shared_from >= 0:
        request.seed = PLACED
        return int(source.shared_from + number)
    if source.listed_from >= 0:
        request.seed = sampler.listed[source.listed_from + number]
    else:
        request.seed = source.first + number * source.step
    return int(request.slot)


@inline
def _carve_params_of(source: Record) -> CarveParams:
    return CarveParams(source.rows, source.cols, source.generator, source.braid, source.random_ends)


@kernel
def _carve(bank: Bank, sources: Array, requests: Array) -> None:
    """Carve what is not placed, the mazes of one source side by side."""
    slots, seeds = np.empty(len(requests), np.int64), np.empty(len(requests), np.int64)
    for first in range(len(requests)):
        if requests[first].seed == PLACED:
            continue
        entry, count = requests[first].entry, 0
        for request in requests[first:]:
            if request.entry == entry and request.seed != PLACED:
                slots[count], seeds[count], request.seed = request.slot, request.seed, PLACED
                count += 1
        carve_mazes(bank, slots[:count], seeds[:count], _carve_params_of(sources[max(entry, 0)]))


@kernel
def _prefetch(state: BatchState, sampler: LevelSampler, low: int, high: int) -> None:
    """Carve the maze that each of these slots will draw next, unless it has it. No draw is used."""
    slots, seeds, count = np.empty(high - low, np.int64), np.empty(high - low, np.int64), 0
    for slot in range(low, high):
        if sampler.prefetched[slot].seed == NO_SEED:
            request, rng, turn = sampler.requests[slot], sampler.rngs[slot], sampler.turns[slot]
            request.slot, request.seed, request.entry = slot, DRAW, DRAW
            _choose(sampler, request)
            sampler.rngs[slot], sampler.turns[slot] = rng, turn
            slots[count], seeds[count], count = slot, request.seed, count + 1
    ready = Bank(state.bank.cells, state.bank.distances, sampler.prefetched)
    carve_mazes(ready, slots[:count], seeds[:count], _carve_params_of(sampler.sources[0]))


@inline
def _take_prefetched(bank: Bank, prefetched: Array, request: Record) -> None:
    """Swap in the prefetched maze, if it is the one wanted. Either way it is spent."""
    ready, room = prefetched[request.slot], bank.meta[request.slot].offset
    if ready.seed == request.seed:
        bank.meta[request.slot], request.seed = ready, PLACED
        ready.offset = room
    ready.seed = NO_SEED


@lean_kernel
def restart(state: BatchState, sampler: LevelSampler, rules: Rules, requests: Array) -> None:
    """Begin the episode that each request asks for. The requests are used up."""
    must_carve = False
    for request in requests:
        block, lane = state.blocks[request.slot // LANES], request.slot % LANES
        block.maze[lane] = _choose(sampler, request) if request.seed == DRAW else request.slot
        block.entry[lane] = request.entry
        prefetch(state.bank.meta, block.maze[lane])
        if len(sampler.prefetched):
            _take_prefetched(state.bank, sampler.prefetched, request)
        must_carve |= request.seed != PLACED
    if must_carve:
        _carve(state.bank, sampler.sources, requests)
    for request in requests:
        begin(state.blocks[request.slot // LANES], request.slot, state.traces, state.bank, rules)


@starts_in_python(lambda state, entry, slots: 10 * len(slots) + state.traces.visits.shape[1])
@lean_kernel
def _release(state: BatchState, entry: int, slots: Array) -> int:
    """Each slot that plays this entry takes its maze into its own place. Lists and counts them."""
    (cells, distances, meta), count = state.bank, 0
    for slot in range(len(slots)):
        block, lane = state.blocks[slot // LANES], slot % LANES
        if block.entry[lane] != entry or not block.cols[lane]:  # or it has not begun
            continue
        own, shared = meta[slot].offset, meta[block.maze[lane]]
        copy_first(cells[shared.offset :], cells[own:], shared.rows * shared.cols)
        copy_first(distances[shared.offset :], distances[own:], shared.rows * shared.cols)
        meta[slot] = shared
        meta[slot].offset, meta[slot].has_best_actions = own, False
        block.maze[lane], block.offset[lane], block.entry[lane] = slot, own, NO_ENTRY
        slots[count], count = slot, count + 1
    return count


PREFETCH, RELEASE = Unchecked(_prefetch), Unchecked(_release)
