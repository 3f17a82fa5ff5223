"""`make`, the environment that it returns, and its spaces."""

import sys
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Unpack

import gymnasium
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from panda_env._util.checks import one_of, whole_number
from panda_env.engine.observer import Observer
from panda_env.engine.task import LEVEL_OPTIONS, Task, TaskOptions
from panda_env.errors import InputError
from panda_env.jax.observations import OBSERVATIONS, observe
from panda_env.jax.params import Params, carve, draw_maze, facts_of, slipped
from panda_env.jax.rules import State, advance, begin, fitness, next_trial, step_reward
from panda_env.registration import TASKS, with_defaults

Step = tuple[Any, State, Array, Array, Array, dict[str, Any]]


def make(
    env_id: str = "PandaMaze-v0", **options: Unpack[TaskOptions]
) -> tuple["Environment", Params]:
    """The environment and the mazes of a registered id, with `gymnasium.make`'s task arguments.

    The mazes are carved now, so a task must name them: by `maze_seeds`, `maze` or `mazes`.
    """
    name = one_of("id", str(env_id).removeprefix("panda_env:"), TASKS)
    task = Task.of(with_defaults({"defaults": TASKS[name], **options}))
    for observation in task.observation_names:
        if observation not in OBSERVATIONS:
            raise InputError(
                f"JAX does not have the `observation` {observation!r}; "
                f"choose from {', '.join(OBSERVATIONS)}"
            )
    if task.order == "in_turn":
        raise InputError('JAX does not have the `order` "in_turn": choose mazes with `reset_to`')
    env = Environment(name, task)
    return env, env.default_params


class Environment:
    """A task's observation, reward, loop rule and variants, as `make` returns them.

    Its calls are pure and step one environment: batch them with `jax.vmap`. Where `params` is left
    out, it is `default_params`.
    """

    def __init__(self, name: str, task: Task) -> None:
        self.name, self.default_params = name, carve(task)
        self.num_actions = task.num_actions
        # Without what `params` holds, so that tasks which differ only there share their code.
        self._task = task.without(*LEVEL_OPTIONS, "max_steps", "max_size")

    def reset(self, key: Array, params: Params | None = None) -> tuple[Any, State]:
        """The first observation and state, in a maze that `key` draws."""
        first: tuple[Any, State] = _reset(key, params or self.default_params, self._task)
        return first

    def reset_to(self, index: ArrayLike, params: Params | None = None) -> tuple[Any, State]:
        """The same in the `index`-th maze, counting from 0. A traced index wraps round."""
        params = params or self.default_params
        maze = _checked("index", index, params.num_mazes) % params.num_mazes
        first: tuple[Any, State] = _reset_to(maze, params, self._task)
        return first

    def step(
        self, key: Array, state: State, action: ArrayLike, params: Params | None = None
    ) -> Step:
        """Returns `obs, state, reward, terminated, truncated, info`.

        When an episode ends, `obs` and `state` begin the next, in a maze that `key` draws, and
        `info` describes the one that ended. `key` also draws any slip. A traced action that
        does not exist moves nothing, and costs a step.
        """
        action = _checked("action", action, self.num_actions)
        step: Step = _step(key, state, action, params or self.default_params, self._task)
        return step

    def action_space(self, params: Params | None = None) -> Any:
        """0 forward, 1 turn left, 2 turn right; or with moves, the heading to step in."""
        return from_gymnasium(gymnasium.spaces.Discrete(self.num_actions))

    def observation_space(self, params: Params | None = None) -> Any:
        """The Gymnasium environment's, in gymnax's form."""
        _, rows, cols = (params or self.default_params).cells.shape
        return from_gymnasium(Observer(replace(self._task, max_size=(rows, cols))).space())


def _checked(name: str, value: ArrayLike, count: int) -> Array:
    """A traced value is not known yet, so only its kind can be refused."""
    if jnp.ndim(value):
        raise InputError(f"`{name}` must be one number: play a batch with jax.vmap")
    if not isinstance(value, jax.core.Tracer):
        whole_number(f"`{name}`", value, 0, count - 1)
    elif not jnp.issubdtype(value.dtype, jnp.integer):
        raise InputError(f"`{name}` must be a whole number, not a {value.dtype}")
    return jnp.asarray(value, jnp.int32)


@partial(jax.jit, static_argnames="task")
def _reset(key: Array, params: Params, task: Task) -> Any:
    return _reset_to(draw_maze(key, params), params, task)


@partial(jax.jit, static_argnames="task")
def _reset_to(maze: Array, params: Params, task: Task) -> tuple[Any, State]:
    traces = jnp.zeros((*params.cells.shape[1:], 3), jnp.int32)
    state = State(begin(maze, jnp.int32(1), params, task), traces)
    return observe(state, params, task), state


@partial(jax.jit, static_argnames="task")
def _step(key: Array, before: State, action: Array, params: Params, task: Task) -> Step:
    after, ending = advance(before, played := slipped(key, action, task), params, task)
    panda, terminated, truncated = after.panda, ending.out | ending.looped, ending.timed_out
    info = {"played_action": played} if task.slip else {}
    if task.trials > 1:
        has_ended, is_last = terminated | truncated, panda.trial + 1 == task.trials
        info |= {"trial": panda.trial, "trial_ended": has_ended}
        terminated, truncated = terminated & is_last, truncated & is_last
        after = next_trial(after, has_ended & ~is_last, params, task)
    info |= {
        "maze_index": panda.maze,
        "min_actions": facts_of(panda.maze, params).min_actions,
        "steps": panda.steps,
        "fitness": fitness(panda, ending, params),
        "is_success": ending.out,
        "discount": (~terminated).astype(jnp.float32),
        "terminated": terminated,
        "truncated": truncated,
        "final_observation": observe(after, params, task),
    }
    reward = step_reward(before.panda, panda, ending, params, task)
    fresh = begin(draw_maze(key, params), panda.episode + task.trials, params, task)
    state = after._replace(
        panda=jax.tree.map(partial(jnp.where, terminated | truncated), fresh, after.panda)
    )
    return observe(state, params, task), state, reward, terminated, truncated, info


class Discrete(NamedTuple):
    n: int
    shape: tuple[int, ...] = ()
    dtype: Any = jnp.int32

    def sample(self, key: Array) -> Array:
        return jax.random.randint(key, (), 0, self.n, self.dtype)

    def contains(self, x: Array) -> Array:
        return jnp.logical_and(x >= 0, x < self.n)


class Box(NamedTuple):
    low: Array
    high: Array
    shape: tuple[int, ...]
    dtype: Any = jnp.float32

    def sample(self, key: Array) -> Array:
        if jnp.issubdtype(self.dtype, jnp.integer):
            top = jnp.asarray(self.high, jnp.int32) + 1
            return jax.random.randint(key, self.shape, self.low, top).astype(self.dtype)
        return jax.random.uniform(key, self.shape, self.dtype, self.low, self.high)

    def contains(self, x: Array) -> Array:
        return jnp.all((x >= self.low) & (x <= self.high))


class Dict(NamedTuple):
    spaces: dict[str, Box | Discrete]

    def sample(self, key: Array) -> dict[str, Array]:
        keyed = zip(self.spaces.items(), jax.random.split(key, len(self.spaces)), strict=True)
        return {name: space.sample(own) for (name, space), own in keyed}

    def contains(self, x: dict[str, Array]) -> Array:
        return jnp.stack([space.contains(x[name]) for name, space in self.spaces.items()]).all()


def from_gymnasium(space: Any) -> Any:
    # gymnax's wrappers take no spaces but its own.
    kinds = sys.modules.get("gymnax.environments.spaces", sys.modules[__name__])
    if isinstance(space, gymnasium.spaces.Dict):
        return kinds.Dict({name: from_gymnasium(each) for name, each in space.items()})
    if isinstance(space, gymnasium.spaces.Discrete):
        return kinds.Discrete(int(space.n))
    return kinds.Box(space.low, space.high, space.shape, space.dtype.type)
