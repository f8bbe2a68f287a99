"""Cutting large hyperedges in two, which makes the hypergraph of the disambiguation task."""

import numpy as np

from hyperbench.hypergraph import Rows, index_dtype
from hyperbench.support import draws

SMALLEST_HALF = 5


def cut(members: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Cut every hyperedge of more than 10 nodes into two disjoint halves, at random.

    Returns the new hyperedge of each entry of `members.indices`, and the origin of each new hyperedge.
    A first half keeps its id and second halves come last, so the ids must be shuffled afterwards.
    """
    sizes = members.lengths()
    is_large = sizes > 2 * SMALLEST_HALF
    large = np.flatnonzero(is_large)
    lengths = sizes[large].astype(np.int64)
    first_sizes = SMALLEST_HALF + draws.below(lengths - 2 * SMALLEST_HALF + 1, large, "cut", "sizes")

    # A lot holds its hyperedge above random bits, so one sort orders the members of every hyperedge.
    positions = np.flatnonzero(np.repeat(is_large, sizes))
    ranks = np.repeat(np.arange(len(large), dtype=np.uint64), lengths)
    spare = np.uint64(max(len(large), 1).bit_length())
    lots = draws.bits(positions, "cut", "members") >> spare
    lots |= ranks << (np.uint64(64) - spare)
    thresholds = np.sort(lots)[np.cumsum(lengths) - lengths + first_sizes]
    second = lots >= np.repeat(thresholds, lengths)

    dtype = index_dtype(len(members) + len(large))
    hyperedges = members.owners().astype(dtype, copy=False)
    hyperedges[positions[second]] = len(members) + ranks[second]
    return hyperedges, np.concatenate([np.arange(len(members)), large]).astype(dtype)


def siblings(origins: np.ndarray) -> np.ndarray:
    """The ids of the two halves of each hyperedge that was cut: cut hyperedges x 2, in order of origin."""
    halves = np.flatnonzero(np.bincount(origins)[origins] == 2)
    return halves[np.argsort(origins[halves], kind="stable")].reshape(-1, 2)
