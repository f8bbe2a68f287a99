"""A weighted hypergraph, as the compiled loops read it."""

from typing import NamedTuple

import numpy as np
from numba import njit

from hyperbench.hypergraph import Rows
from hyperbench.support.prefetch import prefetch

AHEAD = 12
"""How many incidences early a loop asks for memory. Ids are shuffled, so most reads miss the cache."""


class Level(NamedTuple):
    """Compressed rows in both directions, in any order within a row, and int32 weights."""

    member_starts: np.ndarray
    members: np.ndarray
    membership_starts: np.ndarray
    memberships: np.ndarray
    node_weights: np.ndarray
    hyperedge_weights: np.ndarray

    @classmethod
    def of(cls, members: Rows, memberships: Rows, *weights: np.ndarray) -> "Level":
        arrays = (members.indptr, members.indices, memberships.indptr, memberships.indices, *weights)
        views = [array.view() for array in arrays]
        for view in views:
            view.flags.writeable = False  # As mapped arrays are, so that each loop is compiled once.
        return cls(*views)

    def rows(self) -> Rows:
        """The nodes of each hyperedge."""
        return Rows(self.member_starts, self.members, len(self.node_weights))


@njit(inline="always")
def look_ahead(
    position: int, memberships: np.ndarray, starts: np.ndarray, weights: np.ndarray, rows: np.ndarray
) -> None:
    """Prefetch the start, weight and row of the hyperedges that follow `memberships[position]`."""
    if position + 2 * AHEAD < len(memberships):
        prefetch(starts, memberships[position + 2 * AHEAD])
        prefetch(weights, memberships[position + AHEAD])
        prefetch(rows, starts[memberships[position + AHEAD]])
