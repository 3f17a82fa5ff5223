"""The memory of an environment: a game, a maze and a random stream for each slot."""

import secrets

import numpy as np

from panda_env._util.checks import whole_number
from panda_env._util.compiled import Array
from panda_env.engine.rules import GAMES, LANES
from panda_env.engine.step_kernels import DRAW, SUPPLY
from panda_env.engine.task import Task
from panda_env.errors import InputError
from panda_env.mazes.cells import Pose
from panda_env.mazes.generation.bank import FACTS, GENERATORS, Bank
from panda_env.mazes.generation.recipe import maze_in
from panda_env.mazes.maze import Maze, cell_bytes, distances_from
from panda_env.mazes.seeds import FIRST_DRAWN_SEED, SEED_LIMIT, check_seed

MAX_BYTES = 8 * 2**30
_MAX_SHARED_CELLS = 4_000_000  # a set of mazes up to this size is carved once, for all slots
_REPORT_BYTES = 100  # what one step returns for a slot


class Slots:
    """Row `i` of the bank is slot `i`'s own; the rows after those hold mazes that slots share.

    A given maze is the bank's only row.
    """

    def __init__(self, task: Task, count: int) -> None:
        _check_memory(task, count, task.area)
        self.count = count
        self.blocks = np.zeros(-(-count // LANES), GAMES)
        self.streams = np.frombuffer(secrets.token_bytes(8 * count), np.uint64).copy()
        self.pending = np.empty((2, count), np.int64)  # scratch: slots to restart, and their seeds
        self.visits = np.zeros((count, task.area), np.uint32)
        self.bank = Bank.empty(0, 0) if task.maze is None else bank_of(task.maze)
        self.set_task(task)

    def __copy__(self) -> "Slots":
        """A copy that plays on by itself. The task never changes, so it is shared."""
        twin = object.__new__(Slots)
        vars(twin).update(vars(self))
        twin.blocks, twin.visits = self.blocks.copy(), self.visits.copy()
        twin.streams, twin.pending = self.streams.copy(), self.pending.copy()
        if self.task.maze is None:
            twin.bank = Bank(*(array.copy() for array in self.bank))
        return twin

    def arrays(self) -> tuple[Array, Array, Array, Array, Array, Array, Array, Array]:
        """The leading arguments of the kernels that restart games."""
        return self.blocks, self.visits, *self.bank, self.streams, self.supply, self.listed

    def set_task(self, task: Task) -> None:
        """Change what the next resets give. Games under way go on in their mazes."""
        seeds, recipe = task.maze_seeds or range(FIRST_DRAWN_SEED, SEED_LIMIT), task.recipe
        shared_from = 0
        if task.maze is not None:
            seeds = range(1)
        elif self.count > 1 and len(seeds) * recipe.area <= _MAX_SHARED_CELLS:
            shared_from = self.count
            self._make_room(task, len(seeds))
            recipe.carve_into(self.bank, shared_from + np.arange(len(seeds)), seeds)
        else:
            shared_from = -1
            self._make_room(task, 0)
        is_range = isinstance(seeds, range)
        step = seeds[1] - seeds[0] if len(seeds) > 1 else 0
        mazes = (*recipe.size, GENERATORS.index(recipe.generator), task.max_steps)
        draws = (seeds[0], step, len(seeds), shared_from)
        self.supply = np.array([(*mazes, *draws, recipe.braid)], SUPPLY)
        self.listed = np.array(() if is_range else seeds, np.int64)
        self.task = task

    def _make_room(self, task: Task, shared: int) -> None:
        """Move to arrays that fit both the task and the games under way, each in its own row."""
        count, old = self.count, self.bank
        begun = np.flatnonzero(self.field("cols"))
        places = self.field("maze")[begun]
        kept = int((old.facts["rows"] * old.facts["cols"])[places].max(initial=0))
        capacity = max(task.area, kept)
        _check_memory(task, count, capacity)
        bank, visits = Bank.empty(count + shared, capacity), np.zeros((count, capacity), np.uint32)
        bank.cells[begun, :kept] = old.cells[places, :kept]
        bank.distances[begun, :kept] = old.distances[places, :kept]
        bank.facts[begun] = old.facts[places]
        visits[:, :kept] = self.visits[:, :kept]
        self.blocks["maze"][np.divmod(begun, LANES)] = begun
        self.bank, self.visits = bank, visits

    def wanted_maze(self, seed: int | None, maze_seed: object) -> int:
        """The maze that a reset with this checked seed and this option asks for, or `DRAW`."""
        if maze_seed is not None:
            self.task.refuse_with_maze(maze_seed=maze_seed)
            return check_seed(maze_seed)
        names_a_maze = self.task.maze is None and self.task.maze_seeds is None
        return seed if names_a_maze and seed is not None and seed < SEED_LIMIT else DRAW

    def seed(self, slot: int, seed: int) -> None:
        self.streams[slot] = seed % 2**64

    def maze(self, slot: int) -> Maze:
        return self.task.maze or maze_in(self.bank, self.value("maze", slot))

    def pose(self, slot: int) -> Pose:
        row, col = divmod(self.value("cell", slot), self.value("cols", slot))
        return row, col, self.value("heading", slot)

    def field(self, name: str) -> Array:
        """One field of the games, for all slots."""
        return self.blocks[name].ravel()[: self.count]

    def value(self, name: str, slot: int) -> int:
        return int(self.blocks[name][divmod(slot, LANES)])


def check_reset_seed(seed: object) -> int | None:
    return None if seed is None else whole_number("seed", seed, 0)


def bank_of(maze: Maze) -> Bank:
    """A bank that holds one playable maze."""
    (row, col), (rows, cols) = maze.start, maze.shape
    goal = maze.goals[0]
    if len(maze.goals) > 1:
        walk = distances_from(maze, (maze.start,))
        goal = min((goal for goal in maze.goals if walk[goal] >= 0), key=lambda goal: walk[goal])
    facts = (-1, rows, cols, row * cols + col, goal[0] - row, goal[1] - col, maze.min_actions)
    cells, distances = (array.reshape(1, -1).copy() for array in (cell_bytes(maze), maze.distances))
    return Bank(cells, distances, np.array([facts], FACTS))


def _check_memory(task: Task, count: int, capacity: int) -> None:
    own_maze = 5 * capacity + FACTS.itemsize if task.maze is None else 0
    needed = count * (4 * capacity + own_maze + GAMES.itemsize // LANES + _REPORT_BYTES)
    if needed > MAX_BYTES:
        raise InputError(
            f"{count:,} environments of {capacity:,} cells need about {needed / 2**30:,.1f} GiB, "
            f"and the limit is {MAX_BYTES // 2**30} GiB: use fewer, or smaller mazes"
        )
