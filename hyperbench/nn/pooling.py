"""Nodes to hyperedges and back, by means: the sparse half of a PCL layer, as one fused operation."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hyperbench.hypergraph import Hypergraph
from hyperbench.nn import kernels
from hyperbench.nn.aggregation import Operator
from hyperbench.nn.backend import array, beside, block_sums, fused


def hyperedge_means(h: Tensor, hypergraph: Hypergraph) -> Tensor:
    return Operator.mean(hypergraph.members, hypergraph.memberships) @ h


def mean_pool(h: Tensor, bias: Tensor, slope: Tensor, hypergraph: Hypergraph) -> Tensor:
    """For each node, the mean over its hyperedges of PReLU(the mean of `h` over the members + bias).

    Each node also counts as a hyperedge of its own, which is added in place and never stored.
    The backward pass may overwrite `h`.
    """
    if fused(h):
        return _MeanPool.apply(h, bias, slope, hypergraph)
    states = functional.prelu(hyperedge_means(h, hypergraph) + bias, slope)
    total = Operator.scaled(hypergraph.memberships, hypergraph.members) @ states
    return (total + functional.prelu(h + bias, slope)) / beside(hypergraph.degrees() + 1.0, h)[:, None]


class _MeanPool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, h: Tensor, bias: Tensor, slope: Tensor, hypergraph: Hypergraph) -> Tensor:
        q, out, rows = hyperedge_means(h, hypergraph), h.new_empty(h.shape), hypergraph.memberships
        kernels.pool(rows.indptr, rows.indices, q.numpy(), array(h), array(bias), array(slope), out.numpy())
        ctx.save_for_backward(q, h, bias, slope)
        ctx.hypergraph = hypergraph
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        spent = ctx.saved_tensors[:2]
        q, h, bias, slope = map(array, ctx.saved_tensors)
        # Their gradients replace `q` and `h`. This turns any later use by autograd into an error.
        torch.autograd.graph.increment_version(spent)
        members, memberships = ctx.hypergraph.members, ctx.hypergraph.memberships
        shares = 1 / (memberships.lengths() + 1).astype(np.float32)
        given, sums = array(grad), block_sums(max(len(q), len(h)), len(bias) + 1)
        kernels.unpool_hyperedges(members.indptr, members.indices, shares, given, q, bias, slope, sums)
        kernels.unpool_nodes(memberships.indptr, memberships.indices, given, q, h, bias, slope, sums)
        totals = torch.from_numpy(sums.sum(0))
        return torch.from_numpy(h), totals[:-1], totals[-1:], None
