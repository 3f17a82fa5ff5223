"""What decides a seed's maze: the size, the generator and the braid."""

import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from panda_env._util.checks import one_of, whole_number
from panda_env._util.compiled import Array
from panda_env.errors import InputError
from panda_env.mazes.generation.bank import GENERATORS, Bank, carve_mazes, carve_one
from panda_env.mazes.maze import Maze
from panda_env.mazes.seeds import check_seed

MAX_SIDE = 4096
Size = int | Sequence[int]


class Recipe(NamedTuple):
    rows: int = 10
    cols: int = 10
    generator: str = "backtracker"
    braid: float = 0.0

    def changed(
        self, size: Size | None = None, generator: str | None = None, braid: float | None = None
    ) -> "Recipe":
        """A copy with the given parts checked and replaced."""
        rows, cols = self.size if size is None else check_size(size)
        return Recipe(
            rows,
            cols,
            self.generator if generator is None else one_of("generator", generator, GENERATORS),
            self.braid if braid is None else _check_braid(braid),
        )

    @property
    def size(self) -> tuple[int, int]:
        return self.rows, self.cols

    @property
    def area(self) -> int:
        return self.rows * self.cols

    def arguments(self) -> dict[str, Any]:
        """The keywords that `changed` and the environment take; they also serve as JSON."""
        return {"size": [self.rows, self.cols], "generator": self.generator, "braid": self.braid}

    def describe(self, count: int) -> str:
        braided = f", braid {self.braid:g}" if self.braid else ""
        mazes = "maze" if count == 1 else "mazes"
        return f"{count:,} {self.generator} {mazes} of {self.rows}×{self.cols}{braided}"

    def carve_into(self, bank: Bank, places: Array, seeds: Sequence[int] | Array) -> None:
        generator = GENERATORS.index(self.generator)
        carve_mazes(*bank, places, np.array(seeds, np.int64), *self.size, generator, self.braid)

    def bank(self, seeds: Sequence[int] | Array) -> Bank:
        bank = Bank.empty(len(seeds), self.area)
        self.carve_into(bank, np.arange(len(seeds)), seeds)
        return bank

    def maze(self, seed: int) -> Maze:
        cells = np.empty((self.rows, self.cols), np.uint8)
        carve_one(cells, seed, GENERATORS.index(self.generator), self.braid)
        return _generated(cells)


def _generated(cells: Array) -> Maze:
    rows, cols = cells.shape
    return Maze(cells, (0, 0), ((rows - 1, cols - 1),), thin=True)


def maze_in(bank: Bank, place: int) -> Maze:
    """A copy of one generated maze of a bank."""
    _, rows, cols, *_, min_actions = bank.facts[place].item()
    maze = _generated(bank.cells[place, : rows * cols].reshape(rows, cols).copy())
    vars(maze)["min_actions"] = min_actions  # known already, so spare the search
    return maze


def generate(
    size: Size = 10, seed: int = 0, generator: str = "backtracker", braid: float = 0.0
) -> Maze:
    """The maze that the environment plays for these arguments and this maze seed.

    `size` is `n` or `(rows, cols)`, each from 2 to 4,096. `generator` is `backtracker`,
    `binary-tree`, `kruskal`, `prim` or `wilson`. `braid` is the share of dead ends that are then
    opened into loops.
    """
    return Recipe().changed(size, generator, braid).maze(check_seed(seed, "seed"))


def check_size(size: Any) -> tuple[int, int]:
    sides = size.tolist() if isinstance(size, np.ndarray) else size
    if not isinstance(sides, tuple | list):
        sides = (sides, sides)
    if len(sides) != 2:
        raise InputError(f"size must be a number or (rows, cols), not {size!r}")
    return whole_number("size", sides[0], 2, MAX_SIDE), whole_number("size", sides[1], 2, MAX_SIDE)


def _check_braid(braid: Any) -> float:
    is_number = isinstance(braid, (float, numbers.Real)) and not isinstance(braid, bool)
    if not is_number or not 0 <= braid <= 1:
        raise InputError(f"braid must be a number from 0 to 1, not {braid!r}")
    return float(braid)
