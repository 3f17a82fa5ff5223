"""Your own agent beside the baselines.

From the command line: panda-maze compare examples/own_agent.py:Compass wall-follower
"""

import numpy as np

from panda_env.baselines import compare

FORWARD, LEFT, RIGHT = range(3)


class Compass:
    """Of the open directions, takes the one that points most toward the exit."""

    def __init__(self, env: object = None) -> None:
        """`compare` passes the environment, which this agent has no use for."""

    def reset(self) -> None:
        """An agent with memory would clear it here."""

    def act(self, observation: np.ndarray) -> int:
        walls, has_turned = observation[:3], observation[4:6].any()
        exit_ahead, exit_right = observation[6:]
        if has_turned and not walls[FORWARD]:
            return FORWARD
        pull = {FORWARD: exit_ahead, LEFT: -exit_right, RIGHT: exit_right}
        return max((way for way in pull if not walls[way]), key=pull.__getitem__, default=RIGHT)


if __name__ == "__main__":
    print(compare([Compass, "wall-follower"], seeds="validation"))
