"""x W^T + b, alone or fused with the activation that follows it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hyperbench.nn.cpu import layer_kernels
from hyperbench.nn.cpu.backend import array, fused
from hyperbench.nn.cpu.kernels import CACHED
from hyperbench.nn.cpu.layer_kernels import ELU, PLAIN, PRELU

LEAST_SLOPE = 1e-3
"""From here up, a PReLU's gradients can be recovered from its output."""
_NOTHING = np.empty((0, 0), np.float32)


def _suits(x: Tensor, weight: Tensor) -> bool:
    """BLAS is better with few outputs, and with a matrix too large for the cache."""
    outputs, inputs = weight.shape
    return (
        fused(x)
        and fused(weight)
        and x.shape[1:] == (inputs,)
        and outputs >= 16
        and outputs * inputs <= CACHED
    )


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if _suits(x, weight):
        return _Layer.apply(x, weight, bias, PLAIN, None)
    return functional.linear(x, weight, bias)


def linear_prelu(x: Tensor, weight: Tensor, bias: Tensor, slope: Tensor) -> Tensor:
    if _suits(x, weight) and slope.item() >= LEAST_SLOPE:
        return _Layer.apply(x, weight, bias, PRELU, slope)
    return functional.prelu(linear(x, weight, bias), slope)


def linear_elu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    if _suits(x, weight):
        return _Layer.apply(x, weight, bias, ELU, None)
    return functional.elu(linear(x, weight, bias))


class _Layer(torch.autograd.Function):
    """Small arrays are NumPy's here: its calls cost less than torch's, and a step makes hundreds."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, kind: int, slope: Tensor | None
    ) -> Tensor:
        y, shift = x.new_empty(x.shape[0], weight.shape[0]), _NOTHING if bias is None else array(bias)[None]
        ctx.activation = kind, 1.0 if slope is None else slope.item()
        layer_kernels.forward(
            array(x), array(weight), shift, *ctx.activation, torch.get_num_threads(), y.numpy()
        )
        # A plain layer does not need its output again, so callers may overwrite it.
        ctx.save_for_backward(x, weight, None if kind == PLAIN else y)
        return y

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight, y), wanted, workers = ctx.saved_tensors, ctx.needs_input_grad, torch.get_num_threads()
        given, of_x = array(grad), x.new_empty(x.shape) if wanted[0] else None
        of_weight = np.zeros((workers, *weight.shape), np.float32)
        sums = np.zeros((workers, 2, given.shape[1]), np.float32)
        read = given, array(x), array(weight), given if y is None else array(y)
        layer_kernels.backward(
            *read, *ctx.activation, of_weight, sums, _NOTHING if of_x is None else of_x.numpy()
        )
        of_bias, of_slope = sums.sum(0)
        return (
            of_x,
            torch.from_numpy(of_weight.sum(0)),
            torch.from_numpy(of_bias) if wanted[2] else None,
            None,
            torch.from_numpy(of_slope.sum(keepdims=True) / ctx.activation[1]) if wanted[4] else None,
        )
