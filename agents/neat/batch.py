"""A generation's networks, activated together on any inputs."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from panda_env._util.checks import number_array
from panda_env._util.jit import Array, OwnsItsArrays, aligned_zeros, lean_kernel
from panda_env._util.simd import SIMD_WIDTH
from panda_env._util.threads import available_threads, run_in_parallel
from panda_env.agents.neat.forward import Networks, forward
from panda_env.errors import InputError

_WORK_PER_THREAD = 50_000  # connections × SIMD vectors: about what waking a thread costs


class NetworkBatch(OwnsItsArrays):
    """What `Population.ask` returns: a compiled network for each genome. It has a `len`.

    Each computes what neat-python's `FeedForwardNetwork` or `RecurrentNetwork` would.
    """

    def __init__(self, compiled: Networks, outputs: int) -> None:
        self._compiled, self._outputs = compiled, outputs
        self._rows = int(compiled.spans["rows"].max())
        self._is_recurrent = bool(compiled.spans["recurrent"].any())
        self.reset()

    def __len__(self) -> int:
        return len(self._compiled.spans)

    def __repr__(self) -> str:
        inputs = self._compiled.inputs
        return f"NetworkBatch(genomes={len(self):,}, inputs={inputs}, outputs={self._outputs})"

    @property
    def compiled(self) -> Networks:
        """:meta private:"""
        return self._compiled

    def activate(self, inputs: ArrayLike) -> Array:
        """From `(genomes, n, inputs)` to float64 `(genomes, n, outputs)`.

        Each genome plays `n` cases or episodes side by side. A recurrent one has a state for each.
        """
        given, count, width = number_array("`inputs`", inputs), len(self), self._compiled.inputs
        if given.ndim != 3 or given.shape[::2] != (count, width):
            raise InputError(
                f"`inputs` must have the shape (genomes, n, inputs) = ({count}, n, {width}), "
                f"not {given.shape}"
            )
        if given.shape[1] != self._copies:
            self._allocate(given.shape[1])
        outputs, threads = np.empty((count, given.shape[1], self._outputs)), self._threads

        def work(thread: int) -> None:
            _activate(*self._compiled, self._memory, given, outputs, thread, threads)

        run_in_parallel(work, threads)
        return outputs

    def reset(self, mask: ArrayLike | None = None) -> None:
        """Zero the recurrent state: all of it, or where a bool `(genomes, n)` mask is true."""
        if mask is None:
            self._copies: int | None = None
            return
        chosen: Any = np.asarray(mask)
        shape = len(self), self._copies or (chosen.shape[1] if chosen.ndim == 2 else "n")
        if chosen.dtype != bool or chosen.shape != shape:
            raise InputError(
                f"`mask` must be bool of the shape ({shape[0]}, {shape[1]}), "
                f"not {chosen.dtype} of the shape {chosen.shape}"
            )
        if self._is_recurrent and self._copies:
            genomes, lanes = chosen.nonzero()
            self._memory.reshape(len(self), 2 * self._rows, -1)[genomes, :, lanes] = 0.0

    def _allocate(self, copies: int) -> None:
        if self._is_recurrent and self._copies is not None:
            raise InputError(
                f"each network has {self._copies} states, and `inputs` are for {copies}: "
                "call reset() first"
            )
        vectors = -(-copies // SIMD_WIDTH)
        work = vectors * len(self._compiled.sources)
        self._threads = max(1, min(available_threads(), work // _WORK_PER_THREAD))
        owners = len(self) if self._is_recurrent else self._threads
        self._memory = aligned_zeros((owners, 2, self._rows * vectors * SIMD_WIDTH), np.float64)
        self._copies = copies


@lean_kernel
def _activate(
    spans: Array,
    nodes: Array,
    sources: Array,
    weights: Array,
    inputs: int,
    memory: Array,
    given: Array,
    outputs: Array,
    thread: int,
    threads: int,
) -> None:
    """`memory` has a row for each recurrent network, or else one for each thread."""
    networks = Networks(spans, nodes, sources, weights, inputs)
    count, copies, width = outputs.shape
    lanes = -(-copies // SIMD_WIDTH) * SIMD_WIDTH
    for index in range(count * thread // threads, count * (thread + 1) // threads):
        own = memory[index if spans[index].recurrent else thread]
        for lane in range(copies):
            for number in range(inputs):
                own[0, (width + number) * lanes + lane] = given[index, lane, number]
        for first in range(0, copies, SIMD_WIDTH):
            active = (1 << min(copies - first, SIMD_WIDTH)) - 1
            forward(networks, spans[index], own, lanes, first, active)
        for lane in range(copies):
            for number in range(width):
                outputs[index, lane, number] = own[0, number * lanes + lane]
