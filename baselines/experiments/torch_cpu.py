"""A dense layer, an LSTM and Muon, with PyTorch's mathematics and faster on a CPU.

In float32 they use the kernels of `matmul.py` and `fused_lstm.py`. In bfloat16, and on any other
device, they are PyTorch's own layers. Where those take a concatenation, these take its parts.
"""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from panda_env._util.jit import Array
from panda_env._util.matmul import product, sum_of_products
from panda_env._util.threads import available_threads
from panda_env.baselines.experiments import fused_lstm
from panda_env.baselines.experiments.fused_lstm import Pair

LstmState = tuple[Tensor, Tensor]  # h and c, each (1, sequences, size)

_NEWTON_SCHULZ = 3.4445, -4.775, 2.0315  # the coefficients of Muon's quintic polynomial
_ITERATIONS = 5
_LARGE_BLOCK = 30 * 2**20
_threads = ContextVar("threads", default=1)


@contextmanager
def tuned() -> Iterator[None]:
    """Train within this."""
    # glibc keeps up to twice the largest block that was freed, and returns the rest to the system.
    # After this one, a minibatch no longer pays for its pages anew.
    np.empty(_LARGE_BLOCK, np.uint8)
    count = torch.get_num_threads()
    token = _threads.set(min(count, available_threads()))
    torch.set_num_threads(count if has_bfloat16() else 1)  # or they would spin beside the kernels'
    try:
        yield
    finally:
        torch.set_num_threads(count)
        _threads.reset(token)


def has_bfloat16() -> bool:
    """bfloat16 speeds training up only where the processor has instructions for it."""
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def autocast(device: torch.device) -> torch.autocast:
    return torch.autocast("cpu", torch.bfloat16, enabled=device.type == "cpu" and has_bfloat16())


def _uses_kernels(tensor: Tensor) -> bool:
    return tensor.is_cpu and not torch.is_autocast_enabled("cpu")


class LinearReLU(nn.Linear):
    def forward(self, parts: Sequence[Tensor]) -> Tensor:  # type: ignore[override]
        if not _uses_kernels(parts[0]):
            return super().forward(torch.cat(list(parts), -1)).relu()
        rows: Tensor = _affine(self.weight, self.bias, *(x.flatten(0, -2) for x in parts))
        return rows.relu_().view(*parts[0].shape[:-1], -1)


class _Affine(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *given: Tensor) -> Tensor:
        weight, bias, *ctx.parts = map(_array, given)
        ctx.weights = _split_like(weight, ctx.parts)
        factors = [(x, weight.T) for x, weight in zip(ctx.parts, ctx.weights, strict=True)]
        return torch.from_numpy(sum_of_products(factors, bias, _threads.get()))

    @staticmethod
    def backward(ctx: Any, *given: Tensor) -> tuple[Tensor, ...]:
        gradient, threads = _array(given[0]), _threads.get()
        d_weight = np.vstack([product(x.T, gradient, threads) for x in ctx.parts]).T
        d_parts = (torch.from_numpy(product(gradient, each, threads)) for each in ctx.weights)
        return torch.from_numpy(d_weight), given[0].sum(0), *d_parts


class LSTM(nn.LSTM):
    """Of one layer. No gradient passes through the state, in or out."""

    def forward(self, parts: Sequence[Tensor], state: LstmState) -> tuple[Tensor, LstmState]:  # type: ignore[override]
        if not _uses_kernels(parts[0]):
            contiguous = state[0].contiguous(), state[1].contiguous()
            return super().forward(torch.cat(list(parts), -1), contiguous)
        weights = self.weight_ih_l0, self.weight_hh_l0, self.bias_ih_l0, self.bias_hh_l0
        first = _array(state[0])[0], _array(state[1])[0]
        hidden, last_c = _recurrence(torch.is_grad_enabled(), first, *weights, *parts)
        return hidden, (hidden[-1:].detach(), last_c[None])


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, learns: bool, state: Pair, *given: Tensor) -> tuple[Tensor, ...]:
        w_input, w_hidden, b_input, b_hidden, *ctx.parts = map(_array, given)
        ctx.weights, bias = (w_input, w_hidden), b_input + b_hidden
        ctx.tape = fused_lstm.forward(ctx.parts, state, ctx.weights, bias, learns, _threads.get())
        ctx.mark_non_differentiable(last_c := torch.from_numpy(ctx.tape.last_c))
        return torch.from_numpy(ctx.tape.hidden), last_c

    @staticmethod
    def backward(ctx: Any, *given: Tensor) -> tuple[Tensor | None, ...]:
        d_x, d_weight, d_bias = fused_lstm.backward(
            ctx.tape, _array(given[0]), ctx.weights, _threads.get()
        )
        d_weights = *_split_like(d_weight, ctx.weights), d_bias, d_bias.copy()
        return None, None, *map(torch.from_numpy, (*d_weights, *_split_like(d_x, ctx.parts)))


_affine: Callable[..., Any] = _Affine.apply
_recurrence: Callable[..., Any] = _Recurrence.apply


def _array(tensor: Tensor) -> Array:
    return tensor.detach().numpy()


def _split_like(whole: Array, parts: Sequence[Array]) -> list[Array]:
    edges = itertools.accumulate((part.shape[-1] for part in parts), initial=0)
    return [whole[..., low:high] for low, high in itertools.pairwise(edges)]


class Muon(torch.optim.Optimizer):
    """PyTorch's computes in bfloat16, which most processors emulate."""

    def __init__(self, matrices: Iterable[Tensor], weight_decay: float, momentum: float) -> None:
        super().__init__(matrices, {"lr": 0.0, "weight_decay": weight_decay, "momentum": momentum})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            lr, momentum = group["lr"], group["momentum"]
            for weight in group["params"]:
                average = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                average.lerp_(weight.grad, 1 - momentum)
                nesterov = weight.grad.lerp(average, momentum)
                update = _orthogonalised(nesterov / nesterov.norm().clamp(min=1e-7))
                scale = max(1, weight.shape[0] / weight.shape[1]) ** 0.5
                weight.mul_(1 - lr * group["weight_decay"])
                weight.sub_(update, alpha=lr * scale)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Its singular values, of at most 1, near 1. The iteration runs on the smaller Gram matrix."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    (a, b, c), gram = _NEWTON_SCHULZ, _product(matrix, matrix.T)
    factors: list[Tensor] = []
    for iteration in range(_ITERATIONS):
        if iteration:
            gram = _product(_product(factors[-1], gram), factors[-1])
        factors.append(torch.add(b * gram, _product(gram, gram), alpha=c))
        factors[-1].diagonal().add_(a)
    return _product(functools.reduce(_product, reversed(factors)), matrix)


def _product(left: Tensor, right: Tensor) -> Tensor:
    if _uses_kernels(left):
        return torch.from_numpy(product(left.numpy(), right.numpy()))
    return left @ right
