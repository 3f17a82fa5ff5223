"""Stepping a pool of mazes on several cores, for a loop whose steps follow each other closely.

Such a step is over before a sleeping thread wakes. So helpers stay in the kernel between steps, and
go back to sleep when none has come for a moment.
"""

import os
import time
from typing import Any

import numpy as np

from panda_env._util import mailbox
from panda_env._util.jit import Array, Unchecked, aligned_zeros, lean_kernel
from panda_env._util.threads import Job, start_in_pool
from panda_env.engine.rules import LANES
from panda_env.engine.step import step_many

_LONGEST_PAUSE = 1e-4  # seconds between two steps, which a helper still waits out
_CALLER = -1
_VOTES, _ENOUGH_VOTES = 2, 6  # a chunk's bounds are its low, its high and its votes


class SharedStep:
    """The caller steps the first of `chunks`, and a helper each of the others."""

    def __init__(self, chunks: list[tuple[int, int]]) -> None:
        self._chunks, self._bounds = chunks, np.array([(*chunk, 0) for chunk in chunks])
        self._mailboxes = aligned_zeros((len(chunks) - 1, mailbox.WORDS), np.int64)
        self._helpers: list[Job | None] = []
        self._process, self.last_ended = 0, 0.0

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedStep, (self._chunks,)

    def is_in_a_loop(self) -> bool:
        return time.perf_counter() - self.last_ended < _LONGEST_PAUSE

    def step(self, *work: Any) -> None:
        """`work` is what `step_many` takes before its bounds."""
        if self._process != os.getpid():  # no thread goes on in a forked child
            self._process, self._helpers = os.getpid(), [None] * len(self._mailboxes)
        shared = work, self._bounds, self._mailboxes
        for index, helper in enumerate(self._helpers):
            if helper is None or helper.is_over:
                self._helpers[index] = start_in_pool(lambda at: _SHARE.call(*shared, at), index)
        _SHARE.call(*shared, _CALLER)


@lean_kernel
def _step_chunk(work: Any, bounds: Array) -> None:
    state, sampler, rules, actions, output = work
    step_many(state, sampler, rules, actions, output, bounds[0], bounds[1])


@lean_kernel
def _balance(bounds: Array, is_helper_late: bool) -> None:
    """Cores differ in speed, so a block goes to the one that keeps finishing first."""
    own, other = bounds[0], bounds[1]
    own[_VOTES] += 1 if is_helper_late else -1
    if abs(own[_VOTES]) == _ENOUGH_VOTES:
        edge, own[_VOTES] = own[1] + (LANES if is_helper_late else -LANES), 0
        if own[0] < edge < other[1]:
            own[1] = other[0] = edge


@lean_kernel
def _share(work: Any, bounds: Array, mailboxes: Array, helper: int) -> None:
    """One kernel for both parts, so that the step is compiled once."""
    if helper != _CALLER:
        while mailbox.take(mailboxes[helper]):
            _step_chunk(mailbox.read(mailboxes[helper], work), bounds[helper + 1])
            mailbox.finish(mailboxes[helper])
        return
    for each in range(len(mailboxes)):
        mailbox.post(mailboxes[each], work)
    _step_chunk(work, bounds[0])
    is_late = mailbox.is_taken(mailboxes[0])
    for each in range(len(mailboxes)):
        if mailbox.take_back(mailboxes[each]):
            _step_chunk(work, bounds[each + 1])
        elif each == 0:
            _balance(bounds, is_late)


_SHARE = Unchecked(_share)
