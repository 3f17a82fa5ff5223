"""The state of an environment: an episode, a maze and a random stream for each slot."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from panda_env._util.checks import whole_number
from panda_env._util.jit import Array, OwnsItsArrays, Unchecked, kernel, own_copy
from panda_env.engine.levels import Source, given_source
from panda_env.engine.observations import World
from panda_env.engine.observer import Observer
from panda_env.engine.rules import FORWARD, GAMES, LANES, LEFT, RIGHT, Traces
from panda_env.engine.sampler import DRAW, NO_ENTRY, PLACED, LevelSampler, count_shared, shared_bank
from panda_env.engine.task import MAZE_OPTIONS, Task
from panda_env.errors import InputError, option
from panda_env.mazes.cells import Pose
from panda_env.mazes.generation.carving import FACTS, NO_SEED, Bank
from panda_env.mazes.maze import Maze
from panda_env.mazes.search import action_costs, best_turn
from panda_env.mazes.seeds import SEED_LIMIT, check_seed

RESET_OPTIONS = ("maze_seed", "maze_index", "maze")
MAX_BYTES = 8 * 2**30
_SLOT_BYTES = GAMES.itemsize // LANES + FACTS.itemsize + 120  # and its request and its report
_OBSERVATION_COPIES = 5  # this step's, the last one's, and the bounds that its space holds
_BANK_CELL_BYTES = 5
# Fewer slots gain nothing from carving ahead, and nor do larger mazes.
_SLOTS_WITH_SPARES, _SPARE_CELLS = 1024, 400


class ResetRequest(NamedTuple):
    """The maze that a reset asks for."""

    seed: int = DRAW
    entry: int = DRAW
    maze: Maze | None = None


_ANY = ResetRequest()


class Slots(OwnsItsArrays):
    """Place `i` of the bank is slot `i`'s own, and the places after those are shared.

    The cells of the shared mazes come first, so that the slots' own room can grow.
    """

    def __init__(self, task: Task, count: int) -> None:
        self.count, self.observer = count, Observer(task)
        self._check_memory(task.area, 0, 0)
        self.rules, self.supply = task.rules, LevelSampler.unseeded(count)
        traces = Traces.blank(count, 0, False)
        self.world = World(np.zeros(-(-count // LANES), GAMES), traces, Bank.with_room([]))
        self._own_cells = self._shared_cells = 0
        self._given: dict[int, Maze] = {}  # by place; valid while that holds a maze without a seed
        self._advice: Array | None = None
        self._stock(task)
        self.task, self.supply = task, self.supply.choosing_by(task)

    def __copy__(self) -> "Slots":
        """A copy that plays on by itself. What no game changes is shared."""
        twin = object.__new__(Slots)
        vars(twin).update(vars(self), _given=dict(self._given))
        blocks, traces, bank = self.world
        if self._own_cells or self._advice is None:
            bank = own_copy(bank) if self._own_cells else bank._replace(facts=bank.facts.copy())
            twin._advice = own_copy(self._advice)
        twin.world = World(blocks.copy(), own_copy(traces), bank)
        changing = ("streams", "turns", "requests", "spares")
        twin.supply = self.supply._replace(**{n: getattr(self.supply, n).copy() for n in changing})
        return twin

    def set_task(self, options: Mapping[str, Any]) -> None:
        """Change what the next resets give. Episodes under way go on in their mazes."""
        task = self.task.changed(options, "set_task")
        if has_new_mazes := any(options.get(name) is not None for name in MAZE_OPTIONS):
            self._stock(task)
            self.world.blocks["entry"] = NO_ENTRY  # those were indexes into the old list
        if has_new_mazes or task.order != self.task.order:
            self.supply.turns[:] = np.arange(self.count)
        self.task, self.supply = task, self.supply.choosing_by(task)

    def wish(
        self, seed: int | None, maze_seed: Any = None, maze_index: Any = None, maze: Any = None
    ) -> ResetRequest:
        """What a reset with this checked seed and these options asks for. Nothing changes yet."""
        task = self.task
        if maze is not None:
            if maze_seed is not None or maze_index is not None:
                raise InputError("a reset with a maze takes no maze_seed and no maze_index")
            source = given_source(maze)
            self.observer.check_fit([source])
            return ResetRequest(PLACED, NO_ENTRY, source.maze)
        if maze_index is not None:
            if not task.is_mix:
                raise InputError(
                    f"maze_index names an entry of {option('mazes')}, and this task has none"
                )
            entry = whole_number("maze_index", maze_index, 0, len(task.sources) - 1)
            if task.sources[entry].maze is None:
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
        return _ANY

    def place(self, mazes: dict[int, Maze]) -> None:
        """Lay a maze in each of these slots' own places. Their games must then begin again."""
        area = max(maze.shape[0] * maze.shape[1] for maze in mazes.values())
        if area > self._own_cells:
            cells, distances, facts = self.world.bank
            shared, has_spares = self._shared_cells, len(self.supply.spares) > 0
            kept = {place: maze for place, maze in self._given.items() if place >= self.count}
            own = max(area, self._area_under_way())
            self._check_memory(max(own, self.task.area), own * (1 + has_spares), shared)
            bank = Bank(cells[:shared], distances[:shared], facts[self.count :])
            self._move_to(bank, kept, own, max(own, self.task.area), has_spares)
        for slot, maze in mazes.items():
            self.world.bank.put(slot, maze)
        self._given |= mazes

    def seed(self, slot: int, seed: int) -> None:
        self.supply.streams[slot], self.supply.turns[slot] = seed % 2**64, slot

    def seed_from(self, generator: np.random.Generator) -> None:
        self.supply.streams[:] = generator.integers(2**64, size=self.count, dtype=np.uint64)

    def best_actions(self) -> Array:
        if self._advice is None:
            self._advice = np.zeros(len(self.world.bank.cells), np.uint8)
        actions = np.empty(self.count, np.int64)
        BEST_ACTIONS.call(self.world, self._advice, actions)
        return actions

    def maze(self, slot: int) -> Maze:
        place = self.value("maze", slot)
        is_given = self.value("seed", slot) == NO_SEED
        return self._given[place] if is_given else self.world.bank.generated(place)

    def pose(self, slot: int) -> Pose:
        row, col = divmod(self.value("cell", slot), self.value("cols", slot))
        return row, col, self.value("heading", slot)

    def field(self, name: str) -> Array:
        """One field of the games, for all slots."""
        return self.world.blocks[name].ravel()[: self.count]

    def value(self, name: str, slot: int) -> int:
        return int(self.world.blocks[name][divmod(slot, LANES)])

    def _stock(self, task: Task) -> None:
        sources: tuple[Source, ...] = task.sources
        self.observer.check_fit(sources)
        counts = count_shared(sources, self.count)
        own = max([self._area_under_way(), *(each.area for each in sources if not each.maze)])
        shared = sum(count * each.area for count, each in zip(counts, sources, strict=True))
        has_spares = counts == [0] and self.count >= _SLOTS_WITH_SPARES and own <= _SPARE_CELLS
        self._check_memory(max(own, task.area), own * (1 + has_spares), shared)
        places = (self.count + np.cumsum(counts) - counts).tolist()
        given = {place: each.maze for place, each in zip(places, sources, strict=True) if each.maze}
        self._move_to(shared_bank(sources, counts), given, own, max(own, task.area), has_spares)
        self.supply, self.carves = (
            self.supply.drawing_from(sources, counts),
            not (all(counts) or has_spares),
        )

    def _area_under_way(self) -> int:
        places = self.field("maze")[self.field("cols") > 0]
        return int(self.world.bank.areas[places].max(initial=0))

    def _move_to(
        self, shared: Bank, given: dict[int, Maze], own: int, largest: int, has_spares: bool
    ) -> None:
        """Move to a bank with these shared mazes. Each game under way takes its maze along."""
        (blocks, old_traces, old), count, kept = self.world, self.count, self._area_under_way()
        room = Bank.with_room(np.full(count * (1 + has_spares), own))
        begun = np.flatnonzero(self.field("cols"))
        places, offsets = self.field("maze")[begun], len(shared.cells) + room.facts["offset"]
        taken = old.facts["offset"][places, None] + np.arange(kept, dtype=np.int32)
        for target, source in ((room.cells, old.cells), (room.distances, old.distances)):
            target.reshape(len(room.facts), own)[begun, :kept] = source.take(taken, mode="clip")
        room.facts[begun] = old.facts[places]
        room.facts["offset"] = offsets
        room.facts["seed"][count:] = NO_SEED
        self.supply = self.supply._replace(spares=room.facts[count:].copy())
        facts = np.concatenate([room.facts[:count], shared.facts], dtype=FACTS).view(FACTS)
        facts["advised"] = False
        cells, distances = map(np.concatenate, zip(shared[:2], room[:2], strict=True))
        traces = Traces.blank(count, largest, self.observer.reads_marks)
        for target, source in zip(traces, old_traces, strict=True):
            target[:, :kept] = source[:, :kept]
        lanes = np.divmod(begun, LANES)
        blocks["maze"][lanes], blocks["offset"][lanes] = begun, offsets[begun]
        for slot in np.flatnonzero(self.field("seed") == NO_SEED).tolist():
            given[slot] = self._given[int(places[np.searchsorted(begun, slot)])]
        self.world, self._given = World(blocks, traces, Bank(cells, distances, facts)), given
        self._own_cells, self._shared_cells, self._advice = own, len(shared.cells), None

    def _check_memory(self, largest: int, own: int, shared: int) -> None:
        traces = (4 + 2 * self.observer.reads_marks) * largest
        games = self.count * (traces + _BANK_CELL_BYTES * own + _SLOT_BYTES)
        observations = self.count * _OBSERVATION_COPIES * self.observer.slot_bytes
        if (needed := games + observations + _BANK_CELL_BYTES * shared) > MAX_BYTES:
            heaviest = "observations" if observations > games else "mazes"
            raise InputError(
                f"{self.count:,} environments of {largest:,} cells need about "
                f"{needed / 2**30:,.1f} GiB of memory, and the limit is {MAX_BYTES // 2**30} GiB: "
                f"use fewer, or smaller {heaviest}"
            )


ACTION_OF_TURN = np.array([FORWARD, RIGHT, FORWARD, LEFT])


@kernel
def _advise(cells: Array, cols: int, advice: Array) -> None:
    """Give each cell a byte with two bits a heading: the best action from there."""
    costs = action_costs(cells, cols)
    for cell in range(len(cells)):
        byte = 0
        for heading in range(4):
            byte |= ACTION_OF_TURN[best_turn(cells, cols, costs, cell, heading)] << 2 * heading
        advice[cell] = byte


@kernel
def _best_actions(world: World, advice: Array, actions: Array) -> None:
    """`advice` has a byte for each cell of the bank."""
    for slot in range(len(actions)):
        games, lane = world.blocks[slot // LANES], slot % LANES
        fact = world.bank.facts[games.maze[lane]]
        if not fact.advised:
            low, high = fact.offset, fact.offset + fact.rows * fact.cols
            _advise(world.bank.cells[low:high], int(fact.cols), advice[low:high])
            fact.advised = True
        actions[slot] = advice[fact.offset + games.cell[lane]] >> 2 * games.heading[lane] & 3


BEST_ACTIONS = Unchecked(_best_actions)
