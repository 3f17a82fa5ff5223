"""The state of an environment: an episode, a maze and a random number generator for each slot."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from panda_env._util.checks import whole_number
from panda_env._util.jit import (
    Array,
    OwnsItsArrays,
    Unchecked,
    aligned_zeros,
    kernel,
    own_copy,
    starts_in_python,
)
from panda_env.engine.levels import Source, given_source
from panda_env.engine.observations import BatchState
from panda_env.engine.observer import Observer
from panda_env.engine.rules import BLOCK, FORWARD, LANES, LEFT, RIGHT, Traces
from panda_env.engine.sampler import (
    DRAW,
    NO_ENTRY,
    PLACED,
    RELEASE,
    LevelSampler,
    count_shared,
    shared_bank,
    shared_places,
)
from panda_env.engine.task import MAZE_OPTIONS, Task
from panda_env.errors import InputError, option
from panda_env.mazes.cells import Pose
from panda_env.mazes.generation.carving import MAZE_META, NO_SEED, Bank, require_stages
from panda_env.mazes.maze import Maze
from panda_env.mazes.search import action_costs, best_turn, fill_best_moves
from panda_env.mazes.seeds import SEED_LIMIT, check_seed

RESET_OPTIONS = ("maze_seed", "maze_index", "maze")
MAX_BYTES = 8 * 2**30
_SLOT_BYTES = BLOCK.itemsize // LANES + MAZE_META.itemsize + 120  # and its request and its output
_OBSERVATION_COPIES = 5  # this step's, the last one's, and the bounds that its space holds
_BANK_CELL_BYTES = 5
# Fewer slots gain nothing from prefetching mazes, and nor do larger mazes.
_PREFETCH_SLOTS, _PREFETCH_CELLS = 1024, 400
ACTION_OF_TURN = np.array([FORWARD, RIGHT, FORWARD, LEFT])  # by quarter turns clockwise


class ResetRequest(NamedTuple):
    """The maze that a reset asks for."""

    seed: int = DRAW
    entry: int = DRAW
    maze: Maze | None = None


_NEXT_MAZE = ResetRequest()


class Slots(OwnsItsArrays):
    """The sub-environments of a batch. A single environment has one.

    Maze `i` of the bank is slot `i`'s own, and those after them are shared. The cells of the shared
    mazes come first, so that the slots' own memory can grow.
    """

    def __init__(self, task: Task, count: int) -> None:
        self.count, self.observer = count, Observer(task)
        self._check_memory(task.area, 0, 0)
        self.rules, self.sampler = task.rules, LevelSampler.unseeded(count)
        self.has_variant = task.trials > 1 or task.slip > 0 or task.has_moves
        traces = Traces.blank(count, 0, False)
        self.state = BatchState(
            aligned_zeros((-(-count // LANES),), BLOCK), traces, Bank.allocate([])
        )
        self._seed_slips(slice(None))
        self._own_cells = self._shared_cells = 0
        self._given: dict[int, Maze] = {}  # by place; valid while that holds a maze without a seed
        self._policy_table: Array | None = None
        self._replaced: dict[int, Source] = {}  # entries of `mazes` that `_task` lacks as yet
        self._load_mazes(task)
        self._task, self.sampler = task, self.sampler.with_order(task)

    @property
    def task(self) -> Task:
        """Brought up to date when it is read, since `set_maze` must not copy the list."""
        if self._replaced:
            sources = [self._replaced.get(*each) for each in enumerate(self._task.sources)]
            self._task, self._replaced = replace(self._task, mazes=tuple(sources)), {}
        return self._task

    def __copy__(self) -> "Slots":
        """A copy that plays on by itself. What no episode changes is shared."""
        twin = object.__new__(Slots)
        vars(twin).update(vars(self), _given=dict(self._given))
        twin._replaced, twin._homes = dict(self._replaced), self._homes.copy()
        blocks, traces, bank = self.state
        if self._own_cells or self._policy_table is None:
            bank = own_copy(bank) if self._own_cells else bank._replace(meta=bank.meta.copy())
            twin._policy_table = own_copy(self._policy_table)
        twin.state = BatchState(blocks.copy(), own_copy(traces), bank)
        changing = ("sources", "rngs", "turns", "requests", "prefetched")
        twin.sampler = self.sampler._replace(
            **{n: getattr(self.sampler, n).copy() for n in changing}
        )
        return twin

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._require_carvers(self.task)

    def set_task(self, options: Mapping[str, Any]) -> None:
        """Change what the next resets give. Episodes under way go on in their mazes."""
        task = self.task.changed(options, "set_task")
        if has_new_mazes := any(options.get(name) is not None for name in MAZE_OPTIONS):
            self._load_mazes(task)
            self.state.blocks["entry"] = NO_ENTRY  # those were indexes into the old list
        if has_new_mazes or task.order != self.task.order:
            self.sampler.turns[:] = np.arange(self.count)
        self._task, self.sampler = task, self.sampler.with_order(task)

    def set_maze(self, index: Any, maze: Any) -> None:
        """Replace an entry of `mazes`. Episodes under way in it go on, and belong to no entry."""
        entry, source = self._checked_entry("set_maze", "index", index), given_source(maze)
        assert source.maze is not None
        self.observer.check_fit([source])
        (place, room), area, old = self._homes[entry].tolist(), source.area, self._source(entry)
        # Doubling keeps the copying in proportion to what is put in.
        more = 0 if area <= room else max(area, 2 * room)
        has_room = self._used_cells + more <= self._shared_cells
        is_ready = max(area, old.area) <= self._own_cells and not len(self.sampler.prefetched)
        if not (has_room and is_ready):
            spare = 0 if has_room else more + self._shared_cells // 2
            self._make_room(max(area, old.area), spare, prefetches=False)
            self.carves = not self.is_pool
        released = np.empty(self.count, np.int64)
        count = RELEASE.call(self.state, entry, released)
        if old.maze:
            self._given |= dict.fromkeys(released[:count].tolist(), old.maze)
        if more:
            self.state.bank.meta["offset"][place], self._homes[entry, 1] = self._used_cells, more
            self._used_cells += more
        self.state.bank.put(place, source.maze)
        self.sampler.give(entry, place)
        self._given[place], self._replaced[entry] = source.maze, source

    def request(
        self, seed: int | None, maze_seed: Any = None, maze_index: Any = None, maze: Any = None
    ) -> ResetRequest:
        """What a reset with this checked seed and these options asks for. Nothing changes yet."""
        task = self._task
        if maze is not None:
            if maze_seed is not None or maze_index is not None:
                raise InputError("a reset with a maze takes no maze_seed and no maze_index")
            source = given_source(maze)
            self.observer.check_fit([source])
            return ResetRequest(PLACED, NO_ENTRY, source.maze)
        if maze_index is not None:
            entry = self._checked_entry("maze_index", "maze_index", maze_index)
            if self._source(entry).maze is None:
                return ResetRequest(DRAW if maze_seed is None else check_seed(maze_seed), entry)
            if maze_seed not in (None, NO_SEED):
                raise InputError(f"mazes[{entry}] is a given maze, so maze_seed cannot apply")
            return ResetRequest(DRAW, entry)
        if maze_seed is not None:
            if task.is_mix:
                raise InputError(
                    f"with {option('mazes')}, a maze_seed needs the maze_index of its entry"
                )
            task.refuse_unless_generated(maze_seed=maze_seed)
            return ResetRequest(check_seed(maze_seed))
        if seed is not None and seed < SEED_LIMIT and task.choices is None:
            return ResetRequest(seed)
        return _NEXT_MAZE

    def place(self, mazes: dict[int, Maze]) -> None:
        """Load a given maze into each of these slots, which must then be reset."""
        area = max(maze.shape[0] * maze.shape[1] for maze in mazes.values())
        if area > self._own_cells:
            self._make_room(area, 0, len(self.sampler.prefetched) > 0)
        for slot, maze in mazes.items():
            self.state.bank.put(slot, maze)
        self._given |= mazes

    def seed(self, slot: int, seed: int) -> None:
        self.sampler.rngs[slot], self.sampler.turns[slot] = seed % 2**64, slot
        if self.rules.slip:
            self._seed_slips(slice(slot, slot + 1))

    def seed_from(self, generator: np.random.Generator) -> None:
        self.sampler.rngs[:] = generator.integers(2**64, size=self.count, dtype=np.uint64)
        self._seed_slips(slice(None))

    def best_actions(self) -> Array:
        """int64 `(count,)`: the oracle's actions. A maze is solved when it is first asked for."""
        if self._policy_table is None:
            self._policy_table = np.zeros(len(self.state.bank.cells), np.uint8)
        actions = np.empty(self.count, np.int64)
        BEST_ACTIONS.call(self.state, self.rules.moves, self._policy_table, actions)
        return actions

    def maze(self, slot: int) -> Maze:
        place = self.value("maze", slot)
        is_given = self.value("seed", slot) == NO_SEED
        return self._given[place] if is_given else self.state.bank.generated(place)

    def pose(self, slot: int) -> Pose:
        row, col = divmod(self.value("cell", slot), self.value("cols", slot))
        return row, col, self.value("heading", slot)

    def field(self, name: str) -> Array:
        """`(count,)`: one field of `BLOCK`."""
        return self.state.blocks[name].ravel()[: self.count]

    @property
    def episode_steps(self) -> Array:
        """int64 `(count,)`: the actions played in all trials of each episode."""
        steps: Array = self.field("earlier_steps") + self.field("steps")
        return steps

    def value(self, name: str, slot: int) -> int:
        return int(self.state.blocks[name][divmod(slot, LANES)])

    def _seed_slips(self, slots: slice) -> None:
        """Of the episodes to come. They have a stream of their own, so slip changes no maze."""
        lanes = np.divmod(np.arange(*slots.indices(self.count)), LANES)
        self.state.blocks["next_slip_seed"][lanes] = self.sampler.rngs[slots]

    def _checked_entry(self, user: str, name: str, index: Any) -> int:
        if not self._task.is_mix:
            raise InputError(f"{user} names an entry of {option('mazes')}, and this task has none")
        return whole_number(name, index, 0, len(self._homes) - 1)

    def _source(self, entry: int) -> Source:
        return self._replaced.get(entry) or self._task.sources[entry]

    def _make_room(self, area: int, spare: int, prefetches: bool) -> None:
        """For a maze of this area in each slot's own place, and for `spare` more shared cells."""
        (cells, distances, meta), shared = self.state.bank, self._shared_cells
        kept = {place: maze for place, maze in self._given.items() if place >= self.count}
        own = max(area, self._own_cells, self._area_under_way())
        largest = max(own, self.state.traces.visits.shape[1])
        self._check_memory(largest, own * (1 + prefetches), shared + spare)
        cells, distances = (np.pad(each[:shared], (0, spare)) for each in (cells, distances))
        self._move_to(Bank(cells, distances, meta[self.count :]), kept, own, largest, prefetches)

    def _load_mazes(self, task: Task) -> None:
        sources: tuple[Source, ...] = task.sources
        self.observer.check_fit(sources)
        counts = count_shared(sources, self.count)
        own = max([self._area_under_way(), *(each.area for each in sources if not each.maze)])
        shared = sum(count * each.area for count, each in zip(counts, sources, strict=True))
        prefetches = counts == [0] and self.count >= _PREFETCH_SLOTS and own <= _PREFETCH_CELLS
        self._check_memory(max(own, task.area), own * (1 + prefetches), shared)
        self._require_carvers(task)
        places = shared_places(counts, self.count)
        given = {place: each.maze for place, each in zip(places, sources, strict=True) if each.maze}
        self._move_to(shared_bank(sources, counts), given, own, max(own, task.area), prefetches)
        self.sampler = self.sampler.with_sources(sources, counts)
        # Each entry's first place in the bank, and the cells that it has there.
        rooms = np.multiply(counts, [source.area for source in sources])
        self._homes, self._used_cells = np.column_stack([places, rooms]), shared
        self.has_more_info = task.is_mix or task.trials > 1 or task.slip > 0
        self.is_pool, self.carves = all(counts), not (all(counts) or prefetches)

    def _require_carvers(self, task: Task) -> None:
        for recipe in {source.recipe for source in task.sources if not source.maze}:
            require_stages(recipe.carve_params, self.count)

    def _area_under_way(self) -> int:
        places = self.field("maze")[self.field("cols") > 0]
        return int(self.state.bank.areas[places].max(initial=0))

    def _move_to(
        self, shared: Bank, given: dict[int, Maze], own: int, largest: int, prefetches: bool
    ) -> None:
        """Move to a bank with these shared mazes. Each episode under way takes its maze along."""
        (blocks, old_traces, old), count, kept = self.state, self.count, self._area_under_way()
        room = Bank.allocate(np.full(count * (1 + prefetches), own))
        begun = np.flatnonzero(self.field("cols"))
        places, offsets = self.field("maze")[begun], len(shared.cells) + room.meta["offset"]
        taken = old.meta["offset"][places, None] + np.arange(kept, dtype=np.int32)
        for target, source in ((room.cells, old.cells), (room.distances, old.distances)):
            target.reshape(len(room.meta), own)[begun, :kept] = source.take(taken, mode="clip")
        room.meta[begun] = old.meta[places]
        room.meta["offset"] = offsets
        room.meta["seed"][count:] = NO_SEED
        self.sampler = self.sampler._replace(prefetched=room.meta[count:].copy())
        meta = np.concatenate([room.meta[:count], shared.meta], dtype=MAZE_META).view(MAZE_META)
        meta["has_best_actions"] = False
        cells, distances = map(np.concatenate, zip(shared[:2], room[:2], strict=True))
        traces = Traces.blank(count, largest, self.observer.reads_marks)
        for target, source in zip(traces, old_traces, strict=True):
            target[:, :kept] = source[:, :kept]
        lanes = np.divmod(begun, LANES)
        blocks["maze"][lanes], blocks["offset"][lanes] = begun, offsets[begun]
        for slot in np.flatnonzero(self.field("seed") == NO_SEED).tolist():
            given[slot] = self._given[int(places[np.searchsorted(begun, slot)])]
        self.state, self._given = BatchState(blocks, traces, Bank(cells, distances, meta)), given
        self._own_cells, self._shared_cells, self._policy_table = own, len(shared.cells), None

    def _check_memory(self, largest: int, own: int, shared: int) -> None:
        traces = (4 + 2 * self.observer.reads_marks) * largest
        mazes = self.count * (traces + _BANK_CELL_BYTES * own + _SLOT_BYTES)
        observations = self.count * _OBSERVATION_COPIES * self.observer.slot_bytes
        if (needed := mazes + observations + _BANK_CELL_BYTES * shared) > MAX_BYTES:
            heaviest = "observations" if observations > mazes else "mazes"
            raise InputError(
                f"{self.count:,} environments of {largest:,} cells need about "
                f"{needed / 2**30:,.1f} GiB of memory, and the limit is {MAX_BYTES // 2**30} GiB: "
                f"use fewer, or smaller {heaviest}"
            )


@kernel
def _fill_policy_table(cells: Array, cols: int, policy_table: Array) -> None:
    """Give each cell a byte with two bits a heading: the best action from there."""
    costs = action_costs(cells, cols)
    for cell in range(len(cells)):
        byte = 0
        for heading in range(4):
            byte |= ACTION_OF_TURN[best_turn(cells, cols, costs, cell, heading)] << 2 * heading
        policy_table[cell] = byte


@starts_in_python(lambda state, *_: 50 * state.traces.visits.size)
@kernel
def _best_actions(state: BatchState, moves: int, policy_table: Array, actions: Array) -> None:
    """`policy_table` has a byte for each cell of the bank."""
    for slot in range(len(actions)):
        block, lane = state.blocks[slot // LANES], slot % LANES
        meta = state.bank.meta[block.maze[lane]]
        if not meta.has_best_actions:
            low, high = meta.offset, meta.offset + meta.rows * meta.cols
            cells, table = state.bank.cells[low:high], policy_table[low:high]
            if moves:
                fill_best_moves(cells, int(meta.cols), table)
            else:
                _fill_policy_table(cells, int(meta.cols), table)
            meta.has_best_actions = True
        actions[slot] = policy_table[meta.offset + block.cell[lane]] >> 2 * block.heading[lane] & 3


BEST_ACTIONS = Unchecked(_best_actions)
