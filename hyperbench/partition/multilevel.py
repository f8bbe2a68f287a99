"""Coarsen, partition the coarsest level with Mt-KaHyPar, and refine on the way back."""

import math

import numpy as np

from hyperbench.hypergraph import Hypergraph, Rows
from hyperbench.partition.balance import settle, size_bounds
from hyperbench.partition.kahypar import mt_kahypar
from hyperbench.support import draws

DIRECT_INCIDENCES = 250_000
"""Up to here Mt-KaHyPar alone takes seconds, and the loops need not be compiled."""
GRAIN = 32
"""A coarsest node weighs at most 1 / GRAIN of a partition, which is about the slack that one has."""
GROWTH = 16
"""The largest factor by which the cap on a node's weight grows from one level to the next."""


def divide(hypergraph: Hypergraph, count: int) -> np.ndarray:
    degrees = hypergraph.degrees()
    cap = int(np.count_nonzero(degrees)) // (count * GRAIN)
    if hypergraph.num_incidences <= DIRECT_INCIDENCES or cap < 2:
        parts = direct(hypergraph, count)
    else:
        parts = _through_levels(hypergraph, count, cap, (degrees > 0).astype(np.int32))
    parts[degrees == 0] = -1
    return settle(parts, degrees, count)


def direct(hypergraph: Hypergraph, count: int) -> np.ndarray:
    """Mt-KaHyPar on the whole hypergraph."""
    return mt_kahypar(hypergraph.members.take(np.flatnonzero(hypergraph.sizes() > 1)), count)


def _through_levels(hypergraph: Hypergraph, count: int, cap: int, node_weights: np.ndarray) -> np.ndarray:
    from hyperbench.partition.coarsening import coarsen
    from hyperbench.partition.level import Level
    from hyperbench.partition.refinement import refine

    # Isolated nodes weigh nothing here: they fill the smallest partitions at the end.
    least, most = size_bounds(int(node_weights.sum()), count)[0], size_bounds(hypergraph.num_nodes, count)[1]
    ones = np.ones(hypergraph.num_hyperedges, np.int32)
    level, finer = Level.of(hypergraph.members, hypergraph.memberships, node_weights, ones), []
    depth = math.ceil(math.log(cap, GROWTH))
    for step in range(1, depth + 1):
        coarse, clusters = coarsen(level, round(cap ** (step / depth)))
        finer.append((level, clusters))
        level = coarse
    del coarse
    members, weights = sample(level.rows(), level.hyperedge_weights, max(50_000, 400 * count))
    parts = mt_kahypar(members, count, (level.node_weights, weights), most)
    refine(level, parts, count, least, most)
    while finer:
        level, clusters = finer.pop()
        parts = parts[clusters]
        refine(level, parts, count, least, most)
    return parts


def sample(members: Rows, weights: np.ndarray, budget: int) -> tuple[Rows, np.ndarray]:
    """Hyperedges with at most `budget` incidences in all, reweighted to stand for the rest.

    Coarsening shrinks the nodes far faster than the incidences, and Mt-KaHyPar's time follows the
    incidences. This is priority sampling: heavy, small hyperedges stay, and a cut keeps its expected weight.
    """
    sizes = members.lengths()
    priorities = weights / sizes / (1 - draws.uniform(np.arange(len(sizes)), "sample hyperedges"))
    floor = np.partition(priorities, -budget)[-budget] if len(sizes) > budget else 0
    best = np.flatnonzero(priorities >= floor)
    best = best[np.argsort(-priorities[best], kind="stable")]
    taken = int(np.searchsorted(np.cumsum(sizes[best]), budget, side="right"))
    threshold = priorities[best[taken]] if taken < len(best) else 0
    kept = np.sort(best[:taken])
    return members.take(kept), np.maximum(weights[kept], threshold * sizes[kept]).round().astype(np.int64)
