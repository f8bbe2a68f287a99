"""Sparse matrix times dense matrix, with the transposed CSR as its backward pass: no gather and scatter."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn import functional

from hyperbench.hypergraph import Hypergraph, Rows
from hyperbench.nn.cpu import kernels
from hyperbench.nn.cpu.backend import array, beside, empty, fused
from hyperbench.nn.cpu.operations import MeanPool


@dataclass(frozen=True, eq=False)
class Operator:
    """A constant sparse matrix: `operator @ x` is differentiable in `x`."""

    rows: Rows
    weights: np.ndarray
    """float32, one per entry."""
    make_transpose: "Callable[[], Operator] | None" = None
    """For a matrix whose transpose is cheaper to come by than a sort."""

    @classmethod
    def of(cls, matrix: sp.csr_array) -> "Operator":
        return cls(Rows.of(matrix), matrix.data.astype(np.float32, copy=False))

    @classmethod
    def scaled(
        cls, rows: Rows, transposed: Rows, left: np.ndarray | None = None, right: np.ndarray | None = None
    ) -> "Operator":
        """diag(left) A diag(right), for the 0/1 matrix A given in both directions."""
        if left is None:
            weights = np.ones(len(rows.indices), np.float32)
        else:
            weights = np.repeat(left.astype(np.float32), rows.lengths())
        if right is not None:
            weights *= right.astype(np.float32).take(rows.indices)
        return cls(rows, weights, lambda: cls.scaled(transposed, rows, right, left))

    @classmethod
    def mean(cls, rows: Rows, transposed: Rows) -> "Operator":
        """The mean over each row's entries; zero for an empty row."""
        return cls.scaled(rows, transposed, 1 / np.maximum(rows.lengths(), 1))

    @cached_property
    def transpose(self) -> "Operator":
        return self.make_transpose() if self.make_transpose else Operator.of(self.matrix().T.tocsr())

    def narrow(self, rows: np.ndarray, first: np.ndarray | None = None) -> "tuple[Operator, np.ndarray]":
        """These rows, over only the columns that they read; and those columns, which start with `first`."""
        matrix, read = self.matrix()[rows], np.zeros(self.rows.width, bool)
        first = rows[:0] if first is None else first
        read[matrix.indices] = True
        read[first] = False
        columns = np.concatenate([first, np.flatnonzero(read)])
        return Operator.of(matrix[:, columns]), columns

    def matrix(self) -> sp.csr_array:
        shape = (len(self.rows), self.rows.width)
        return sp.csr_array((self.weights, self.rows.indices, self.rows.indptr), shape=shape)

    def __matmul__(self, x: Tensor) -> Tensor:
        return _Product.apply(x, self)


def _multiply(rows: Rows, weights: Tensor, x: Tensor) -> Tensor:
    if len(x) != rows.width:  # The kernel checks no bounds.
        raise ValueError(f"Expected {rows.width} rows, got {len(x)}.")
    if not fused(x):
        indices, starts = beside(rows.indices, x), beside(rows.indptr[:-1], x)
        return functional.embedding_bag(indices, x, starts, mode="sum", per_sample_weights=weights.to(x))
    out = empty(len(rows), x.shape[1])
    kernels.gather(rows.indptr, rows.indices, array(weights), array(x), out.numpy())
    return out


def _entry_dots(rows: Rows, a: Tensor, b: Tensor) -> Tensor:
    if not fused(a):
        return (a[beside(rows.owners(), a)] * b[beside(rows.indices, a)]).sum(1)
    out = a.new_empty(len(rows.indices))
    kernels.entry_dots(rows.indptr, rows.indices, array(a), array(b), out.numpy())
    return out


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, operator: Operator) -> Tensor:
        ctx.operator = operator
        return _multiply(operator.rows, torch.from_numpy(operator.weights), x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return ctx.operator.transpose @ grad, None


@dataclass(frozen=True, eq=False)
class Pattern:
    """The positions of a sparse matrix whose values are learned or computed."""

    rows: Rows

    @cached_property
    def transposition(self) -> tuple[Rows, np.ndarray]:
        """The transposed rows, and the position here of each of their entries."""
        entries = self.rows.matrix(np.bool_)
        entries.data = np.arange(entries.nnz)
        transposed = entries.T.tocsr()
        return Rows.of(transposed), transposed.data

    def weighted_sum(self, weights: Tensor, x: Tensor) -> Tensor:
        """For each row i, the sum over its entries (i, j) of weight x x[j]."""
        return _WeightedSum.apply(weights, x, self)

    def dots(self, a: Tensor, b: Tensor) -> Tensor:
        """For each entry (i, j), a[i] . b[j]."""
        return _Dots.apply(a, b, self)

    def transposed_sum(self, weights: Tensor, x: Tensor) -> Tensor:
        rows, positions = self.transposition
        return _multiply(rows, weights.index_select(0, beside(positions, x)), x)


class _WeightedSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weights: Tensor, x: Tensor, pattern: Pattern) -> Tensor:
        ctx.pattern = pattern
        ctx.save_for_backward(weights, x)
        return _multiply(pattern.rows, weights, x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        weights, x = ctx.saved_tensors
        return _entry_dots(ctx.pattern.rows, grad, x), ctx.pattern.transposed_sum(weights, grad), None


class _Dots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, pattern: Pattern) -> Tensor:
        ctx.pattern = pattern
        ctx.save_for_backward(a, b)
        return _entry_dots(pattern.rows, a, b)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        a, b = ctx.saved_tensors
        return _multiply(ctx.pattern.rows, grad, b), ctx.pattern.transposed_sum(grad, a), None


def mean_pool(h: Tensor, bias: Tensor, slope: Tensor, hypergraph: Hypergraph) -> Tensor:
    """For each node, the mean over its hyperedges of PReLU(the mean of `h` over the members + bias).

    Each node also counts as a hyperedge of its own, which is added in place and never stored.
    The backward pass may overwrite `h`.
    """
    if fused(h):
        return MeanPool.apply(h, bias, slope, hypergraph)
    states = functional.prelu(Operator.mean(hypergraph.members, hypergraph.memberships) @ h + bias, slope)
    total = Operator.scaled(hypergraph.memberships, hypergraph.members) @ states
    return (total + functional.prelu(h + bias, slope)) / beside(hypergraph.degrees() + 1.0, h)[:, None]
