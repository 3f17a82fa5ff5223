"""Tasks and agents of the first release play as they did, compiled or not."""

import json
import os

import pytest
import released_digest
from support import DATA, ROOT, run_python

RELEASED = json.loads((DATA / "released.json").read_text())


@pytest.mark.parametrize("name", RELEASED)
def test_play_is_as_released(name):
    assert released_digest.digest(name) == RELEASED[name]


WITHOUT_THE_COMPILER = """
import gymnasium as gym, hashlib, neat, released_digest, panda_env
from panda_env.agents import Evaluator
from support import genome_config
from strategies import ANY_MAZE_SHOWS
released_digest.TASKS["default"]["size"] = 5
seen = [released_digest.digest(name, 8) for name in released_digest.TASKS]
mix = [released_digest.ROOM, {"size": 4, "ends": "random"}, {"size": 3, "maze_seeds": [1]}]
task = {"mazes": mix, "weights": [1, 2, 1], "see_through": False, "render_mode": "ansi"}
envs = gym.make_vec("PandaMaze-v0", 3, observation=ANY_MAZE_SHOWS, **task)
envs.reset(seed=0)
for _ in range(12):
    seen += [each.tolist() for each in envs.step(envs.best_actions())[0].values()]
envs = gym.make_vec("PandaMaze-Blocks-v0", 3, size=5)
envs.reset(seed=0)
for _ in range(12):
    seen += [each.tolist() for each in envs.step(envs.best_actions())[0].values()]
genomes = neat.Population(config := genome_config(), seed=1).population
seen += [envs.render(), Evaluator([1, 2], 3).play(list(genomes.values())[:3], config)]
print(hashlib.sha256(repr(seen).encode()).hexdigest())
"""


@pytest.mark.slow
def test_everything_plays_the_same_without_the_compiler():
    environment = {**os.environ, "PYTHONWARNINGS": "error::RuntimeWarning"}
    compiled, plain = (
        run_python(WITHOUT_THE_COMPILER, cwd=ROOT / "tests", env=environment | switch)
        for switch in ({}, {"NUMBA_DISABLE_JIT": "1"})
    )
    assert compiled == plain
