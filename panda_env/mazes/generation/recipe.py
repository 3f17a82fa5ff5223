"""What decides a seed's maze: the size, the generator, the braid and the ends."""

import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from panda_env._util.checks import one_of, whole_number
from panda_env._util.jit import Array
from panda_env.errors import InputError, flag_or_name, option
from panda_env.mazes.generation.carving import (
    CARVE_ONE,
    Bank,
    CarveParams,
    carve_mazes,
    require_stages,
)
from panda_env.mazes.generation.generators import GENERATORS
from panda_env.mazes.maze import Maze
from panda_env.mazes.seeds import check_seed

MAX_SIDE = 4096
ENDS = ("corners", "random")
Size = int | Sequence[int]


class Recipe(NamedTuple):
    """The options of `generate`, other than the seed."""

    size: tuple[int, int] = (10, 10)
    generator: str = "backtracker"
    braid: float = 0.0
    ends: str = "corners"

    def changed(self, **options: Any) -> "Recipe":
        """A copy with these fields checked and replaced. `None` leaves one as it is."""
        parts: list[Any] = list(self)
        for name, value in options.items():
            if name not in RECIPE_CHECKS:
                raise TypeError(f"unexpected keyword argument {name!r}")
            if value is not None:
                parts[self._fields.index(name)] = RECIPE_CHECKS[name](name, value)
        return Recipe(*parts).checked(options.get("ends"))

    def checked(self, given_ends: str | None = None) -> "Recipe":
        """With options that go together. A level of blocks is one level whatever its `ends`."""
        if self.is_thin:
            return self
        blocks = option("generator", "blocks")
        if self.braid:
            raise InputError(f"{blocks} has no dead ends to open, so {option('braid')} must be 0")
        if given_ends == "corners":
            raise InputError(f"{blocks} draws its own start and goal: leave {option('ends')} out")
        return self._replace(ends=Recipe().ends)

    @property
    def is_thin(self) -> bool:
        return self.generator != "blocks"

    @property
    def area(self) -> int:
        return self.size[0] * self.size[1]

    @property
    def carve_params(self) -> CarveParams:
        return CarveParams(
            *self.size, GENERATORS.index(self.generator), self.braid, self.ends == "random"
        )

    def arguments(self) -> dict[str, Any]:
        """The keywords that `changed` and the environment take; they also serve as JSON.

        Later options appear only when they are set, so that other files stay as they were.
        """
        first = {"size": list(self.size), "generator": self.generator, "braid": self.braid}
        later = zip(self._fields[len(first) :], self[len(first) :], strict=True)
        return first | {name: value for name, value in later if value != getattr(Recipe(), name)}

    def describe(self, count: int) -> str:
        braided = f", braid {self.braid:g}" if self.braid else ""
        ends = ", random ends" if self.ends == "random" else ""
        mazes = "maze" if count == 1 else "mazes"
        return f"{count:,} {self.generator} {mazes} of {self.size[0]}×{self.size[1]}{braided}{ends}"

    def equivalent_seeds(self, seed: int) -> tuple[int, ...]:
        """The seeds with this one's walls: `random.Random` takes `s + (s - 1) * 2**32` as `s`."""
        low = seed % 2**32
        twins = low, low + (low - 1) * 2**32
        return twins if self.generator == "backtracker" and seed in twins else (seed,)

    def carve_into(self, bank: Bank, maze_ids: Array, seeds: Sequence[int] | Array) -> None:
        require_stages(self.carve_params, len(seeds))
        carve_mazes(bank, maze_ids, np.array(seeds, np.int64), self.carve_params)

    def bank(self, seeds: Sequence[int] | Array) -> Bank:
        bank = Bank.allocate(np.full(len(seeds), self.area))
        self.carve_into(bank, np.arange(len(seeds)), seeds)
        return bank

    def maze(self, seed: int) -> Maze:
        cells = np.empty(self.size, np.uint8)
        _, cols, generator, braid, random_ends = params = self.carve_params
        require_stages(params, 1, measures=False)
        start, goal, heading = CARVE_ONE.call(cells, seed, generator, braid, random_ends)
        return Maze(cells, divmod(start, cols), (divmod(goal, cols),), self.is_thin, heading)


def stored_recipe(arguments: Mapping[str, Any]) -> Recipe:
    """From what a file holds of `Recipe.arguments`."""
    return Recipe().changed(
        **{one_of("option", key, Recipe._fields): arguments[key] for key in arguments}
    )


def generate(
    size: Size = 10,
    seed: int = 0,
    generator: str = "backtracker",
    braid: float = 0.0,
    ends: str | None = None,
) -> Maze:
    """The maze that the environment plays for these arguments and this maze seed.

    `size` is `n` or `(rows, cols)`, each from 2 to 4,096. `generator` is `backtracker`,
    `binary-tree`, `kruskal`, `prim`, `wilson` or `blocks`. `braid` is the fraction of dead ends
    that are then opened into loops. `ends` is `"corners"` by default; with `"random"`, and always
    with `blocks`, the seed also picks the start and the goal.
    """
    recipe = Recipe().changed(size=size, generator=generator, braid=braid, ends=ends)
    return recipe.maze(check_seed(seed, "seed"))


def check_size(name: str, size: Any) -> tuple[int, int]:
    sides = size.tolist() if isinstance(size, np.ndarray) else size
    if not isinstance(sides, tuple | list):
        sides = (sides, sides)
    if len(sides) != 2:
        raise InputError(f"{name} must be a number or (rows, cols), not {size!r}")
    return whole_number(name, sides[0], 2, MAX_SIDE), whole_number(name, sides[1], 2, MAX_SIDE)


def _check_braid(name: str, braid: Any) -> float:
    is_number = isinstance(braid, (float, numbers.Real)) and not isinstance(braid, bool)
    if not is_number or not 0 <= braid <= 1:
        raise InputError(f"{flag_or_name(name)} must be a number from 0 to 1, not {braid!r}")
    return float(braid)


RECIPE_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "size": check_size,
    "generator": lambda name, given: one_of(name, given, GENERATORS),
    "braid": _check_braid,
    "ends": lambda name, given: one_of(name, given, ENDS),
}
