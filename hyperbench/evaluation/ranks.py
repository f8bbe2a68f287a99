"""Where each query's answers rank among its candidates. AP is scikit-learn's, ties included."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from hyperbench.evaluation.vectors import in_threads
from hyperbench.hypergraph import chunks
from hyperbench.tasks.search import Search

_BLOCK_VALUES, _FEWEST_ROWS, _MOST_ROWS = 2**25, 64, 512
"""The scores of one block of queries are held at a time."""
_THREAD_VALUES = 2**20


@dataclass(frozen=True, eq=False)
class QueryScores:
    """A value for each query."""

    ap: np.ndarray
    answers: np.ndarray
    ranked: np.ndarray
    """Candidates, less those left out."""
    found: np.ndarray
    """Queries x cutoffs: the answers among the first k. A tie across the cutoff counts by its share."""

    @property
    def chance(self) -> np.ndarray:
        return self.answers / self.ranked

    @classmethod
    def of(cls, blocks: Iterable[np.ndarray]) -> "QueryScores":
        """From blocks of rows that hold the fields side by side."""
        rows = np.concatenate(list(blocks))
        return cls(rows[:, 0], rows[:, 1], rows[:, 2], rows[:, 3:])


def rank(
    search: Search, scores: Callable[[slice], Any], cutoffs: tuple[int, ...], tolerance: float = 0
) -> QueryScores:
    """`scores(rows)` gives those queries x candidates, dense or CSR. Scores within `tolerance` tie."""
    (members, group_of), own = search.members(), search.columns
    count = len(search.candidates)

    def block(rows: slice) -> Iterator[np.ndarray]:
        """`scores` runs alone, as it may have threads of its own."""
        some = partial(score_rows, scores(rows), search.left_out(rows), own[rows])
        return in_threads(some, chunks(rows.stop - rows.start, max(_THREAD_VALUES // count, 4)))

    def score_rows(matrix: Any, left_out: sp.csr_array, columns: np.ndarray, rows: slice) -> np.ndarray:
        role, found = np.zeros(count, np.int8), []
        for row, column in enumerate(columns[rows], rows.start):
            group = members.indices[members.indptr[group_of[column]] : members.indptr[group_of[column] + 1]]
            answers = group[group != column]
            skipped = left_out.indices[left_out.indptr[row] : left_out.indptr[row + 1]]
            role[skipped], role[answers] = -1, 1
            skipped = skipped[role[skipped] < 0]
            if sp.issparse(matrix):
                entries = slice(matrix.indptr[row], matrix.indptr[row + 1])
                roles, values = role.take(matrix.indices[entries]), matrix.data[entries]
                right, listed = values.compress(roles > 0), np.sort(values[roles >= 0])
            else:
                right, listed = matrix[row, answers], matrix[row].copy()
                listed[skipped] = -np.inf
                listed.sort()
                listed = listed[len(skipped) :]
            role[skipped] = role[answers] = 0
            found.append(
                _score(np.sort(right), listed, len(answers), count - len(skipped), cutoffs, tolerance)
            )
        return np.array(found)

    size = min(max(_BLOCK_VALUES // count, _FEWEST_ROWS), _MOST_ROWS)
    return QueryScores.of(part for rows in chunks(len(own), size) for part in block(rows))


def _score(
    right: np.ndarray,
    listed: np.ndarray,
    answers: int,
    ranked: int,
    cutoffs: tuple[int, ...],
    tolerance: float,
) -> list[float]:
    """`right` and `listed` ascend: the scores of the listed answers, and of all that is listed."""
    missed, floors = answers - len(right), right - tolerance
    below, level = np.arange(len(right)), np.flatnonzero(right[:-1] >= floors[1:]) + 1
    below[level] = right.searchsorted(floors[level])  # Only a tie needs searching.
    precisions = (len(right) - below) / (len(listed) - listed.searchsorted(floors))
    found = []
    for k in cutoffs:
        if k > len(listed):
            found.append(len(right) + missed * min(1, (k - len(listed)) / max(ranked - len(listed), 1)))
            continue
        (hits, tied_hits), (above, tied) = (
            _above(values, listed[-k], tolerance) for values in (right, listed)
        )
        found.append(hits + tied_hits * (k - above) / tied)
    return [(precisions.sum() + missed * answers / ranked) / answers, answers, ranked, *found]


def _above(ascending: np.ndarray, level: Any, tolerance: float) -> tuple[int, int]:
    """How many values lie above `level`, and how many tie with it."""
    low, high = ascending.searchsorted(level - tolerance), ascending.searchsorted(level + tolerance, "right")
    return len(ascending) - int(high), int(high - low)
