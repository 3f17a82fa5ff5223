"""Spaces that can be sampled under `jit`: gymnax's own once it is imported, or else these."""

import sys
from typing import Any, NamedTuple

import gymnasium
import jax
import jax.numpy as jnp
from jax import Array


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
    return kinds.Box(space.low, space.high, space.shape)
