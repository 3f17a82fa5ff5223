"""Random tasks for the property tests."""

import numpy as np
from hypothesis import strategies as st

from panda_env import Maze, generate
from panda_env.engine.observations import OBSERVATIONS
from panda_env.engine.rules import REWARDS
from panda_env.engine.task import NEED_TURNS
from panda_env.mazes.generation.generators import PERFECT_GENERATORS


def random_grid(seed):
    """A block maze with open spaces and up to three goals, of which one can be reached."""
    random = np.random.default_rng(seed)
    while True:
        grid = (random.random(random.integers(2, 7, 2)) < 0.25).astype(int)
        start, *goals = [*map(tuple, random.permutation(np.argwhere(grid == 0))[:4].tolist()), ()]
        if goals := goals[: min(len(goals) - 1, random.integers(1, 4))]:
            maze = Maze.from_grid(grid, start, goals, heading=int(random.integers(4)))
            if maze.distances[start] > 0:
                return maze


sizes = st.tuples(st.integers(2, 6), st.integers(2, 6))
thin_recipes = st.fixed_dictionaries(
    {
        "size": sizes,
        "generator": st.sampled_from(PERFECT_GENERATORS),
        "braid": st.sampled_from([0.0, 0.4, 1.0]),
        "ends": st.sampled_from(["corners", "random"]),
    }
)
block_recipes = sizes.map(
    lambda n: {"size": n, "generator": "blocks", "braid": 0, "ends": "random"}
)
recipes = st.one_of(thin_recipes, thin_recipes.map(dict), thin_recipes.map(dict), block_recipes)
seed_sets = st.one_of(st.lists(st.integers(0, 99), min_size=1, max_size=4), st.just(range(10**9)))
generated = st.one_of(
    recipes, st.builds(lambda recipe, seeds: recipe | {"maze_seeds": seeds}, recipes, seed_sets)
)
given_mazes = st.one_of(
    st.integers(0, 999).map(random_grid),
    st.builds(lambda recipe, seed: generate(seed=seed, **recipe), recipes, st.integers(0, 99)),
)


@st.composite
def levels(draw):
    kind = draw(st.sampled_from(["generated", "maze", "mazes"]))
    if kind == "maze":
        return {"maze": draw(given_mazes)}
    if kind == "mazes":
        task = {"mazes": draw(st.lists(generated | given_mazes, min_size=1, max_size=4))}
    else:
        task = draw(generated)
    weighed = task.get("mazes", task.get("maze_seeds"))
    if isinstance(weighed, list) and draw(st.booleans()):
        odds = st.lists(st.integers(0, 3), min_size=len(weighed), max_size=len(weighed))
        return task | {"weights": draw(odds.filter(any))}
    return task


limits = st.fixed_dictionaries(
    {
        "max_steps": st.none() | st.integers(1, 40),
        "max_visits": st.sampled_from([4, 1, 2, None]),
    }
)
rules = st.builds(
    lambda limit, reward: limit | {"reward": reward}, limits, st.sampled_from(REWARDS)
)
ANY_MAZE_SHOWS = [name for name in OBSERVATIONS if name != "image"]
names = st.sampled_from(ANY_MAZE_SHOWS)
sights = st.fixed_dictionaries(
    {
        "observation": names | st.lists(names, min_size=1, max_size=3),
        "view_size": st.sampled_from([1, 3, 5, 7]),
        "see_through": st.booleans(),
    },
    optional={"max_size": st.tuples(st.integers(6, 8), st.integers(6, 8))},
)
image_sights = st.fixed_dictionaries(
    {
        "observation": st.sampled_from(["image", ["image", "direction"]]),
        "view_size": st.sampled_from([1, 3, 5, 9]),
    }
)
block_mazes = st.integers(0, 999).map(random_grid)
block_levels = block_recipes | st.lists(block_recipes | block_mazes, min_size=1, max_size=3).map(
    lambda mazes: {"mazes": mazes}
)
levels_and_sights = st.one_of(
    *[st.tuples(levels(), sights) for _ in range(4)], st.tuples(block_levels, image_sights)
)


@st.composite
def variants_and_sights(draw):
    """At least one variant, and observations that go with it."""
    choices = {"trials": [2, 3, 1], "actions": ["turns", "moves"], "slip": [0.3, 0.0, 1.0]}
    variants = st.fixed_dictionaries(
        {name: st.sampled_from(each) for name, each in choices.items()}
    )
    variants = draw(
        variants.filter(lambda each: each != {"trials": 1, "actions": "turns", "slip": 0})
    )
    allowed = names.filter(lambda name: variants["actions"] == "turns" or name not in NEED_TURNS)
    return variants, draw(sights) | {
        "observation": draw(allowed | st.lists(allowed, min_size=1, max_size=3))
    }
