"""The command `python -m panda_env.baselines.results`."""

from panda_env.baselines.experiments.results import main

if __name__ == "__main__":
    main()
