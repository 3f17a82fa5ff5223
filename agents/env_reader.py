"""Asking a single environment, or one slot of any vector environment, in the same way."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from gymnasium.vector import VectorEnv


class EnvReader:
    def __init__(self, env: Any) -> None:
        self.is_vector, self._env = hasattr(env, "num_envs"), env.unwrapped
        self._answers: dict[str, Sequence[Any]] | None = None

    def read(self, name: str, slot: int = 0) -> Any:
        """An attribute, or the result of a method that takes no arguments."""
        if not self.is_vector:
            value = getattr(self._env, name)
            return value() if callable(value) else value
        answers = {} if self._answers is None else self._answers
        if name not in answers:
            answers[name] = self._ask_all(name)
        return answers[name][slot]

    @contextmanager
    def standing_still(self) -> Iterator[None]:
        """A vector environment answers for all its slots, so ask it only once between steps."""
        self._answers = {}
        try:
            yield
        finally:
            self._answers = None

    def _ask_all(self, name: str) -> Sequence[Any]:
        env: Any = self._env
        if isinstance(self._env, VectorEnv):
            return list(env.call(name))
        return list(env.env_method(name) if name == "best_action" else env.get_attr(name))
