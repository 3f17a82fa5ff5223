"""`Model`: a policy together with what it was trained under."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from panda_env._util.checks import true_or_false, whole_number
from panda_env.errors import InputError

MAX_FRAMES = 1024


@dataclass(frozen=True)
class Model:
    """A policy, and how `compare`, `record` and `play` are to run it.

    A live Stable-Baselines3 model brings the pipeline of its own environment. A `wrapper` replaces
    its wrappers, and `frame_stack` or `normalize` both its `VecFrameStack` and its `VecNormalize`.

    Args:
        policy: Any policy, such as a `.zip`, a live model or a function.
        observation: What its environment shows.
        wrapper: A function from a Gymnasium environment to the wrapped one, or its `module:name`.
            It is called for each maze, so that no episode depends on another.
        frame_stack: The `n_stack` of a `VecFrameStack`.
        normalize: A `VecNormalize`, or the file that it saved, which is a pickle. Its statistics
            stay as they are, and their shape tells whether they come before or after the stack.
        reward: The `reward` that it was trained on, if its `wrapper` shows it that.
        sample: Draw each action by its probability, from a stream that the maze's seed fixes. A
            function then returns the three probabilities.
        batched: The function, or `predict`, takes many observations and answers for each.
    """

    policy: Any
    _: KW_ONLY
    observation: str | Sequence[str] | None = None
    wrapper: Callable[[Any], Any] | str | None = None
    frame_stack: int | None = None
    normalize: Any = None
    reward: str | None = None
    sample: bool = False
    batched: bool = False

    def __post_init__(self) -> None:
        true_or_false("`sample`", self.sample)
        true_or_false("`batched`", self.batched)
        if isinstance(self.policy, Model):
            raise InputError("a Model cannot hold another: give one Model all the arguments")
        if self.frame_stack is not None:
            whole_number("`frame_stack`", self.frame_stack, 1, MAX_FRAMES)
        if not (self.wrapper is None or isinstance(self.wrapper, str) or callable(self.wrapper)):
            raise InputError(
                f"`wrapper` must be a function of an environment, not {self.wrapper!r}"
            )
