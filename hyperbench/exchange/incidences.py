"""A hypergraph's incidences, a chunk at a time."""

from collections.abc import Iterator

import numpy as np

from hyperbench.hypergraph import Hypergraph

CHUNK = 1 << 20


def incidence_chunks(hypergraph: Hypergraph) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Parallel nodes and hyperedges, by hyperedge. A chunk has whole hyperedges, and about a million rows."""
    indptr, indices = hypergraph.members.indptr, hypergraph.members.indices
    marks = np.arange(0, len(indices), CHUNK, dtype=indptr.dtype)
    starts = np.unique(np.searchsorted(indptr, marks, side="right") - 1)
    for start, stop in zip(starts, [*starts[1:], hypergraph.num_hyperedges], strict=True):
        hyperedges = np.repeat(np.arange(start, stop, dtype=indices.dtype), np.diff(indptr[start : stop + 1]))
        yield indices[indptr[start] : indptr[stop]], hyperedges
