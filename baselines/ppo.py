"""The command `python -m panda_env.baselines.ppo`."""

from panda_env.baselines.experiments.ppo import main

if __name__ == "__main__":
    main()
