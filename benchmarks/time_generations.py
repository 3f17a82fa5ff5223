"""Time generations of `best` in this process: POPULATION GENERATIONS."""

import json
import sys
import time

from panda_env.agents import train

WARM_UP = 2

if __name__ == "__main__":
    population, generations = map(int, sys.argv[1:])
    times: list[float] = []
    run = train(
        population=population,
        generations=WARM_UP + generations,
        progress=lambda row, total: times.append(time.perf_counter()),
    )
    seconds = (times[-1] - times[WARM_UP - 1]) / generations
    print(json.dumps({"seconds": seconds, "fitness": run.history[-1]["mean_fitness"]}))
