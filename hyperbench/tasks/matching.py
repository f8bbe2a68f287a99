"""Matching negatives to positives one to one, so that both have the same surroundings.

Candidates fall into cells of a grid over their statistics, and each cell keeps as many positives as negatives.
That matches distributions. Giving each positive its nearest negative does not: it is nearly always a weaker one.
"""

from collections.abc import Iterable
from functools import cache

import numpy as np

from hyperbench import draws


def cells(statistics: Iterable[tuple[np.ndarray, int]]) -> np.ndarray:
    """A uint64 naming each candidate's cell. Each statistic comes with its number of bins per octave."""
    result = np.zeros(1, np.uint64)
    for values, per_octave in statistics:
        for row in np.atleast_2d(values):
            bins = np.searchsorted(
                _edges(per_octave), np.arange(min(int(row.max(initial=0)), 1 << 22) + 1), side="right"
            )
            result = result * np.uint64(0x9E3779B97F4A7C15) + bins.astype(np.uint64).take(row, mode="clip")
    return result


@cache
def _edges(per_octave: int) -> np.ndarray:
    """The least integer at or above each power of 2^(1 / per_octave), found without rounding."""
    from bisect import bisect_left

    return np.array(
        [bisect_left(range(1 << 23), 2**k, key=lambda n: n**per_octave) for k in range(23 * per_octave)]
    )


def match(
    positive_cells: np.ndarray, negative_cells: np.ndarray, *name: object
) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the positives and of the negatives to keep: from each cell, equally many of both."""
    (positives, own), (negatives, other) = (
        _grouped(side, *name, label) for label, side in enumerate((positive_cells, negative_cells))
    )
    ranks = np.arange(len(own)) - np.searchsorted(own, own)
    partners = np.searchsorted(other, own) + ranks
    found = partners < np.searchsorted(other, own, side="right")
    return positives[found], negatives[partners[found]]


def _grouped(cells: np.ndarray, *name: object) -> tuple[np.ndarray, np.ndarray]:
    """Positions sorted by cell, at random within a cell, and their cells."""
    order = draws.permutation(len(cells), *name, "match")
    order = order[np.argsort(cells[order], kind="stable")]
    return order, cells[order]
