"""Nodes to hyperedges and back, by means: the sparse half of a PCL layer, as one fused operation."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from hyperbench.hypergraph import Hypergraph
from hyperbench.nn.cpu import kernels
from hyperbench.nn.cpu.backend import array, beside, block_sums, fused
from hyperbench.nn.sparse import Operator


def mean_pool(h: Tensor, bias: Tensor, slope: Tensor, hypergraph: Hypergraph) -> Tensor:
    """For each node, the mean over its hyperedges of PReLU(the mean of `h` over the members + bias).

    Each node also counts as a hyperedge of its own, which is added in place and never stored.
    The backward pass may overwrite `h`.
    """
    if fused(h):
        return _MeanPool.apply(h, bias, slope, hypergraph)
    states = functional.prelu(Operator.mean(hypergraph.members, hypergraph.memberships) @ h + bias, slope)
    total = Operator.scaled(hypergraph.memberships, hypergraph.members) @ states
    return (total + functional.prelu(h + bias, slope)) / beside(hypergraph.degrees() + 1.0, h)[:, None]


class _MeanPool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, h: Tensor, bias: Tensor, slope: Tensor, hypergraph: Hypergraph) -> Tensor:
        members, memberships = hypergraph.members, hypergraph.memberships
        q, out = h.new_empty(len(members), h.shape[1]), h.new_empty(h.shape)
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
        sums = block_sums(max(len(q), len(h)), 2, h.shape[1])
        kernels.unpool(*ctx.rows, array(grad), h, *ctx.activation, q, sums)
        of_bias, of_slope = sums.sum(0)
        of_slope = of_slope.sum(keepdims=True)
        return torch.from_numpy(h), torch.from_numpy(of_bias), torch.from_numpy(of_slope), None
