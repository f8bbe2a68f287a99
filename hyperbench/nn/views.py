"""Structures derived from a hypergraph: thinned views, singleton hyperedges and the clique expansion."""

import numpy as np
import scipy.sparse as sp

from hyperbench.hypergraph import Hypergraph, Rows
from hyperbench.nn.cpu.backend import draw_key
from hyperbench.nn.cpu.kernels import chance
from hyperbench.nn.sparse import Operator
from hyperbench.support import draws

CLIQUE_SAMPLE = 10
CLIQUE_LIMIT = 50
"""The expansion is sampled where the full one would have more entries than this for each node."""


def _thin(rows: Rows, rate: float, *, mirror: bool = False) -> tuple[Rows, np.ndarray]:
    """Drop entries at `rate`, by a hash of row and column; return the rest and their positions.

    `mirror` sorts the two, so that a symmetric matrix stays symmetric.
    """
    first, second = rows.owners(), rows.indices
    if mirror:
        first, second = np.minimum(first, second), np.maximum(first, second)
    kept = np.flatnonzero(chance(second, chance(first, draw_key())) >= int(rate * 2**32))
    indptr = np.searchsorted(kept, rows.indptr).astype(rows.indptr.dtype)
    return Rows(indptr, rows.indices.take(kept), rows.width), kept


def drop_incidences(hypergraph: Hypergraph, rate: float) -> Hypergraph:
    return Hypergraph.from_members(_thin(hypergraph.members, rate)[0])


def drop_edges(graph: Rows, rate: float) -> Rows:
    return _thin(graph, rate, mirror=True)[0]


def drop_entries(operator: Operator, rate: float) -> Operator:
    rows, kept = _thin(operator.rows, rate)
    return Operator(rows, operator.weights.take(kept))


def with_singletons(hypergraph: Hypergraph) -> Hypergraph:
    """With one more hyperedge for each node, holding that node alone."""
    members = hypergraph.members
    nodes = np.arange(members.width, dtype=members.indices.dtype)
    indptr = np.concatenate([members.indptr, members.indptr[-1] + 1 + nodes])
    return Hypergraph.from_members(Rows(indptr, np.concatenate([members.indices, nodes]), members.width))


def clique_entries(sizes: np.ndarray, num_nodes: int) -> tuple[int, bool]:
    """An upper bound on the entries of the clique expansion, and whether it is the sampled one."""
    sizes = sizes.astype(np.int64)
    full = int((sizes * (sizes - 1)).sum())
    if full <= CLIQUE_LIMIT * num_nodes:
        return full, False
    return int((sizes * np.minimum(sizes - 1, 2 * CLIQUE_SAMPLE)).sum()), True


def clique_expansion(hypergraph: Hypergraph) -> Rows:
    """The symmetric graph, without loops, that joins nodes sharing a hyperedge.

    In the sampled form, each member of a hyperedge above `CLIQUE_SAMPLE` nodes is joined to that many others:
    those that follow it in a random cyclic order.
    """
    members, count = hypergraph.members, hypergraph.num_nodes
    sampled = clique_entries(members.lengths(), count)[1]
    owners, positions = members.owners(), np.arange(len(members.indices))
    nodes = (
        members.indices[np.lexsort((draws.bits(positions, "clique"), owners))] if sampled else members.indices
    )
    starts, sizes = members.indptr[owners], members.lengths()[owners]
    partners = np.minimum(sizes // 2, CLIQUE_SAMPLE) if sampled else sizes // 2
    entry = np.repeat(positions, partners)
    step = np.arange(len(entry)) - np.repeat(np.cumsum(partners) - partners, partners) + 1
    other = starts[entry] + (entry - starts[entry] + step) % sizes[entry]
    half = sp.coo_array(
        (np.ones(len(entry), bool), (nodes[entry], nodes[other])), shape=(count, count)
    ).tocsr()
    return Rows.of(half + half.T)


def with_loops(graph: Rows) -> Rows:
    """Each node as its own first neighbour."""
    nodes = np.arange(len(graph) + 1, dtype=graph.indptr.dtype)
    return Rows(graph.indptr + nodes, np.insert(graph.indices, graph.indptr[:-1], nodes[:-1]), graph.width)


def normalised_adjacency(graph: Rows) -> Operator:
    """D^-1/2 (A + I) D^-1/2."""
    looped = with_loops(graph)
    scale = looped.lengths() ** -0.5
    operator = Operator.scaled(looped, looped, scale, scale)
    return Operator(looped, operator.weights, lambda: operator)
