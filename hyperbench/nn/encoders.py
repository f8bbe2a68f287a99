"""Encoders: a `Part` in, a row per node out. H is the incidence matrix, Dv and De the degrees and sizes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hyperbench.nn.diffusion import Smoothing
from hyperbench.nn.layers import Linear, activate, glorot, linear, linear_prelu, stack
from hyperbench.nn.part import Part
from hyperbench.nn.sparse import mean_pool
from hyperbench.nn.views import normalised_adjacency


class Encoder(nn.Module):
    """Subclasses are made as `Encoder(inputs, width, layers, dropout)`."""

    copies = 4
    """Rows of `width` floats that a layer keeps for each node while training, to estimate memory."""
    on_graph = False
    """Whether it works on the clique expansion."""

    def __init__(self, inputs: int, width: int = 128, layers: int = 2, dropout: float = 0.0) -> None:
        super().__init__()
        self.width, self.dropout = width, dropout
        self.build(inputs, width, layers)

    def build(self, inputs: int, width: int, layers: int) -> None:
        """Make the parameters; by default, one Glorot matrix a layer."""
        self.linears = stack(inputs, width, layers, bias=False)

    def activate(self, x: Tensor, slope: Tensor | float = 0.0, *, last: bool = False) -> Tensor:
        """PReLU, then dropout unless this is the output. It may overwrite `x`."""
        return activate(x, slope, self.dropout if self.training and not last else 0.0, spent=True)

    def only(self, part: Part, nodes: np.ndarray) -> Callable[[Part], Tensor]:
        """`lambda part: self(part)[nodes]`, prepared for many calls on this part."""
        return lambda part: self(part)[nodes]


class Routed(Encoder):
    """An encoder whose rows meet only in a fixed chain of sparse products, its routes.

    A route can `narrow` itself to some output rows, so `only` computes nothing that `nodes` do not depend on.
    """

    def routes(self, part: Part) -> list[Any]:
        raise NotImplementedError

    def along(self, x: Any, routes: list[Any]) -> Tensor:
        """The output, from `Inputs` with a row for each that the first route reads."""
        raise NotImplementedError

    def forward(self, part: Part) -> Tensor:
        return self.along(part.inputs, self.routes(part))

    def only(self, part: Part, nodes: np.ndarray) -> Callable[[Part], Tensor]:
        routes: list[Any] = []
        for route in reversed(self.routes(part)):
            narrowed, nodes = route.narrow(nodes)
            routes.insert(0, narrowed)
        inputs = part.inputs.take(nodes)
        return lambda part: self.along(inputs, routes)


class MeanPool(Encoder):
    """PCL's: q = PReLU(mean of W1 x over members + b1), x' = PReLU(mean of W2 q over hyperedges + b2)."""

    def build(self, inputs: int, width: int, layers: int) -> None:
        super().build(inputs, width, layers)
        self.biases = nn.Parameter(torch.zeros(layers, width))
        self.returns = stack(width, width, layers)
        self.slope = nn.Parameter(torch.tensor([0.25]))

    def states(self, part: Part) -> tuple[Tensor, Tensor]:
        """The output, and the last layer's W1 x, from which its hyperedge states follow."""
        x: Any = part.inputs
        back: Any
        for there, bias, back in zip(self.linears, self.biases, self.returns, strict=True):
            h = there(x)
            x = linear_prelu(
                mean_pool(h, bias, self.slope, part.hypergraph), back.weight, back.bias, self.slope
            )
            if self.training and self.dropout:
                x = activate(x, 1.0, self.dropout)
        return x, h

    def forward(self, part: Part) -> Tensor:
        return self.states(part)[0]


class Mlp(Routed):
    """Linear-ReLU-Dropout for each layer, on the features alone."""

    def build(self, inputs: int, width: int, layers: int) -> None:
        self.linears = nn.ModuleList(Linear(width if depth else inputs, width) for depth in range(layers))

    def routes(self, part: Part) -> list[Any]:
        return []

    def along(self, x: Any, routes: list[Any]) -> Tensor:
        for layer in self.linears:
            x = self.activate(layer(x))
        return x


class Gcn(Routed):
    """ReLU(D^-1/2 (A + I) D^-1/2 X W + b)."""

    on_graph = True
    slopes: Any
    """Of each layer's activation."""

    def build(self, inputs: int, width: int, layers: int) -> None:
        super().build(inputs, width, layers)
        self.biases, self.slopes = nn.Parameter(torch.zeros(layers, width)), [0.0] * layers

    def routes(self, part: Part) -> list[Any]:
        return [part.derived(normalised_adjacency, of_graph=True)] * len(self.linears)

    def along(self, x: Any, routes: list[Any]) -> Tensor:
        for layer, route, bias, slope in zip(self.linears, routes, self.biases, self.slopes, strict=True):
            x = self.activate((route @ layer(x)).add_(bias), slope, last=layer is self.linears[-1])
        return x


class PreluGcn(Gcn):
    """With a PReLU for each layer in place of the ReLU."""

    def build(self, inputs: int, width: int, layers: int) -> None:
        super().build(inputs, width, layers)
        self.slopes = nn.Parameter(torch.full((layers, 1), 0.25))


class Hgnn(Gcn):
    """ReLU(Dv^-1/2 H De^-1 H^T Dv^-1/2 X W + b), with singleton hyperedges."""

    on_graph = False

    def routes(self, part: Part) -> list[Any]:
        return [part.derived(Smoothing.symmetric)] * len(self.linears)


class UniGcnII(Routed):
    """x0 = ReLU(Linear x); h = 0.9 m + 0.1 x0; x' = ReLU((1 - b) h + b W h), b = ln(1 + 0.5 / layer).

    m sums a node's hyperedge means, each over sqrt(its degree x the members' mean degree).
    Dropout also applies to the input.
    """

    copies = 6
    last_slope = 0.0
    """Of the output's activation."""

    def build(self, inputs: int, width: int, layers: int) -> None:
        self.first = glorot(inputs, width)
        super().build(width, width, layers)

    def routes(self, part: Part) -> list[Any]:
        return [part.derived(Smoothing.by_member_degree)] * len(self.linears)

    def along(self, x: Any, routes: list[Any]) -> Tensor:
        x = x.drop(self.dropout) if self.training and self.dropout else x
        x = start = self.activate(self.first(x))
        for depth, (layer, route) in enumerate(zip(self.linears, routes, strict=True), 1):
            share = math.log(1 + 0.5 / depth)
            # The identity and the factor 0.9 are folded into the small matrix, which saves passes over h.
            identity = torch.eye(self.width, device=x.device, dtype=x.dtype)
            weight = 0.9 * identity.lerp(layer.get_parameter("weight"), share)
            h = route @ x
            h.add_(start[: len(h)], alpha=0.1 / 0.9)
            last = depth == len(self.linears)
            x = self.activate(linear(h, weight), self.last_slope if last else 0.0, last=last)
        return x


class LinearUniGcnII(UniGcnII):
    """Without the last ReLU."""

    last_slope = 1.0


class Borrowed(Encoder):
    """A user's module that is called the PyG way, as `module(x, hyperedge_index)`."""

    copies = 16

    def __init__(self, module: nn.Module, width: int) -> None:
        nn.Module.__init__(self)
        self.module, self.width = module, width

    def forward(self, part: Part) -> Tensor:
        return self.module(part.x, part.hyperedge_index)
