"""Recognising, by their content, the columns of a matrix that are the nodes' classes.

Learning makes mistakes and gives classmates different values. A copy of the labels does neither.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hyperbench.hypergraph import Features

_POOL, _VALUES = 2**16, 2**20
"""The most nodes whose labels are read, and about the most values that are read of one end of the pairs."""
_FEWEST_PAIRS, _MOST_PAIRS = 16, 1024
_RIGHT, _COVERED, _FILLED = 0.99, 0.9, 0.25
"""The share of a code's rows that it has right, of the classes that it tells apart, and of filled rows."""


@dataclass(frozen=True)
class LabelColumns:
    columns: list[int]
    alone: bool
    """Whether no other column tells classmates apart either, as in a flawless clustering."""

    def describe(self, names: Sequence[str] | None = None) -> str:
        """Such as "column 'y' holds the nodes' classes". `names` has one for each column of the matrix."""
        named = bool(names) and all(names[at] for at in self.columns)  # type: ignore[index]
        shown = [repr(names[at]) if names and named else str(at) for at in self.columns]
        listed = ", ".join(shown if len(shown) < 5 else [*shown[:2], "...", shown[-1]])
        listed += "" if named else " (counting from 0)"
        subject = f"column {listed} holds" if len(shown) == 1 else f"the {len(shown)} columns {listed} hold"
        return f"{subject} the nodes' classes"


def find_label_columns(matrix: Features, labels: np.ndarray | None) -> LabelColumns | None:
    """One column that is the class under any recoding, or several that spell it together, such as one-hot.

    `labels` has each row's class, or -1. Only a sample of the rows is read.
    """
    if labels is None:
        return None
    left, right = _classmates(labels, min(max(_VALUES // matrix.shape[1], 128), _MOST_PAIRS))
    classes = labels[left]
    if len(left) < _FEWEST_PAIRS or classes[0] == classes[-1]:
        return None
    kind = np.promote_types(matrix.dtype, np.float32)
    matrix = matrix if isinstance(matrix, np.ndarray) else matrix.tocsr()
    ours, mates = matrix[left].astype(kind), matrix[right].astype(kind)
    strangers = mates[np.roll(np.arange(len(left)), len(left) // 2)]
    within, across = (_totals(ours != other) / len(left) for other in (mates, strangers))

    together = np.flatnonzero((within == 0) & (across > 0))
    codes = _dense(ours[:, together])
    if len(together) and len({row.tobytes() for row in codes + 0}) >= _COVERED * len(np.unique(classes)):
        with np.errstate(invalid="ignore"):  # Rounding alone may tell classmates apart.
            alone = (_totals(abs(ours - mates)) <= 1e-3 * _totals(abs(ours - strangers))).all()
        return LabelColumns(together.tolist(), bool(alone))
    for at in np.flatnonzero(across - within > _FILLED**2 / 3).tolist():
        values = np.concatenate([_dense(rows[:, [at]])[:, 0] for rows in (ours, mates)])
        if _is_code(values, np.tile(classes, 2)):
            return LabelColumns([at], False)
    return None


def _classmates(labels: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to `most` disjoint pairs of nodes of one class, ordered by class."""
    nodes = np.flatnonzero(labels >= 0)
    nodes = _spread(nodes, _POOL)
    nodes = nodes[np.argsort(labels[nodes], kind="stable")]
    left, right = nodes[:-1:2], nodes[1::2]
    chosen = _spread(np.flatnonzero(labels[left] == labels[right]), most)
    return left[chosen], right[chosen]


def _spread(values: np.ndarray, most: int) -> np.ndarray:
    return values if len(values) <= most else values[np.arange(most) * len(values) // most]


def _totals(rows: Features) -> np.ndarray:
    return np.asarray(rows.sum(axis=0)).ravel()


def _dense(rows: Features) -> np.ndarray:
    return rows if isinstance(rows, np.ndarray) else rows.toarray()


def _is_code(values: np.ndarray, classes: np.ndarray) -> bool:
    """Whether values and classes match one to one, but for a few rows, or for a value that means "none"."""
    from scipy.sparse import csr_array

    values, classes = (np.unique(each, return_inverse=True)[1] for each in (values, classes))
    if values.max() > 2 * classes.max():
        return False
    counts = csr_array((np.ones(len(values), np.int32), (values, classes))).toarray()
    sizes, blank = counts.sum(axis=0), np.argmax(counts.sum(axis=1) - counts.max(axis=1))
    return any(
        len(kept) > 1
        and kept.sum() >= _FILLED * len(values)
        and min(kept.max(axis=0).sum(), kept.max(axis=1).sum()) >= _RIGHT * kept.sum()
        and sizes[kept.any(axis=0)].sum() >= _COVERED * len(values)
        and len(kept) >= _COVERED * np.count_nonzero(kept.any(axis=0))
        for kept in (counts, np.delete(counts, blank, axis=0))
    )
