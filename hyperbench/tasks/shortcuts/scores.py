"""Shortcuts: scores that need no learning, and what each achieves on test pairs."""

from collections.abc import Sequence

import numpy as np

from hyperbench.archive.reader import Pairs
from hyperbench.hypergraph import Hypergraph
from hyperbench.support.metrics import average_precision
from hyperbench.tasks.shortcuts.neighbours import DistinctEnds, Surroundings, surroundings
from hyperbench.tasks.spec import TaskSpec

LAYOUT_SHORTCUTS = ("id distance", "id sum", "row position")
"""These read only how the data is laid out, so they must score at chance under every protocol."""
MOST_PAIRS = 200_000
"""Of a larger split, shortcuts that look at the hypergraph are scored on this many pairs, evenly spaced."""
_BUDGET = 1 << 28
"""Visits to neighbours that exact scores for one fold may take."""

Variants = dict[str, list[np.ndarray]]
"""For each shortcut, its variants (such as the smaller and the larger size), each with a score per pair."""


def common_neighbours(
    spec: TaskSpec, hypergraph: Hypergraph, left: np.ndarray, right: np.ndarray
) -> np.ndarray:
    """For each pair, the hyperedges that touch both hyperedges, or the nodes adjacent to both nodes."""
    _, common, _ = DistinctEnds(spec, hypergraph, left, right).compared(8 * _BUDGET)
    return common.astype(np.float64)


def shortcut_aps(spec: TaskSpec, hypergraph: Hypergraph, tests: Sequence[Pairs]) -> dict[str, float]:
    """The mean AP, over the folds' test pairs, of each shortcut that needs no partition."""
    folds = []
    for pairs in tests:
        sample = thinned(pairs)
        layout = id_scores(pairs.left, pairs.right) | {"row position": [np.arange(len(pairs))]}
        structure = structure_scores(spec, surroundings(spec, hypergraph, sample.left, sample.right, _BUDGET))
        folds.append(best_aps(pairs, layout) | best_aps(sample, structure))
    return mean_aps(folds)


def thinned(pairs: Pairs) -> Pairs:
    assert pairs.label is not None
    rows = slice(None, None, -(-len(pairs) // MOST_PAIRS))
    return Pairs(pairs.left[rows], pairs.right[rows], pairs.label[rows])


def best_aps(pairs: Pairs, scores: Variants) -> dict[str, list[float]]:
    """For each variant of each shortcut, the AP of the better of the score and its negation."""
    assert pairs.label is not None
    return {
        name: [max(average_precision(pairs.label, sign * score) for sign in (1, -1)) for score in variants]
        for name, variants in scores.items()
    }


def mean_aps(folds: Sequence[dict[str, list[float]]]) -> dict[str, float]:
    """For each shortcut, the mean over the folds of its best variant."""
    return {name: float(np.mean([fold[name] for fold in folds], axis=0).max()) for name in folds[0]}


def id_scores(left: np.ndarray, right: np.ndarray) -> Variants:
    return {"id distance": [np.abs(left - right)], "id sum": [left.astype(np.int64) + right]}


def structure_scores(spec: TaskSpec, found: Surroundings) -> Variants:
    own, linked = ("sizes", "degrees") if spec.of_hyperedges else ("degrees", "sizes")
    loads = (found.load_sum, found.load_min, found.load_max)
    return {
        own: _symmetric(found.links),
        linked: [score for load in loads for score in _symmetric(load)],
        "neighbours": _symmetric(found.neighbours),
        "overlap": [found.overlap],
        "common neighbours": [found.common],
        "jaccard": [found.common / found.union()],
        "weighted neighbours": [found.diffusion],
        "cohesion": [*found.privacy, *found.cohesion, *found.closest],
        "company": [*found.company, *found.contained],
    }


def _symmetric(values: np.ndarray) -> list[np.ndarray]:
    smaller, larger = values.astype(np.int64)
    return [smaller, larger, smaller / np.maximum(larger, 1)]
