"""Pairs for disambiguation: were these two hyperedges one?"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from hyperbench import draws
from hyperbench.hypergraph import Hypergraph, chunks
from hyperbench.names import SPLITS
from hyperbench.tasks.cutting import SMALLEST_HALF, siblings
from hyperbench.tasks.matching import Candidates
from hyperbench.tasks.sampling import Unsupported, collect, distinct, pair_keys, step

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

    def hard(self, fold: int, split: str) -> tuple[np.ndarray, np.ndarray, float]:
        splits, own = self.splits(fold), SPLITS.index(split)
        left, right = (splits[side] for side in np.divmod(self._candidates.keys, self.width))
        allowed = (np.maximum(left, right) == own) & ((left == right) | (np.minimum(left, right) == _WHOLE))
        positives, negatives = self._candidates.match(np.flatnonzero(allowed), "disambiguation", fold, split)
        return positives, negatives, 2 * len(positives) / np.count_nonzero(splits == own)

    @cached_property
    def _candidates(self) -> Candidates:
        """One pool for all folds."""
        negatives = distinct(np.concatenate(list(self._walks())))
        return Candidates.describe("disambiguation", self.hypergraph, self.positives, negatives, self.width)

    def _walks(self) -> Iterator[np.ndarray]:
        """Keys that join a half to where a walk from it stands after two and after three hyperedges."""
        members, memberships = self.hypergraph.members, self.hypergraph.memberships
        halves = self.siblings.ravel()
        halves = halves[members.lengths(halves) > 0]
        each = min(max((1 << 20) // len(halves), 3), 256)
        for part in chunks(each * len(halves), 1 << 20):
            counters = np.arange(part.start, part.stop)
            current = start = halves[counters // each]
            for hop in range(3):
                node = step(members, current, counters, "disambiguation", "walk", hop, "node")
                current = step(memberships, node, counters, "disambiguation", "walk", hop, "hyperedge")
                if hop:
                    useful = self.eligible[current] & (self.answers[current] != self.answers[start])
                    yield pair_keys(start[useful], current[useful], self.width)
