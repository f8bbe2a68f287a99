"""Linear layers and activations."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hyperbench.nn.cpu.backend import beside, draw_key, fused
from hyperbench.nn.cpu.kernels import CACHED, chance
from hyperbench.nn.cpu.layer_kernels import ELU, PLAIN, PRELU
from hyperbench.nn.cpu.operations import Activate, Layer
from hyperbench.nn.sparse import Operator
from hyperbench.nn.views import drop_entries

LEAST_SLOPE = 1e-3
"""From here up, a PReLU's gradients can be recovered from its output."""


def _suits(x: Tensor, weight: Tensor) -> bool:
    """BLAS is better with few outputs, and with a matrix too large for the cache."""
    sized = len(weight) >= 16 and weight.numel() <= CACHED
    return sized and fused(x) and fused(weight) and x.shape[1:] == weight.shape[1:]


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if _suits(x, weight):
        return Layer.apply(x, weight, bias, PLAIN, None)
    return functional.linear(x, weight, bias)


def unit(x: Tensor) -> Tensor:
    """Rows of length 1, however short they were. Zero stays zero."""
    return functional.normalize(x, eps=1e-30)


def linear_prelu(x: Tensor, weight: Tensor, bias: Tensor, slope: Tensor) -> Tensor:
    if _suits(x, weight) and slope.item() >= LEAST_SLOPE:
        return Layer.apply(x, weight, bias, PRELU, slope)
    return functional.prelu(linear(x, weight, bias), slope)


def linear_elu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    if _suits(x, weight):
        return Layer.apply(x, weight, bias, ELU, None)
    return functional.elu(linear(x, weight, bias))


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

    def drop(self, rate: float, *, rescale: bool = True) -> "Inputs":
        """With single entries zeroed at this rate. `rescale` keeps their mean, as dropout does."""
        factors = torch.ones(self.width) if self.columns is None else self.columns
        if isinstance(self.values, Operator):
            factors = factors / (1 - rate) if rescale else factors
            return Inputs(drop_entries(self.values, rate), factors, self.order)
        return Inputs(
            activate(self.values, 1.0, rate), factors if rescale else factors * (1 - rate), self.order
        )

    def zero_rows(self, rows: np.ndarray) -> "Inputs":
        values = self.values
        kept = np.ones(len(values.rows) if isinstance(values, Operator) else len(values), np.float32)
        kept[rows] = 0
        if isinstance(values, Operator):
            return replace(self, values=Operator(values.rows, values.weights * kept[values.rows.owners()]))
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

    def dense(self) -> Tensor:
        x = self.rows(slice(None))
        x = x if self.columns is None else x * self.columns.to(x)
        return x if self.order is None else x[self.order]


def project(x: Tensor | Inputs, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`linear`, also of `Inputs`."""
    if isinstance(x, Tensor):
        return linear(x, weight, bias)
    if x.columns is not None:
        weight = weight * x.columns.to(weight)
    if isinstance(x.values, Operator):
        out = x.values @ weight.T
        out = out if bias is None else out.add_(bias)
    else:
        out = linear(x.values, weight, bias)
    return out if x.order is None else out.index_select(0, x.order.to(out.device))


class Linear(nn.Linear):
    """torch's layer, on the faster product and also for `Inputs`."""

    def forward(self, x: Tensor | Inputs) -> Tensor:
        return project(x, self.weight, self.bias)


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
    key = draw_key() if dropout else 0
    if fused(x):
        # If `x` is overwritten, the backward pass must recover what it needs from the output.
        recoverable = slope.item() >= (LEAST_SLOPE if slope.requires_grad else 0)
        return Activate.apply(x, slope, float(dropout), key, spent and recoverable)
    x = functional.prelu(x, slope)
    if not (dropout and x.is_cpu):
        return functional.dropout(x, dropout)
    kept = chance(np.arange(x.numel()), key) >= int(dropout * 2**32)  # The kernel's own mask.
    return x * torch.from_numpy(kept).view(x.shape) / (1 - dropout)


class ProjectionHead(nn.Module):
    """Linear-ELU-Linear."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.hidden, self.output = Linear(width, width), Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.output(linear_elu(x, self.hidden.weight, self.hidden.bias))
