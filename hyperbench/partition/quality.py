"""How much a partitioning cuts."""

import numpy as np

from hyperbench.hypergraph import Hypergraph, chunks


def km1(hypergraph: Hypergraph, parts: np.ndarray) -> int:
    """The sum, over hyperedges, of the number of partitions that each touches, less one."""
    total, count = 0, int(parts.max()) + 1
    for chunk in chunks(hypergraph.num_hyperedges, 1 << 20):
        rows = hypergraph.members.take(np.arange(chunk.start, chunk.stop))
        touches = np.sort(rows.owners().astype(np.int64) * count + parts[rows.indices])
        total += int(np.count_nonzero(np.diff(touches, prepend=-1)) - np.count_nonzero(rows.lengths()))
    return total
