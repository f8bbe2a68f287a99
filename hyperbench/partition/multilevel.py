"""Coarsen, partition, refine."""

import numpy as np

from hyperbench.hypergraph import Hypergraph
from hyperbench.partition.balance import settle
from hyperbench.partition.kahypar import mt_kahypar


def divide(hypergraph: Hypergraph, count: int) -> np.ndarray:
    members = hypergraph.members.take(np.flatnonzero(hypergraph.sizes() > 1))
    parts = mt_kahypar(members, count) if len(members) else np.full(hypergraph.num_nodes, -1, np.int32)
    return settle(parts, hypergraph.degrees(), count)
