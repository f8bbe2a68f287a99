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
_CANDIDATES = 512
"""Their scores for all queries stay in cache while they are compared. BLAS brings the threads."""
_QUERIES = 500
"""Those whose left-out candidates are gathered together."""


def rank_by_cosine(search: Search, vectors: Vectors, cutoffs: tuple[int, ...]) -> QueryScores:
    """A zero vector has cosine 0 with everything."""
    members, group_of = search.members()
    groups = members.take(group_of[search.columns])
    if (groups.lengths() == 2).all():
        answers = groups.indices.reshape(-1, 2).sum(axis=1, dtype=np.int64) - search.columns
        return _count_better(search, vectors, answers, cutoffs)
    table = _unit_table(vectors, search.candidates)
    return rank(search, lambda rows: table[search.columns[rows]] @ table.T, cutoffs, TIE)


def _unit_table(vectors: Vectors, ids: np.ndarray) -> np.ndarray:
    table = allocate((len(ids), vectors.width), np.float64)

    def fill(rows: slice) -> None:
        table[rows] = unit(vectors[ids[rows]])

    list(in_threads(fill, vectors.blocks(len(ids), 2**18)))
    return table


def _count_better(
    search: Search, vectors: Vectors, answers: np.ndarray, cutoffs: tuple[int, ...]
) -> QueryScores:
    """With one answer a query, nothing needs sorting. float32 settles all but near ties; float64, those."""
    exact, count = unit(vectors[search.queries]), len(search.candidates)
    target = np.vecdot(exact, unit(vectors[search.candidates[answers]]))
    doubt = (vectors.width + 4) * 2.0**-24  # The most by which a float32 product of unit vectors can err.
    queries, low, high = (values.astype(np.float32) for values in (exact, target - doubt, target + doubt))
    skipped = sp.vstack([search.left_out(rows) for rows in chunks(len(answers), _QUERIES)], "csr")
    entries = np.ones(len(answers), np.bool_), answers, np.arange(len(answers) + 1)
    skipped = (skipped + sp.csr_array(entries, shape=search.shape)).tocsc()
    above, tied = np.zeros(len(answers), np.int64), np.ones(len(answers), np.int64)
    for tile in chunks(count, _CANDIDATES):
        theirs, starts = unit(vectors[search.candidates[tile]]), skipped.indptr[tile.start : tile.stop + 1]
        scores = theirs.astype(np.float32) @ queries.T
        rows = np.repeat(np.arange(len(theirs)), np.diff(starts))
        scores[rows, skipped.indices[starts[0] : starts[-1]]] = -np.inf
        surely, unsure = scores > high, scores >= low
        above += surely.view(np.uint8).sum(axis=0, dtype=np.uint16)
        unsure ^= surely
        those, these = np.flatnonzero(unsure.any(axis=1)), np.flatnonzero(unsure.any(axis=0))
        gaps, unsure = theirs[those] @ exact[these].T - target[these], unsure[those][:, these]
        above[these] += (unsure & (gaps > TIE)).sum(axis=0)
        tied[these] += (unsure & (np.abs(gaps) <= TIE)).sum(axis=0)
    ranked = count + 1 - np.bincount(skipped.indices, minlength=len(answers))
    found = np.column_stack([np.clip((k - above) / tied, 0, 1) for k in cutoffs])
    return QueryScores(1 / (above + tied), np.ones(len(answers)), ranked, found)
