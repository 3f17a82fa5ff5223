"""The native vector environment in the form that Stable-Baselines3 wants. Needs the `sb3` extra."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env import VecEnv, VecMonitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from panda_env._util.compiled import Array
from panda_env.errors import InputError
from panda_env.vector import PandaMazeVectorEnv

__all__ = ["make_vec_env"]

_KEYS = ("maze_seed", "min_actions", "steps", "fitness", "is_success")


def make_vec_env(
    env_id: str = "PandaMaze-v0", n_envs: int = 1, seed: int | None = None, **arguments: Any
) -> VecEnv:
    """A monitored `VecEnv` on the native vector environment. `arguments` are the environment's.

    `env_method("set_task", size=12)` changes the task of all slots.
    """
    envs = gymnasium.make_vec(env_id, n_envs, autoreset_mode=AutoresetMode.SAME_STEP, **arguments)
    if not isinstance(envs, PandaMazeVectorEnv):
        raise InputError(f"{env_id} is not a PandaMaze task")
    adapter = _Adapter(envs)
    if seed is not None:
        adapter.seed(seed)
    return VecMonitor(adapter)


class _Adapter(VecEnv):
    def __init__(self, envs: PandaMazeVectorEnv) -> None:
        self._envs = envs
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)
        self.metadata["render_fps"] = envs.metadata["render_fps"]

    def reset(self) -> Array:
        names = {name for options in self._options for name in options}
        options = {name: [each.get(name) for each in self._options] for name in names}
        observations, info = self._envs.reset(seed=self._seeds, options=options)
        self.reset_infos = _one_a_slot(info)
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, info = self._envs.step(self._actions)
        infos, done = _one_a_slot(info), terminated | truncated
        for slot in np.flatnonzero(done).tolist():
            self.reset_infos[slot] = infos[slot]
            infos[slot] = {key: info["final_info"][key][slot].item() for key in _KEYS}
            infos[slot]["terminal_observation"] = info["final_obs"][slot]
        for each, cut_short in zip(infos, (truncated & ~terminated).tolist(), strict=True):
            each["TimeLimit.truncated"] = cut_short
        return observations, rewards.astype(np.float32), done, infos

    def close(self) -> None:
        self._envs.close()

    def get_images(self) -> Sequence[Array | None]:
        return self._envs.render()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        values = self._envs.get_attr(attr_name)
        return [values[slot] for slot in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise InputError('the slots have no attributes to set: use env_method("set_task", ...)')

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if indices is not None:
            raise InputError("the slots share one task, so a method applies to all of them")
        return [getattr(self._envs, method_name)(*args, **kwargs)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]


def _one_a_slot(info: dict[str, Any]) -> list[dict[str, Any]]:
    columns = [info[key].tolist() for key in _KEYS]
    return [dict(zip(_KEYS, row, strict=True)) for row in zip(*columns, strict=True)]
