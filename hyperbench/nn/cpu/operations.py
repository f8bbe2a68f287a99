"""The kernels as differentiable operations. Each stands in for a plain formula beside its one caller."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from hyperbench.hypergraph import Hypergraph
from hyperbench.nn.cpu import kernels, layer_kernels, set_kernels
from hyperbench.nn.cpu.backend import array, empty
from hyperbench.nn.cpu.layer_kernels import NOTHING, PLAIN


def _block_sums(rows: int, *shape: int) -> np.ndarray:
    """Where a kernel leaves each block's part of a sum over `rows` rows."""
    return np.zeros((-(-rows // kernels.BLOCK), *shape), np.float32)


class Layer(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, kind: int, slope: Tensor | None
    ) -> Tensor:
        y, shift = empty(len(x), len(weight)), NOTHING if bias is None else array(bias)[None]
        ctx.activation, ctx.workers = (kind, 1.0 if slope is None else slope.item()), torch.get_num_threads()
        layer_kernels.forward(array(x), array(weight.T), shift, *ctx.activation, y.numpy(), ctx.workers)
        # A plain layer does not need its output again, so callers may overwrite it.
        ctx.save_for_backward(x, weight, None if kind == PLAIN else y)
        return y

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight, y), wanted = ctx.saved_tensors, ctx.needs_input_grad
        given, of_x = array(grad), empty(*x.shape) if wanted[0] else None
        sums = x.new_zeros(ctx.workers, 2 + x.shape[1], len(weight))
        read = given, array(x), array(weight), given if y is None else array(y)
        layer_kernels.backward(
            *read, *ctx.activation, sums.numpy(), NOTHING if of_x is None else of_x.numpy()
        )
        sums = sums.sum(0)
        of_slope = sums[1].sum(0, keepdim=True) / ctx.activation[1] if wanted[4] else None
        return of_x, sums[2:].T, sums[0] if wanted[2] else None, None, of_slope


class Activate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, slope: Tensor, rate: float, key: int, overwrite: bool) -> Tensor:
        x = x.detach().contiguous()
        out = x if overwrite else empty(*x.shape).copy_(x)
        kernels.activate(out.numpy(), array(slope), rate, key)
        ctx.save_for_backward(x, slope)
        ctx.dropout, ctx.rescale = (rate, key), (1 - rate) / slope if overwrite else 1
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, slope = ctx.saved_tensors
        out, sums = empty(*x.shape), _block_sums(len(x))
        kernels.unactivate(array(x), array(grad), array(slope), *ctx.dropout, sums, out.numpy())
        return out, torch.from_numpy(sums.sum(keepdims=True)) * ctx.rescale, None, None, None


class MeanPool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, h: Tensor, bias: Tensor, slope: Tensor, hypergraph: Hypergraph) -> Tensor:
        members, memberships = hypergraph.members, hypergraph.memberships
        q, out = empty(len(members), h.shape[1]), empty(*h.shape)
        ctx.rows = members.indptr, members.indices, memberships.indptr, memberships.indices
        ctx.activation = array(bias)[None], slope.item()
        kernels.pool(*ctx.rows, array(h), *ctx.activation, q.numpy(), out.numpy())
        ctx.save_for_backward(h, q)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        spent = ctx.saved_tensors
        h, q = map(array, spent)
        # Their gradients replace `h` and `q`. This turns any later use by autograd into an error.
        torch.autograd.graph.increment_version(spent)
        sums = _block_sums(max(len(q), len(h)), 2, h.shape[1])
        kernels.unpool(*ctx.rows, array(grad), h, *ctx.activation, q, sums)
        of_bias, of_slope = sums.sum(0)
        of_slope = of_slope.sum(keepdims=True)
        return torch.from_numpy(h), torch.from_numpy(of_bias), torch.from_numpy(of_slope), None


def by_partner(values: Tensor, shifts: list[int]) -> Tensor:
    """Values that were indexed by the row of `a`, indexed by the row of `b`."""
    return torch.stack([row.roll(shift) for row, shift in zip(values, shifts, strict=True)])


class ShiftedDots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, shifts: list[int]) -> tuple[Tensor, Tensor]:
        dots, squares = a.new_empty(len(shifts), len(a)), a.new_empty(2, len(a))
        kernels.shifted_dots(array(a), array(b), np.array(shifts), squares.numpy(), dots.numpy())
        ctx.save_for_backward(a, b)
        ctx.shifts = shifts
        return dots, squares

    @staticmethod
    def backward(ctx: Any, of_dots: Tensor, of_squares: Tensor) -> tuple[Tensor, Tensor, None]:
        a, b = map(array, ctx.saved_tensors)
        of_a, of_b = empty(*a.shape), empty(*b.shape)
        shifts, own = np.array(ctx.shifts), array(2 * of_squares)
        kernels.shifted_sums(a, b, shifts, own[0], array(of_dots), of_a.numpy())
        kernels.shifted_sums(b, a, -shifts, own[1], array(by_partner(of_dots, ctx.shifts)), of_b.numpy())
        return of_a, of_b, None


class ScaleHeads(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, factors: Tensor, shift: Tensor) -> Tensor:
        out, ctx.rows = empty(*x.shape), (-1, shift.shape[1])
        set_kernels.scale_heads(
            array(x).reshape(ctx.rows), array(factors), array(shift), out.numpy().reshape(ctx.rows)
        )
        ctx.save_for_backward(x, factors)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x, factors = ctx.saved_tensors
        of_x, of_factors = empty(*x.shape), x.new_empty(factors.shape)
        sums = _block_sums(len(x), factors.shape[1], ctx.rows[1])
        values, given, out = (array(each).reshape(ctx.rows) for each in (x, grad, of_x))
        set_kernels.unscale_heads(values, array(factors), given, of_factors.numpy(), sums, out)
        return of_x, of_factors, torch.from_numpy(sums.sum(0))


class Normalise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, other: Tensor | None, weight: Tensor, bias: Tensor) -> Tensor:
        out, added = empty(*x.shape), NOTHING if other is None else array(other)
        set_kernels.normalise(array(x), added, array(weight), array(bias), out.numpy())
        ctx.save_for_backward(x, other, weight)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, other, weight = ctx.saved_tensors
        out, sums = empty(*x.shape), _block_sums(len(x), 2, len(weight))
        added = NOTHING if other is None else array(other)
        set_kernels.unnormalise(array(x), added, array(weight), array(grad), sums, out.numpy())
        return out, None if other is None else out, *torch.from_numpy(sums.sum(0))
