"""Time generations of `best` in whichever PandaMaze is imported: POPULATION GENERATIONS."""

import json
import sys
import tempfile
import time
from pathlib import Path

from panda_env.agents import train

WARM_UP = 2
# Spelt out, so that versions whose presets differ breed the same pandas.
METHOD = "[PandaMaze]\nefficiency_power = 4\n"

if __name__ == "__main__":
    population, generations = map(int, sys.argv[1:])
    times: list[float] = []
    with tempfile.TemporaryDirectory() as folder:
        (config := Path(folder) / "method.cfg").write_text(METHOD)
        run = train(
            config=config,
            population=population,
            generations=WARM_UP + generations,
            progress=lambda row, total: times.append(time.perf_counter()),
        )
    seconds = (times[-1] - times[WARM_UP - 1]) / generations
    print(json.dumps({"seconds": seconds, "fitness": run.history[-1]["mean_fitness"]}))
