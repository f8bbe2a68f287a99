"""Clustering: do these two nodes share a class, for classes never seen in training?"""

from collections.abc import Iterator

import numpy as np

from hyperbench.archive import layout
from hyperbench.archive.reader import View
from hyperbench.hypergraph import Hypergraph, Rows
from hyperbench.names import SPLITS
from hyperbench.support import draws
from hyperbench.tasks.pair_keys import (
    Unsupported,
    collect,
    distinct,
    pair_keys,
    shuffled,
    step,
    subset,
    without_repeats,
)
from hyperbench.tasks.search import HELD_PERCENT, SEARCH, SearchRules
from hyperbench.tasks.spec import TaskSpec

FEWEST_CLASSES = 6
MOST_CANDIDATES = 1_000_000
_MANY_NODES = 1_000_000
_ENOUGH = 20_000


class Clustering:
    """Each protocol is a method that gives one split's positive and negative keys, and the share kept."""

    def __init__(self, hypergraph: Hypergraph, labels: np.ndarray) -> None:
        self.hypergraph, self.answers, self.width = hypergraph, labels, hypergraph.num_nodes
        labelled = labels >= 0
        self.classes = np.flatnonzero(np.bincount(labels[labelled]) >= 2)
        if len(self.classes) < FEWEST_CLASSES:
            raise Unsupported(
                f"it needs {FEWEST_CLASSES} classes of 2 or more nodes, and there are {len(self.classes)}."
            )
        indptr = np.concatenate([[0], np.cumsum(labelled)])
        self.nodes_by_class = Rows(indptr, labels[labelled], int(labels.max()) + 1).transpose()
        many = self.width > _MANY_NODES
        self.per_class = 100_000 if many else 10_000
        self.most_pairs = {"train": 4_000_000, "valid": 100_000, "test": 1_000_000 if many else 100_000}

    def classes_of(self, fold: int, split: str) -> np.ndarray:
        held = max(2, len(self.classes) // 20)
        return np.split(shuffled(self.classes, "clustering", fold), [held, 2 * held])[SPLITS.index(split)]

    def paper(self, fold: int, split: str) -> tuple[np.ndarray, np.ndarray, float]:
        classes, name = self.classes_of(fold, split), ("clustering", "paper", fold, split)
        sizes = self.nodes_by_class.lengths(classes).astype(np.int64)
        possible = sizes * (sizes - 1) // 2
        bounds = np.concatenate([[0], np.cumsum(np.minimum(possible, self.per_class))])
        count = min(int(bounds[-1]), self.most_pairs[split] // 2)
        slots = np.sort(without_repeats(np.arange(count), bounds[-1], 0, *name, "slots"))
        group = np.searchsorted(bounds, slots, side="right") - 1

        # Pair number k of a class of n nodes joins node k % n to the one k // n + 1 places on, around a ring.
        number = without_repeats(slots - bounds[group], possible[group], group, *name, "pairs")
        distance, place = np.divmod(number, sizes[group])
        places = np.stack([place, (place + distance + 1) % sizes[group]], axis=1)
        ends = self.nodes_by_class.indices[self.nodes_by_class.indptr[classes[group], None] + places]
        positives = pair_keys(ends[:, 0], ends[:, 1], self.width)
        return positives, collect(self._re_paired(ends.ravel(), np.repeat(group, 2), name), count, *name), 1.0

    def _re_paired(self, ends: np.ndarray, group: np.ndarray, name: tuple) -> Iterator[np.ndarray]:
        """Batches of keys that join one of `ends` to one from another class. `group` is ascending."""
        counts = np.bincount(group)
        if counts.max() == len(ends):
            return
        starts, counters = np.cumsum(counts) - counts, np.arange(len(ends) * 9 // 16 + 1)
        for turn in range(32):
            left = draws.below(len(ends), counters, *name, turn, "left")
            start, skipped = starts[group[left]], counts[group[left]]
            right = draws.below(len(ends) - skipped, counters, *name, turn, "right")
            yield pair_keys(ends[left], ends[right + skipped * (right >= start)], self.width)

    def hard(self, fold: int, split: str) -> tuple[np.ndarray, np.ndarray, float]:
        from hyperbench.tasks.hard_negatives import Candidates  # numba, which `load` must not import.

        classes, name = self.classes_of(fold, split), ("clustering", "hard", fold, split)
        most = self.most_pairs[split] // 2
        same, different = self._walks(classes, name)
        offered = min(2 * most, max(3 * min(len(same), len(different)), _ENOUGH))
        same, different = subset(same, offered, *name, "same"), subset(different, offered, *name, "different")
        if not len(same) or not len(different):
            return same, different, 0.0
        candidates = Candidates.describe(SPEC, self.hypergraph, same, different, self.width)
        positives, negatives = candidates.match(np.arange(len(candidates.keys)), *name)
        kept = subset(np.arange(len(positives)), most, *name, "kept")
        return positives[kept], negatives[kept], len(positives) / len(same)

    def _walks(self, classes: np.ndarray, name: tuple) -> tuple[np.ndarray, np.ndarray]:
        """Keys of the ends of 3-hop walks that start and end in `classes`: in one class, and in two.

        Where classes barely touch, few walks cross between them, so more are drawn.
        """
        members, memberships = self.hypergraph.members, self.hypergraph.memberships
        starts = self.nodes_by_class.take(classes).indices
        starts = starts[memberships.lengths(starts) > 0]
        counters = np.arange(min(32 * len(starts), 1 << (21 if self.width > _MANY_NODES else 18)))
        same = different = np.empty(0, np.int64)
        for turn in range(8):
            current = start = starts[draws.below(len(starts), counters, *name, turn)]
            for hop in range(3):
                hyperedge = step(memberships, current, counters, *name, turn, hop, "hyperedge")
                current = step(members, hyperedge, counters, *name, turn, hop, "node")
            keys, label = pair_keys(start, current, self.width), self.answers[current]
            alike = label == self.answers[start]
            same = distinct(np.concatenate([same, keys[alike & (current != start)]]))
            different = distinct(np.concatenate([different, keys[~alike & np.isin(label, classes)]]))
            if min(len(same), len(different)) >= _ENOUGH // 8:
                break
        return same, different


def _labels(view: View) -> np.ndarray:
    if view.answers is None:
        raise Unsupported("it needs node labels, and there are none.")
    return view.answers


def _pose(
    hypergraph: Hypergraph, labels: np.ndarray, split: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Train has whole classes. Valid and test divide the other classes' nodes."""
    name = (SEARCH, "clustering")
    classes = np.flatnonzero(np.bincount(labels[labels >= 0]) >= 2)
    in_train = np.isin(labels, shuffled(classes, *name)[: max(2, len(classes) * HELD_PERCENT // 100)])
    others = np.flatnonzero((labels >= 0) & ~in_train)
    valid = subset(others, len(others) * HELD_PERCENT // 100, *name, "valid")
    nodes = {"train": np.flatnonzero(in_train), "valid": valid, "test": others[~np.isin(others, valid)]}[
        split
    ]
    candidates = subset(nodes, MOST_CANDIDATES, *name, split, "candidates")
    groups = labels[candidates]
    return candidates[np.bincount(groups)[groups] >= 2], candidates, groups


SPEC = TaskSpec(
    name="clustering",
    of_hyperedges=False,
    view=layout.SOURCE,
    answers=_labels,
    grouped=lambda labels: labels >= 0,
    groups="classes",
    sampler=Clustering,
    search=SearchRules(pose=_pose, disjoint=False, top="precision", cutoffs=(10, 100)),
)
