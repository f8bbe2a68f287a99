"""Disambiguation: were these two hyperedges one?"""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from hyperbench.archive import layout
from hyperbench.hypergraph import Hypergraph, chunks
from hyperbench.names import SPLITS
from hyperbench.support import draws
from hyperbench.tasks.cut import SMALLEST_HALF, siblings
from hyperbench.tasks.pair_keys import Unsupported, collect, distinct, pair_keys, shuffled, step
from hyperbench.tasks.search import HELD_PERCENT, SEARCH, SearchRules
from hyperbench.tasks.spec import TaskSpec

if TYPE_CHECKING:
    from hyperbench.tasks.hard_negatives import Candidates

FEWEST_CUTS = 40
_ENOUGH = 3000
"""Siblings on which matching can balance the shortcuts."""
_TEST_CEILINGS = {"cohesion": 1700, "company": 1700}
"""Balancing these in full would leave less than half of the test positives of `dbis`."""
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
                f"or as many that the source itself cuts, and there are {len(self.siblings)}."
            )
        self.positives = pair_keys(self.siblings[:, 0], self.siblings[:, 1], self.width)
        sizes = hypergraph.sizes()
        # To pass for a half, a hyperedge needs the size of a random cut's, or of the source's smallest.
        self.eligible = sizes >= max(1, sizes[self.siblings].min(initial=SMALLEST_HALF))
        self.eligible[self.siblings] = True

    def shares(self, fold: int) -> np.ndarray:
        """For each half, its twentieth of the siblings: first train, then valid, and the rest test."""
        rank = draws.permutation(len(self.siblings), "disambiguation", fold)
        shares = np.full(self.width, _WHOLE, np.int8)
        shares[self.siblings] = (rank // max(10, len(rank) // 20))[:, None]
        return shares

    def splits(self, fold: int) -> np.ndarray:
        """For each hyperedge, the index of its split in `SPLITS`."""
        return np.minimum(self.shares(fold), 2)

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
        """A small split cannot set its own prices, so other shares are matched beside it and dropped."""
        own, name = SPLITS.index(split), ("disambiguation", fold, split)
        pools = self.splits(fold) if split == "test" else self.shares(fold)
        left, right = (pools[side] for side in np.divmod(self._candidates.keys, self.width))
        pool, alone = np.maximum(left, right), (left == right) | (np.minimum(left, right) == _WHOLE)
        if split == "test":
            rows = np.flatnonzero(alone & (pool == own))
            matched = self._candidates.match(rows, *name, ceilings=_TEST_CEILINGS)
        else:
            rows = np.flatnonzero(alone & (pool >= own) & (pool <= own + 20 * _ENOUGH // len(self.siblings)))
            both = self._candidates.in_pools(rows, pool[rows]).match(np.arange(len(rows)), *name)
            mine = pools[both[0] // self.width] == own
            matched = both[0][mine], both[1][mine]
        return *matched, 2 * len(matched[0]) / np.count_nonzero(pools == own)

    @cached_property
    def _candidates(self) -> "Candidates":
        """One pool for all folds."""
        from hyperbench.tasks.hard_negatives import Candidates  # numba, which `load` must not import.

        negatives = distinct(np.concatenate(list(self._walks())))
        return Candidates.describe(SPEC, self.hypergraph, self.positives, negatives, self.width)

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


def _pose(
    hypergraph: Hypergraph, origins: np.ndarray, split: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The splits divide the cut hyperedges, and share their candidates."""
    name, sizes = (SEARCH, "disambiguation"), hypergraph.sizes()
    halves = shuffled(siblings(origins), *name)
    candidates = np.flatnonzero(sizes >= sizes[halves].min())
    held = len(halves) * HELD_PERCENT // 100
    own = np.split(halves, [held, 2 * held])[SPLITS.index(split)]
    groups = np.full(len(candidates), -1, origins.dtype)
    groups[np.searchsorted(candidates, own)] = origins[own]
    return own[np.arange(len(own)), draws.below(2, origins[own[:, 0]], *name, "side")], candidates, groups


SPEC = TaskSpec(
    name="disambiguation",
    of_hyperedges=True,
    view=layout.CUT,
    answers=lambda view: np.asarray(view.answers),
    grouped=lambda origins: np.bincount(origins)[origins] == 2,
    groups="cut hyperedges",
    anchors=lambda origins, ids: origins[ids],
    sampler=Disambiguation,
    search=SearchRules(pose=_pose, disjoint=True, top="hits", cutoffs=(1, 10)),
)
