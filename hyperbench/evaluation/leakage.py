"""Recognising embeddings that may have seen the uncut hypergraph, which holds disambiguation's answers.

The cut is random. So to a model that never saw it, two nodes of one half are on average exactly as close as
two nodes of sibling halves. A model that read the task's hypergraph puts the first two closer.
"""

import numpy as np

from hyperbench.evaluation.vectors import labels_of, unit
from hyperbench.tasks.cut import SMALLEST_HALF
from hyperbench.tasks.data import TaskData

_MOST_CUTS, _MOST_COLUMNS = 2000, 256
_CLOSE, _TRACE = 10, 3
"""In standard errors: how much closer siblings must be than strangers, and a half than its sibling."""


def blind_to_cut(task: TaskData, embeddings: np.ndarray) -> bool:
    """Whether the embeddings know which halves are siblings, but not which half a node is in."""
    if not task.needs_cut:
        return False
    test, members = task.pairs("test", task.protocols[0], labels=True), task.hypergraph.members
    halves = np.stack([test.left, test.right], axis=1)[labels_of(test) == 1]
    halves = halves[(members.lengths(halves) >= SMALLEST_HALF).all(axis=1)][:_MOST_CUTS]
    if len(halves) < 2:
        return False
    # Ids are shuffled, so a half's first nodes are a sample of it.
    nodes = members.indices[members.indptr[halves][..., None] + np.arange(SMALLEST_HALF)]
    rows = embeddings[nodes.ravel(), :: -(-embeddings.shape[1] // _MOST_COLUMNS)]
    vectors = unit(_whitened(unit(rows))).reshape(*nodes.shape, -1)
    one, other = vectors.mean(axis=2).swapaxes(0, 1)

    # Mean cosines of two distinct nodes, from the means of unit vectors.
    squares = (np.vecdot(one, one) + np.vecdot(other, other)) / 2
    within = (SMALLEST_HALF * squares - np.vecdot(vectors, vectors).mean(axis=(1, 2))) / (SMALLEST_HALF - 1)
    across, strangers = np.vecdot(one, other), np.vecdot(one, np.roll(other, 1, axis=0))
    return _exceeds(across - strangers, _CLOSE) and not _exceeds(within - across, _TRACE)


def _whitened(rows: np.ndarray) -> np.ndarray:
    """A few strong directions, as deep smoothing makes, would drown both differences."""
    rows = rows - rows.mean(axis=0)
    variances, directions = np.linalg.eigh(rows.T @ rows)
    return rows @ (directions / np.sqrt(np.abs(variances) + 1e-6 * variances[-1] + 1e-30))


def _exceeds(gaps: np.ndarray, errors: float) -> bool:
    """Whether the mean is more than that many standard errors above zero, and above rounding error."""
    return bool(gaps.mean() > errors * gaps.std() / np.sqrt(len(gaps)) + 1e-9)
