"""The random states that a whole process shares: Python's, NumPy's, and PyTorch's if imported."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np


def global_states() -> list[Any]:
    of_torch = [each.get_state().numpy() for each in _torch_generators()]
    return [random.getstate(), np.random.get_state(), *of_torch]


def seed_globals(source: random.Random) -> None:
    random.seed(source.getrandbits(32))
    np.random.seed(source.getrandbits(32))
    for generator in _torch_generators():
        generator.manual_seed(source.getrandbits(32))


@contextmanager
def globals_kept() -> Iterator[None]:
    """Whatever the block draws or seeds, the caller's draws go on as they would have."""
    python, numpy = random.getstate(), np.random.get_state()
    of_torch = [(each, each.get_state()) for each in _torch_generators()]
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
        for generator, state in of_torch:
            generator.set_state(state)


def _torch_generators() -> list[Any]:
    return [sys.modules["torch"].default_generator] if sys.modules.get("torch") else []
