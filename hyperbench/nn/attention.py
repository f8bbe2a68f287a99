"""Encoders that weigh their neighbours by attention."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hyperbench.errors import HyperbenchError
from hyperbench.hypergraph import Hypergraph, Rows
from hyperbench.nn.cpu.backend import beside, fused
from hyperbench.nn.cpu.operations import Normalise, ScaleHeads
from hyperbench.nn.encoders import Routed
from hyperbench.nn.layers import Inputs, Linear, activate, glorot, project
from hyperbench.nn.part import Part
from hyperbench.nn.sparse import Operator, Pattern
from hyperbench.nn.views import with_loops, with_singletons

_SEED_HEADS = 4
_SCORE_RANGE = 60
"""Scores further than this below the largest count as this far below, so that no softmax is 0 / 0."""


class _Neighbourhoods:
    """Each node's neighbours and itself, with the two ends of each entry."""

    def __init__(self, rows: Rows) -> None:
        self.pattern = Pattern(rows)
        self.ends = np.stack([rows.owners(), rows.indices], dtype=np.int64)

    @classmethod
    def of(cls, graph: Rows) -> "_Neighbourhoods":
        return cls(with_loops(graph))

    def narrow(self, nodes: np.ndarray) -> "tuple[_Neighbourhoods, np.ndarray]":
        narrowed, read = Operator.of(self.pattern.rows.matrix()).narrow(nodes, nodes)
        return _Neighbourhoods(narrowed.rows), read


class Gat(Routed):
    """ELU of b + the sum of W x_j over neighbours and self, by softmax(LeakyReLU(a . [W x_i, W x_j]))."""

    on_graph = True
    copies = 6

    def build(self, inputs: int, width: int, layers: int) -> None:
        super().build(inputs, width, layers)
        self.scorers = nn.ModuleList(glorot(width, 2, bias=False) for _ in range(layers))
        self.biases = nn.Parameter(torch.zeros(layers, width))

    def routes(self, part: Part) -> list[Any]:
        return [part.derived(_Neighbourhoods.of, of_graph=True)] * len(self.linears)

    def along(self, x: Any, routes: list[Any]) -> Tensor:
        for layer, scorer, bias, route in zip(self.linears, self.scorers, self.biases, routes, strict=True):
            h, pattern = layer(x), route.pattern
            targets, sources = beside(route.ends, h)
            own, other = scorer(h).T.contiguous()
            scores = functional.leaky_relu(own.index_select(0, targets) + other.index_select(0, sources), 0.2)
            largest = torch.segment_reduce(scores.detach(), "max", offsets=beside(pattern.rows.indptr, h))
            weights = (scores - largest.index_select(0, targets)).exp()
            totals = h.new_zeros(len(largest)).index_add(0, targets, weights)
            x = functional.elu(pattern.weighted_sum(weights / totals.index_select(0, targets), h).add_(bias))
            if layer is not self.linears[-1]:
                x = self.activate(x, 1.0)
        return x


class SeedAttention(nn.Module):
    """y = LayerNorm(t + sum of V x by softmax(LeakyReLU(t . K x))); out = LayerNorm(y + ReLU(MLP y)).

    A score depends on the member alone, so the softmax is one sparse product over another.
    """

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        if width % _SEED_HEADS:
            raise HyperbenchError(f"The width must be a multiple of the {_SEED_HEADS} attention heads.")
        self.keys, self.values = glorot(inputs, width), glorot(inputs, width)
        self.seed = nn.Parameter(nn.init.xavier_uniform_(torch.empty(_SEED_HEADS, width // _SEED_HEADS)))
        self.hidden, self.output = Linear(width, width), Linear(width, width)
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, x: Tensor | Inputs, sets: Operator) -> Tensor:
        # t . K x is (K^T t) . x: one column a head, where the keys would take the whole width.
        weight = (self.keys.weight.view(*self.seed.shape, -1) * self.seed[:, :, None]).sum(1)
        bias = (self.keys.bias.view(self.seed.shape) * self.seed).sum(1)
        scores = functional.leaky_relu(project(x, weight, bias), 0.2)
        weights = (scores - scores.detach().amax(0)).clamp_min(-_SCORE_RANGE).exp()
        sums = sets @ _scale_heads(self.values(x), weights, torch.zeros_like(self.seed))
        # The reciprocal, in a form whose gradient does not square a tiny sum.
        shares = (sets @ weights).clamp_min(1e-30).log().neg().exp()
        y = _normalise(self.first_norm, _scale_heads(sums, shares, self.seed))
        change = activate(self.output(activate(self.hidden(y), spent=True)), spent=True)
        return _normalise(self.second_norm, y, change)


def _scale_heads(x: Tensor, factors: Tensor, shift: Tensor) -> Tensor:
    """Each head's columns times its column of `factors`, plus its row of `shift`."""
    if fused(x):
        return ScaleHeads.apply(x, factors, shift)
    return torch.addcmul(shift, x.view(-1, *shift.shape), factors[:, :, None]).flatten(1)


def _normalise(norm: nn.LayerNorm, x: Tensor, other: Tensor | None = None) -> Tensor:
    if fused(x):
        return Normalise.apply(x, other, norm.weight, norm.bias)
    return norm(x if other is None else x + other)


def _sums(hypergraph: Hypergraph) -> tuple[Operator, Operator]:
    whole = with_singletons(hypergraph)
    there = Operator.scaled(whole.members, whole.memberships)
    return there, there.transpose


class AllSet(Routed):
    """AllSetTransformer: `SeedAttention` from nodes to hyperedges and back, with ReLU and dropout between."""

    copies = 40

    def build(self, inputs: int, width: int, layers: int) -> None:
        self.steps = nn.ModuleList(SeedAttention(width if i else inputs, width) for i in range(2 * layers))

    def routes(self, part: Part) -> list[Any]:
        return [*part.derived(_sums)] * (len(self.steps) // 2)

    def along(self, x: Any, routes: list[Any]) -> Tensor:
        for i, (step, route) in enumerate(zip(self.steps, routes, strict=True)):
            x = step(self.activate(x) if i else x, route)
        return x
