"""The other side of a match. A half has one sibling, so a candidate with a better suitor is likely taken."""

import numpy as np
from scipy.special import logsumexp

from hyperbench.hypergraph import chunks
from hyperbench.methods.rerank.retriever import AT_ONCE, WALKS, WORDS, Retriever, Scorer, scored

_UNEVEN = np.r_[WALKS, WORDS]
"""The evidence that is new when the candidate is the query."""
_SUITORS, _JOIN_AMONG = 32, 16
"""The lengths of shortlists of which only the best few matter."""


def with_none(scores: np.ndarray) -> np.ndarray:
    """One more column, of score 0, for the answer not being in the shortlist."""
    return np.pad(scores, ((0, 0), (0, 1)))


def contest(
    retriever: Retriever,
    scorer: Scorer,
    top: int,
    queries: np.ndarray,
    shortlists: np.ndarray,
    evidence: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The shortlists, best first; their scores; and the first `top`'s evidence, with what their lists add.

    A candidate's suitors are drawn from the whole hypergraph, so no query depends on the others.
    """
    scores = scored(scorer, shortlists, evidence)
    order = np.argsort(-scores, axis=1, kind="stable")
    shortlists, scores = (np.take_along_axis(values, order, 1) for values in (shortlists, scores))
    evidence = np.take_along_axis(evidence, order[:, :top, None], 1)
    rows, columns = np.nonzero(shortlists[:, :top] >= 0)
    ids, places = np.unique(shortlists[rows, columns], return_inverse=True)
    added = np.zeros((*evidence.shape[:2], len(_UNEVEN) + 6), np.float32)
    totals = logsumexp(with_none(scores), axis=1)
    for part in chunks(len(ids), AT_ONCE):
        suitors, theirs = retriever(ids[part], _SUITORS)
        inside = (part.start <= places) & (places < part.stop)
        row, column, place = rows[inside], columns[inside], places[inside] - part.start
        rivals, is_query = scored(scorer, suitors, theirs)[place], suitors[place] == queries[row, None]
        listed, at, forward = is_query.any(axis=1), is_query.argmax(axis=1), scores[row, column]
        back = np.where(listed, rivals[np.arange(len(at)), at], forward)
        rest = logsumexp(with_none(np.where(is_query, -np.inf, rivals)), axis=1)
        shares = np.exp(forward - totals[row]), np.tanh((back - rest) / 2)
        reverse = theirs[place, at][:, _UNEVEN] * listed[:, None]
        added[row, column] = np.column_stack([reverse, listed, forward, back, rest, *shares])
    return shortlists, scores, np.concatenate([evidence, added], axis=2)


def mutual_best(retriever: Retriever, scorer: Scorer, sample: np.ndarray) -> np.ndarray:
    """Pairs x 2 that are large enough to cut: a hyperedge of `sample` and another, each the other's best."""
    sizes, best = retriever.sizes, np.full(len(retriever.sizes) + 1, -1)

    def look(ids: np.ndarray) -> None:
        for rows in chunks(len(ids), AT_ONCE):
            shortlists, evidence = retriever(ids[rows], _JOIN_AMONG, by_words=False)
            shortlists[sizes[ids[rows], None] + sizes[shortlists] <= 2 * retriever.smallest] = -1
            columns = scored(scorer, shortlists, evidence).argmax(axis=1)
            best[ids[rows]] = shortlists[np.arange(len(columns)), columns]

    look(sample)
    look(np.setdiff1d(best[sample], np.append(sample, -1)))
    sample = sample[best[best[sample]] == sample]
    return np.unique(np.sort(np.column_stack([sample, best[sample]])), axis=0)
