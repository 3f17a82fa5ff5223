"""PandaMaze as pure functions, with the signatures of gymnax. Needs the `jax` extra."""

from importlib.util import find_spec

if find_spec("jax") is None:
    raise ModuleNotFoundError(
        "panda_env.jax needs the extra `jax`: pip install 'panda-maze[jax]'", name="jax"
    )

from panda_env.jax.env import Environment, make
from panda_env.jax.params import Params
from panda_env.jax.rules import State

CPU_OPTIONS = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}
"""For `jax.jit(..., compiler_options=)`: XLA then splits no small operation among threads."""

__all__ = ["CPU_OPTIONS", "Environment", "Params", "State", "make"]
