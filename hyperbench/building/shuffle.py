"""New ids in a random order, so that an id says nothing of a node or a hyperedge."""

import numpy as np

from hyperbench.hypergraph import Hypergraph, index_dtype
from hyperbench.support import draws


class Shuffle:
    """An `order` gives the source's id for each new id; `nodes` and `hyperedges` give the reverse."""

    def __init__(self, source: Hypergraph) -> None:
        self.node_order, self.nodes = permutation(source.num_nodes, "nodes")
        self.hyperedge_order, self.hyperedges = permutation(source.num_hyperedges, "hyperedges")

    def hypergraph(self, source: Hypergraph) -> Hypergraph:
        return self.incidences(source.members.indices, source.members.owners(), self.hyperedges)

    def incidences(self, nodes: np.ndarray, hyperedges: np.ndarray, new_ids: np.ndarray) -> Hypergraph:
        """Of the source's nodes, in hyperedges that get `new_ids`."""
        return Hypergraph.from_incidences(
            self.nodes[nodes], new_ids[hyperedges], len(self.nodes), len(new_ids)
        )


def permutation(count: int, kind: str) -> tuple[np.ndarray, np.ndarray]:
    """An order, and its inverse."""
    order = draws.permutation(count, "shuffle", kind).astype(index_dtype(count))
    inverse = np.empty_like(order)
    inverse[order] = np.arange(count, dtype=order.dtype)
    return order, inverse
