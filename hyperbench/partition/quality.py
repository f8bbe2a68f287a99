"""How much a partitioning cuts."""

import numpy as np

from hyperbench.hypergraph import Hypergraph, Rows


def km1(hypergraph: Hypergraph, parts: np.ndarray) -> int:
    """The sum, over hyperedges, of the number of partitions that each touches, less one."""
    members = hypergraph.members
    one_hot = Rows(np.arange(len(parts) + 1, dtype=members.indptr.dtype), parts, int(parts.max()) + 1)
    touched = members.matrix(np.bool_) @ one_hot.matrix(np.bool_)
    return touched.nnz - int(np.count_nonzero(members.lengths()))
