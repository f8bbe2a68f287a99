"""Ranking every candidate by its cosine to each query: exact, and a block at a time."""

import numpy as np
import scipy.sparse as sp

from hyperbench.evaluation.ranks import QueryScores, rank
from hyperbench.evaluation.vectors import Vectors, in_threads, unit
from hyperbench.hypergraph import chunks
from hyperbench.support.scratch import allocate
from hyperbench.tasks.search import Search

TIE = 1e-12
"""Cosines that are this close tie, so that rounding does not order equal or parallel vectors."""
_QUERIES, _CANDIDATES = 1000, 2048
"""A tile of scores, which stays in cache while it is compared. BLAS brings the threads."""


def rank_by_cosine(search: Search, vectors: Vectors, cutoffs: tuple[int, ...]) -> QueryScores:
    """A zero vector has cosine 0 with everything."""
    members, group_of = search.members()
    groups = members.take(group_of[search.columns])
    if (groups.lengths() == 2).all():
        answers = groups.indices.reshape(-1, 2).sum(axis=1, dtype=np.int64) - search.columns
        return _count_better(search, vectors, answers, cutoffs)
    table = _unit_table(vectors, search.candidates, np.float64)
    return rank(search, lambda rows: table[search.columns[rows]] @ table.T, cutoffs, TIE)


def _unit_table(vectors: Vectors, ids: np.ndarray, dtype: type) -> np.ndarray:
    table = allocate((len(ids), vectors.width), dtype)

    def fill(rows: slice) -> None:
        table[rows] = unit(vectors[ids[rows]])

    list(in_threads(fill, vectors.blocks(len(ids), 2**18)))
    return table


def _count_better(
    search: Search, vectors: Vectors, answers: np.ndarray, cutoffs: tuple[int, ...]
) -> QueryScores:
    """With one answer a query, nothing needs sorting. float32 settles all but near ties; float64, those."""
    table, count = _unit_table(vectors, search.candidates, np.float32), len(search.candidates)
    doubt = (vectors.width + 4) * 2.0**-24  # The most by which a float32 product of unit vectors can err.

    def block(rows: slice) -> np.ndarray:
        exact, own = unit(vectors[search.queries[rows]]), answers[rows]
        target = np.vecdot(exact, unit(vectors[search.candidates[own]]))
        queries, low, high = (values.astype(np.float32) for values in (exact, target - doubt, target + doubt))
        skipped = search.left_out(rows)
        answer = sp.csr_array(
            (np.ones(len(own), np.bool_), own, np.arange(len(own) + 1)), shape=skipped.shape
        )
        skipped = (skipped + answer).tocsc()
        above, tied = np.zeros(len(own), np.int64), np.ones(len(own), np.int64)
        for tile in chunks(count, _CANDIDATES):
            scores, starts = queries @ table[tile].T, skipped.indptr[tile.start : tile.stop + 1]
            columns = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
            scores[skipped.indices[starts[0] : starts[-1]], columns] = -np.inf
            surely, unsure = scores > high[:, None], scores >= low[:, None]
            above += surely.view(np.uint8).sum(axis=1, dtype=np.uint16)
            unsure ^= surely
            these, those = np.flatnonzero(unsure.any(axis=1)), np.flatnonzero(unsure.any(axis=0))
            gaps = exact[these] @ unit(vectors[search.candidates[tile][those]]).T - target[these, None]
            unsure = unsure[these][:, those]
            above[these] += (unsure & (gaps > TIE)).sum(axis=1)
            tied[these] += (unsure & (np.abs(gaps) <= TIE)).sum(axis=1)
        ranked = count + 1 - np.bincount(skipped.indices, minlength=len(own))
        found = [np.clip((k - above) / tied, 0, 1) for k in cutoffs]
        return np.column_stack([1 / (above + tied), np.ones(len(own)), ranked, *found])

    return QueryScores.of(map(block, chunks(len(answers), _QUERIES)))
