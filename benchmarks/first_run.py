"""Whole processes with an empty kernel cache, beside CartPole and beside themselves once compiled.

python benchmarks/first_run.py
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from timing import describe_machine, heading, median_seconds, row, times

PANDA = "panda_env:PandaMaze-v0"
STEPS = """
import gymnasium, numpy
env = gymnasium.make({!r})
env.reset(seed=0)
for action in numpy.random.default_rng(0).integers(env.action_space.n, size=1000):
    if any(env.step(action)[2:4]):
        env.reset()
"""
COMMANDS = [
    "record neat-recurrent --out episode.mp4",
    "record explorer --out episode.mp4",
    "record ppo-recurrent --out episode.gif",
    "solve {}/maze.txt",
    "solve {}/maze.png --out solved.png",
]


def process(scratch: Path, arguments: list[str], is_warm: bool) -> Callable[[], None]:
    def run() -> None:
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            variables = os.environ | {
                "NUMBA_CACHE_DIR": str(scratch / "warm" if is_warm else folder),
                # Python's own bytecode is there, as after an installation.
                "PYTHONPYCACHEPREFIX": str(scratch / "bytecode"),
                "PYTHONDONTWRITEBYTECODE": "",
            }
            command = [sys.executable, *arguments]
            subprocess.run(command, cwd=folder, env=variables, check=True, capture_output=True)

    return run


def main(scratch: Path) -> None:
    def command(line: str, is_warm: bool) -> Callable[[], None]:
        words = [word.format(scratch) for word in line.split()]
        return process(scratch, ["-m", "panda_env", *words], is_warm)

    def race(work: str, ours: Callable[[], None], peer: str, theirs: Callable[[], None], rounds=5):
        cold, other = median_seconds([ours, theirs], rounds)
        row(work, f"{cold:.2f}", peer, f"{other:.2f}", times(cold / other))

    for line in ("compile", "generate --out {}/maze.txt", "generate --scale 8 --out {}/maze.png"):
        command(line, True)()
    heading("with an empty cache", "seconds", "beside", "its seconds", "ratio")
    cartpole = process(scratch, ["-c", STEPS.format("CartPole-v1")], False)
    ours = process(scratch, ["-c", STEPS.format(PANDA)], False)
    race("one env, a reset and 1,000 steps", ours, "CartPole-v1", cartpole, rounds=9)
    for line, rounds in [*((line, 5) for line in COMMANDS), ("demo", 1), ("compile", 1)]:
        shown = f"`{line.replace('{}/', '')}`"
        race(shown, command(line, False), "a full cache", command(line, True), rounds)


if __name__ == "__main__":
    describe_machine()
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
