"""The native vector environment in the form that Stable-Baselines3 wants. Needs the `sb3` extra."""

import os
import re
from collections.abc import Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common import env_util
from stable_baselines3.common.vec_env import SubprocVecEnv, VecEnv, VecMonitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from panda_env._util.files import PathLike, writable_folder
from panda_env._util.jit import Array
from panda_env.engine.task import Task
from panda_env.errors import InputError
from panda_env.registration import TASKS
from panda_env.vector import PandaMazeVectorEnv

__all__ = ["make_vec_env"]

_KEYS = (
    *("maze_seed", "min_actions", "steps", "fitness", "is_success"),
    *("maze_index", "trial", "trial_ended", "played_action"),
)
_SLOT_BY_SLOT = ("start_index", "wrapper_class", "wrapper_kwargs", "vec_env_cls", "vec_env_kwargs")


class Workers(NamedTuple):
    """What the processes of a `SubprocVecEnv` can tell of their environments."""

    classes: set[str]  # the names of the wrappers, and of what they wrap
    task: Task | None

    @classmethod
    def ask(cls, envs: SubprocVecEnv) -> "Workers":
        # A wrapper prints as <Monitor<PandaMazeEnv<PandaMaze-v0>>>, whose last part is an id.
        texts = " ".join(envs.env_method("__str__"))
        names = set(re.findall(r"<(\w+)(?=<| instance>)", texts))
        return cls(
            names, envs.get_attr("task_record", 0)[0] if envs.has_attr("task_record") else None
        )


# So that a model can be scored after its environments were closed.
WORKERS = WeakKeyDictionary[SubprocVecEnv, Workers]()


def make_vec_env(
    env_id: str = "PandaMaze-v0",
    n_envs: int = 1,
    seed: int | None = None,
    *,
    env_kwargs: dict[str, Any] | None = None,
    monitor_dir: PathLike | None = None,
    monitor_kwargs: dict[str, Any] | None = None,
    **arguments: Any,
) -> VecEnv:
    """A monitored `VecEnv` on the native vector environment. `arguments` are the environment's.

    It also takes the keywords of Stable-Baselines3's own `make_vec_env`. Those that need an
    environment for each slot, such as `wrapper_class`, hand the work to that slower function.
    `env_method("set_task", size=12)` changes the task of all slots.
    """
    theirs = {name: value for name in _SLOT_BY_SLOT if (value := arguments.pop(name, None))}
    if twice := sorted(arguments.keys() & (env_kwargs or {}).keys()):
        raise InputError(f"`{twice[0]}` is given both by itself and in `env_kwargs`")
    arguments = {"render_mode": "rgb_array"} | arguments | (env_kwargs or {})  # as their default
    monitoring = monitor_kwargs or {}
    if theirs or monitoring.keys() - {"info_keywords"}:
        folder = None if monitor_dir is None else os.fspath(monitor_dir)
        theirs |= {"monitor_dir": folder, "monitor_kwargs": monitoring}
        if env_id in TASKS:  # a worker process has imported nothing
            env_id = f"panda_env:{env_id}"
        made = env_util.make_vec_env(env_id, n_envs, seed, env_kwargs=arguments, **theirs)
        if isinstance(made, SubprocVecEnv):
            WORKERS[made] = Workers.ask(made)
        return made
    envs = gymnasium.make_vec(env_id, n_envs, autoreset_mode=AutoresetMode.SAME_STEP, **arguments)
    if not isinstance(envs, PandaMazeVectorEnv):
        raise InputError(f"{env_id} is not a PandaMaze task")
    adapter = NativeVecEnv(envs)
    if seed is not None:
        adapter.seed(seed)
    log = None if monitor_dir is None else str(writable_folder(monitor_dir) / "0.monitor.csv")
    return VecMonitor(adapter, log, **monitoring)


class NativeVecEnv(VecEnv):
    def __init__(self, envs: PandaMazeVectorEnv) -> None:
        self._envs = envs
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)
        self.metadata["render_fps"] = envs.metadata["render_fps"]

    def reset(self) -> Any:
        names = {name for options in self._options for name in options}
        options = {name: [each.get(name) for each in self._options] for name in names}
        observations, info = self._envs.reset(seed=self._seeds, options=options)
        self.reset_infos = _per_slot(info)
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, info = self._envs.step(self._actions)
        infos, done = _per_slot(info), terminated | truncated
        for slot in np.flatnonzero(done).tolist():
            self.reset_infos[slot] = infos[slot]
            infos[slot] = {key: info["final_info"][key][slot].item() for key in infos[slot]}
            infos[slot]["terminal_observation"] = info["final_obs"][slot]
        for each, cut_short in zip(infos, (truncated & ~terminated).tolist(), strict=True):
            each["TimeLimit.truncated"] = cut_short
        return observations, rewards.astype(np.float32), done, infos

    def close(self) -> None:
        self._envs.close()

    def get_images(self) -> Sequence[Array | None]:
        return self._envs.render()[: len(self._envs.render_slots)]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        values = self._envs.get_attr(attr_name)
        return [values[slot] for slot in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        values = self.get_attr(attr_name) if self.has_attr(attr_name) else [None] * self.num_envs
        for slot in self._get_indices(indices):
            values[slot] = value
        self._envs.set_attr(attr_name, values)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if indices is not None and method_name != "best_action":
            raise InputError("the slots share one task, so a method applies to all of them")
        results = self._envs.call(method_name, *args, **kwargs)
        return [results[slot] for slot in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]


def _per_slot(info: dict[str, Any]) -> list[dict[str, Any]]:
    columns = {key: values.tolist() for key, values in info.items() if key in _KEYS}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
