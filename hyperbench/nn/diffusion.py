"""One round trip from nodes through their hyperedges, with a singleton hyperedge for each node."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from hyperbench.hypergraph import Hypergraph
from hyperbench.nn.cpu.backend import beside
from hyperbench.nn.sparse import Operator


@dataclass(frozen=True, eq=False)
class Smoothing:
    """`smoothing @ x`. Below, H and the degrees Dv include the singletons, which are never stored."""

    there: Operator
    back: Operator
    own: np.ndarray
    """For each node, the weight of its own row."""

    @classmethod
    def mean(cls, hypergraph: Hypergraph) -> "Smoothing":
        """Dv^-1 H De^-1 H^T."""
        share = 1 / _degrees(hypergraph)
        return cls(
            _means(hypergraph), Operator.scaled(hypergraph.memberships, hypergraph.members, share), share
        )

    @classmethod
    def symmetric(cls, hypergraph: Hypergraph) -> "Smoothing":
        """Dv^-1/2 H De^-1 H^T Dv^-1/2."""
        scale = _degrees(hypergraph) ** -0.5
        back = Operator.scaled(hypergraph.memberships, hypergraph.members, scale)
        return cls(_means(hypergraph, scale), back, scale * scale)

    @classmethod
    def by_member_degree(cls, hypergraph: Hypergraph) -> "Smoothing":
        """Dv^-1/2 H M^-1/2 De^-1 H^T, where M is the mean degree of each hyperedge's members."""
        there, degrees = _means(hypergraph), _degrees(hypergraph)
        members = np.maximum(there.matrix() @ degrees, 1) ** -0.5
        return cls(
            there,
            Operator.scaled(hypergraph.memberships, hypergraph.members, degrees**-0.5, members),
            1 / degrees,
        )

    def __matmul__(self, x: Tensor) -> Tensor:
        out = self.back @ (self.there @ x)
        return out.addcmul_(x[: len(out)], beside(self.own, x)[:, None])

    def narrow(self, nodes: np.ndarray) -> "tuple[Smoothing, np.ndarray]":
        """For these nodes alone; and the nodes that it then reads, which start with them."""
        back, hyperedges = self.back.narrow(nodes)
        there, read = self.there.narrow(hyperedges, nodes)
        return Smoothing(there, back, self.own[nodes]), read

    def power(self, rounds: int, x: Tensor) -> Tensor:
        for _ in range(rounds):
            x = self @ x
        return x


def _degrees(hypergraph: Hypergraph) -> np.ndarray:
    return hypergraph.degrees().astype(np.float32) + 1


def _means(hypergraph: Hypergraph, scale: np.ndarray | None = None) -> Operator:
    return Operator.scaled(
        hypergraph.members, hypergraph.memberships, 1 / np.maximum(hypergraph.sizes(), 1), scale
    )
