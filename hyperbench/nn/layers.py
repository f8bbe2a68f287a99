"""Linear layers and activations."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hyperbench.nn.cpu import kernels
from hyperbench.nn.cpu.backend import array, beside, block_sums, draw_key, fused
from hyperbench.nn.linear import LEAST_SLOPE, linear, linear_elu
from hyperbench.nn.sparse import Operator


@dataclass(frozen=True, eq=False)
class Inputs:
    """Features, dense or sparse. Masking and shuffling wait for the first product, to save a copy."""

    values: Tensor | Operator
    columns: Tensor | None = None
    """A factor for each column."""
    order: Tensor | None = None
    """Row i is row `order[i]` of `values`."""

    @property
    def width(self) -> int:
        return self.values.rows.width if isinstance(self.values, Operator) else self.values.shape[1]

    def mask_columns(self, rate: float) -> "Inputs":
        return replace(self, columns=torch.rand(self.width) >= rate)

    def zero_rows(self, rows: np.ndarray) -> "Inputs":
        values = self.values
        kept = np.ones(len(values.rows) if isinstance(values, Operator) else len(values), np.float32)
        kept[rows] = 0
        if isinstance(values, Operator):
            return replace(self, values=values.scale_rows(kept))
        return replace(self, values=values * beside(kept, values)[:, None])

    def take(self, rows: np.ndarray) -> "Inputs":
        """Some rows, sparse if `values` is."""
        values, rows = self.values, rows if self.order is None else self.order.numpy()[rows]
        taken = Operator.of(values.matrix()[rows]) if isinstance(values, Operator) else values[rows]
        return Inputs(taken, self.columns)

    def rows(self, rows: np.ndarray | slice) -> Tensor:
        """Some rows of `values`, dense."""
        if isinstance(self.values, Operator):
            return torch.from_numpy(self.values.matrix()[rows].toarray())
        return self.values[rows]

    def project(self, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        """X W^T + b."""
        if self.columns is not None:
            weight = weight * self.columns.to(weight)
        if isinstance(self.values, Operator):
            out = self.values @ weight.T
            out = out if bias is None else out.add_(bias)
        else:
            out = linear(self.values, weight, bias)
        return out if self.order is None else out.index_select(0, self.order.to(out.device))

    def dense(self) -> Tensor:
        x = self.rows(slice(None))
        x = x if self.columns is None else x * self.columns.to(x)
        return x if self.order is None else x[self.order]


class Linear(nn.Linear):
    """torch's layer, on the faster product and also for `Inputs`."""

    def forward(self, x: Tensor | Inputs) -> Tensor:
        return (
            x.project(self.weight, self.bias) if isinstance(x, Inputs) else linear(x, self.weight, self.bias)
        )


def glorot(inputs: int, outputs: int, *, bias: bool = True) -> Linear:
    layer = Linear(inputs, outputs, bias)
    nn.init.xavier_uniform_(layer.weight)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


def stack(inputs: int, width: int, layers: int, *, bias: bool = True) -> nn.ModuleList:
    """A Glorot layer for each of an encoder's `layers`."""
    return nn.ModuleList(glorot(width if depth else inputs, width, bias=bias) for depth in range(layers))


def activate(x: Tensor, slope: Tensor | float = 0.0, dropout: float = 0.0, *, spent: bool = False) -> Tensor:
    """dropout(PReLU(x)) in one pass; the default slope makes it ReLU, and slope 1 dropout alone.

    `spent` promises that neither the caller nor a backward pass needs `x` again, so that it can be
    overwritten. A step is bound by memory traffic, and a buffer already in cache is the cheapest to write.
    """
    slope = slope if isinstance(slope, Tensor) else x.new_full((1,), slope)
    if not fused(x):
        return functional.dropout(functional.prelu(x, slope), dropout)
    # The backward pass must then recover what it needs from the output.
    recoverable = slope.item() >= (LEAST_SLOPE if slope.requires_grad else 0)
    return _Activate.apply(x, slope, float(dropout), draw_key() if dropout else 0, spent and recoverable)


class _Activate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, slope: Tensor, rate: float, key: int, overwrite: bool) -> Tensor:
        x = x.detach().contiguous()
        out = x if overwrite else x.clone()
        kernels.activate(out.numpy(), array(slope), rate, key)
        ctx.save_for_backward(x, slope)
        ctx.dropout, ctx.rescale = (rate, key), (1 - rate) / slope if overwrite else 1
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, slope = ctx.saved_tensors
        out, sums = torch.empty_like(x), block_sums(len(x))
        kernels.unactivate(array(x), array(grad), array(slope), *ctx.dropout, sums, out.numpy())
        return out, torch.from_numpy(sums.sum(keepdims=True)) * ctx.rescale, None, None, None


class ProjectionHead(nn.Module):
    """Linear-ELU-Linear."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.hidden, self.output = Linear(width, width), Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.output(linear_elu(x, self.hidden.weight, self.hidden.bias))
