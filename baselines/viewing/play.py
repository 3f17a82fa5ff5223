"""`play`: a window in which an agent plays, or a person steers."""

from typing import TYPE_CHECKING, Unpack

from panda_env.agents.registry import Policy, name_of
from panda_env.baselines.evaluation.rollout import Rollout, Runner
from panda_env.baselines.viewing.record import Explainer, Show, check_layers, one_maze
from panda_env.engine.rules import FORWARD, LEFT, RIGHT
from panda_env.engine.task import TaskOptions
from panda_env.mazes.seeds import SEED_LIMIT
from panda_env.render.video import FPS

if TYPE_CHECKING:
    from panda_env.render.window import Window

_ACTION_OF_KEY = {"up": FORWARD, "left": LEFT, "right": RIGHT}
_STEERING_FPS = 60


def play(
    agent: Policy | None = None,
    *,
    maze_seed: int | None = None,
    show: Show = (),
    **task: Unpack[TaskOptions],
) -> None:
    """Open a window until it is closed. Without an agent, the arrow keys steer.

    R starts again, N goes to the next maze, and Escape closes the window. `show` is as for
    `record`.
    """
    from panda_env.render.window import Window

    pressed: list[int] = []
    steers = agent is None
    policy = (lambda observation: pressed.pop(0)) if steers else agent
    # A person who looks around should not be stopped by the loop rule.
    checked, level = one_maze(maze_seed, {"max_visits": None, **task} if steers else task)
    runner, seed = Runner(name_of(policy), policy, checked, level), level.get("maze_seed")
    layers = check_layers(show, [runner], runner.maze(level))
    window = Window(_STEERING_FPS if steers else FPS)
    try:
        while window.is_open:
            pressed.clear()
            key = _show(window, runner, layers, seed, pressed if steers else None)
            if key == "n" and seed is not None:
                seed = (seed + 1) % SEED_LIMIT
    finally:
        window.close()


def _show(
    window: "Window", runner: Runner, layers: set[str], seed: int | None, pressed: list[int] | None
) -> str:
    """Show one episode, up to the key that leaves it."""
    level = {} if seed is None else {"maze_seed": seed}
    who = runner.name if pressed is None else "↑ forward · ← → turn"
    keys = "R again" if seed is None else f"R again · N next · maze {seed}"
    scene_options = {"show_solution": pressed is None, "title": f"{who} · {keys}"}
    scene = Explainer(runner, runner.maze(level), layers, **scene_options)
    episode = Rollout(runner, [level])
    while window.is_open:
        (so_far,) = episode.trajectories()
        for key in window.show(scene.frame(so_far.actions, so_far.outcome)):
            if key in ("r", "n"):
                return key
            if pressed is not None and key in _ACTION_OF_KEY:
                pressed.append(_ACTION_OF_KEY[key])
        if (pressed is None or pressed) and not episode.is_over:
            episode.step()
    return ""
