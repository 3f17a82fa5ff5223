"""`train_ppo`: its arguments, its mazes and its file. The algorithm is in `recurrent_ppo.py`."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from typing import Any, Unpack

from panda_env._util.checks import one_of, whole_number
from panda_env._util.files import PathLike, writable_folder
from panda_env.agents.learned.lstm import LstmAgent
from panda_env.agents.splits import refuse_test_mazes, training_entries
from panda_env.engine.rules import WIDTHS
from panda_env.engine.task import LEVEL_OPTIONS, Task, TaskOptions
from panda_env.errors import InputError, option
from panda_env.mazes.seeds import Seeds, as_seeds, is_endless

STEPS = 180_000_000
_WILSON = {"generator": "wilson"}
_MIX: tuple[tuple[float, dict[str, Any]], ...] = (
    (12, _WILSON),
    (3, {**_WILSON, "braid": 0.5}),
    (1.5, {**_WILSON, "ends": "random"}),
    (0.5, {**_WILSON, "size": 6, "braid": 0.3, "ends": "random"}),  # for the first successes
    (0.5, {**_WILSON, "size": 12, "braid": 1.0, "ends": "random"}),
    (0.4, {**_WILSON, "size": 20}),
    (0.4, {**_WILSON, "size": 20, "braid": 0.5}),
    (0.3, {"generator": "prim", "size": 15}),
    (0.5, {"generator": "backtracker"}),
    (0.1, {"generator": "backtracker", "size": 20}),
)
_MAX_STEPS, _MAX_CELLS = 10**12, 100_000
_OLDEST_TORCH = "2.13"  # its `__version__` compares as a version, not as a string
_SAVE_EVERY = 50  # rollouts


def train_ppo(
    out: PathLike | None = None,
    *,
    seed: int = 1,
    steps: int | None = None,
    train_seeds: Seeds | None = None,
    progress: Callable[[dict[str, Any], int], object] | None = None,
    **task: Unpack[TaskOptions],
) -> LstmAgent:
    """Train an LSTM policy by PPO, as `ppo-recurrent` was. It needs the `ppo` extra.

    Args:
        out: A new `.npz` file. It is also written as training goes, so a stopped run leaves one.
        seed: Of the initial weights, the mazes and the actions.
        steps: Environment steps, rounded up to rollouts of 65,536; by default 180 million.
        train_seeds: The mazes of each generated entry that has none of its own; by default endless.
        progress: Called after each rollout with a dict of the `steps` so far and the `success` and
            `efficiency` of the latest episodes, and with the number of all steps.
        task: As for `train`. Without any that names mazes, such as `size`, it is a mix.
    """
    seed = whole_number(option("seed"), seed, 0, 2**53 - 1)
    steps = whole_number(option("steps"), STEPS if steps is None else steps, 1, _MAX_STEPS)
    checked = _checked_task(dict(task), train_seeds)
    _require_torch()
    if out is not None:
        _check_out(Path(out))
    from panda_env.baselines.experiments.recurrent_ppo import BATCH_SIZE, NUM_ENVS, Trainer

    trainer = Trainer(seed, **checked.options())
    ours = {"observation": checked.observation, "seed": seed}
    episodes = 0

    def saved(env_steps: int) -> LstmAgent:
        seen = training_entries(checked, episodes + NUM_ENVS)  # with those under way
        agent = LstmAgent(
            trainer.network.arrays(), {"panda_maze": ours | {"steps": env_steps} | seen}
        )
        if out is not None:
            agent.save(out)
        return agent

    if out is not None:
        Path(out).touch(exist_ok=False)  # another run may have taken the name meanwhile
    num_iterations, scores = -(-steps // BATCH_SIZE), {"success": 0.0, "efficiency": 0.0}
    for iteration in range(num_iterations):
        if iteration % _SAVE_EVERY == 0:
            saved(iteration * BATCH_SIZE)
        if efficiencies := trainer.learn(iteration, num_iterations):
            episodes += len(efficiencies)
            scores = {"success": fmean(map(bool, efficiencies)), "efficiency": fmean(efficiencies)}
        if progress:
            progress({"steps": (iteration + 1) * BATCH_SIZE} | scores, num_iterations * BATCH_SIZE)
    return saved(num_iterations * BATCH_SIZE)


def _checked_task(options: dict[str, Any], train_seeds: Seeds | None) -> Task:
    if options.get("weights") is not None and options.get("mazes") is None:
        raise InputError(f"`weights` need {option('mazes')} to weigh")
    is_own_mix = options.get("mazes") is not None
    if all(options.get(name) is None for name in LEVEL_OPTIONS):
        options["weights"], options["mazes"] = zip(*_MIX, strict=True)
    task = Task.of(options, "train")
    if train_seeds is not None and not is_endless(train_seeds):
        if all(source.maze_count for source in task.sources):
            task.refuse_unless_generated(train_seeds=train_seeds)
        seeds = as_seeds(train_seeds, "train_seeds")
        seeded = {"mazes": [source.entry() for source in task.sources_with(seeds)]}
        task = task.changed(
            seeded | {"weights": task.weights} if task.is_mix else {"maze_seeds": seeds}
        )
    one_of(f"{option('observation')} for PPO", task.observation, WIDTHS)
    if task.area > _MAX_CELLS:
        raise InputError(f"PPO trains in mazes of up to {_MAX_CELLS:,} cells, not {task.area:,}")
    refuse_test_mazes(task.sources, is_own_mix)
    return task


def _require_torch() -> None:
    if find_spec("torch") is None or import_module("torch").__version__ < _OLDEST_TORCH:
        raise InputError(
            f"PPO needs PyTorch {_OLDEST_TORCH} or newer: install PandaMaze with the ppo extra"
        )


def _check_out(out: Path) -> None:
    if out.suffix.lower() != ".npz":
        raise InputError(f"{option('out')} must be a file that ends in .npz, not {out}")
    if out.exists():
        raise InputError(f"{out} exists already, and is never overwritten: choose another name")
    writable_folder(out.parent)
