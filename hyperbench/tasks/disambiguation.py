"""Pairs for disambiguation: were these two hyperedges one?"""

from collections.abc import Iterator

import numpy as np

from hyperbench import draws
from hyperbench.hypergraph import Hypergraph
from hyperbench.names import SPLITS
from hyperbench.tasks.cutting import SMALLEST_HALF, siblings
from hyperbench.tasks.sampling import Unsupported, collect, pair_keys

FEWEST_CUTS = 40
_WHOLE = -1
"""In place of a split, for a hyperedge that was not cut."""


class Disambiguation:
    """Each protocol is a method that gives one split's positive and negative keys, and the share kept."""

    def __init__(self, hypergraph: Hypergraph, origins: np.ndarray) -> None:
        self.hypergraph, self.answers, self.width = hypergraph, origins, hypergraph.num_hyperedges
        self.siblings = siblings(origins)
        if len(self.siblings) < FEWEST_CUTS:
            raise Unsupported(
                f"it needs {FEWEST_CUTS} hyperedges of more than {2 * SMALLEST_HALF} nodes, "
                f"and there are {len(self.siblings)}."
            )
        self.positives = pair_keys(self.siblings[:, 0], self.siblings[:, 1], self.width)
        self.eligible = hypergraph.sizes() >= SMALLEST_HALF
        self.eligible[self.siblings] = True
        self._splits: dict[int, np.ndarray] = {}

    def splits(self, fold: int) -> np.ndarray:
        """For each hyperedge, the index of its split in `SPLITS`."""
        if fold not in self._splits:
            rank = draws.permutation(len(self.siblings), "disambiguation", fold)
            splits = np.full(self.width, _WHOLE, np.int8)
            splits[self.siblings] = np.minimum(rank // max(10, len(rank) // 20), 2)[:, None]
            self._splits[fold] = splits
        return self._splits[fold]

    def paper(self, fold: int, split: str) -> tuple[np.ndarray, np.ndarray, float]:
        splits, name = self.splits(fold), ("disambiguation", "paper", fold, split)
        own = splits == SPLITS.index(split)
        halves = np.flatnonzero(own)
        partners = np.flatnonzero(own | (self.eligible & (splits == _WHOLE)))
        positives = self.positives[own[self.siblings[:, 0]]]

        def proposals() -> Iterator[np.ndarray]:
            counters = np.arange(len(positives) * 9 // 8)
            for turn in range(100):
                left = halves[draws.below(len(halves), counters, *name, turn, "left")]
                right = partners[draws.below(len(partners), counters, *name, turn, "right")]
                yield pair_keys(left, right, self.width)[self.answers[left] != self.answers[right]]

        return positives, collect(proposals(), len(positives), *name), 1.0
