"""What the nodes say apart from the hypergraph: their words, and their dense features."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from hyperbench.archive.text import Text
from hyperbench.evaluation.vectors import as_float32
from hyperbench.hypergraph import Features, Hypergraph, Rows
from hyperbench.methods.rerank.shortlist import SAMPLE, Words
from hyperbench.methods.rerank.words import count_words
from hyperbench.methods.shared.tally import frozen
from hyperbench.support import draws

_MOST_WORDS = 2**27
"""Entries of the nodes x words matrix. Past that, the commonest words are dropped."""
_FIT_VALUES = 2**24
_WIDEST, _DIRECTIONS = 1024, 256
"""Wider features go through a random projection first. Then the best directions are kept."""


@dataclass(frozen=True, eq=False)
class Discriminants:
    """Dense features, in directions of unit variance within hyperedges: Fisher's linear discriminants."""

    features: np.ndarray
    centre: np.ndarray
    basis: np.ndarray
    shares: np.ndarray
    """Of each direction's variance, the share that lies between hyperedges."""

    @classmethod
    def fit(cls, hypergraph: Hypergraph, features: np.ndarray) -> "Discriminants":
        sizes, width = hypergraph.sizes(), features.shape[1]
        ids = np.flatnonzero(sizes > 1)
        ids = ids[draws.permutation(len(ids), "rerank", "discriminants")]
        members = _sampled(
            hypergraph.members, ids[sizes[ids].clip(max=SAMPLE).cumsum() <= _FIT_VALUES // width]
        )
        rows = as_float32(features[members.indices])
        count, inlet = max(len(rows), 1), np.eye(width, min(width, _WIDEST), dtype=np.float32)
        if width > _WIDEST:
            inlet.flat[:] = draws.uniform(np.arange(inlet.size), "rerank", "inlet") - 0.5
        centre = (rows.sum(axis=0, dtype=np.float64) / count).astype(np.float32)
        rows = ((rows - centre) @ inlet).astype(np.float64)
        total, means = rows.T @ rows, _means(members, rows)
        within = (total - (means.T * members.lengths()) @ means) / max(count - len(members), 1)
        within += (1e-3 * total.diagonal().mean() / count or 1) * np.eye(len(total))
        variances, basis = (part[..., -_DIRECTIONS:] for part in scipy.linalg.eigh(total / count, within))
        return cls(features, centre, as_float32(inlet @ basis), as_float32(1 - 1 / variances.clip(1)))

    def of(self, hypergraph: Hypergraph, ids: np.ndarray) -> np.ndarray:
        """The mean vector of each of these hyperedges."""
        members = _sampled(hypergraph.members, ids)
        return (_means(members, as_float32(self.features[members.indices])) - self.centre) @ self.basis


@dataclass(frozen=True, eq=False)
class Content:
    words: Words
    """From the text and from sparse features. It may be empty."""
    vectors: Discriminants | None

    @classmethod
    def of(cls, hypergraph: Hypergraph, features: Features | None, text: Text | None) -> "Content":
        parts = [] if text is None else [count_words(text)]
        if features is not None and not isinstance(features, np.ndarray):
            parts.append(abs(features).astype(np.float32))
        words = _index(
            sp.hstack(parts, "csr") if parts else sp.csr_array((hypergraph.num_nodes, 1), dtype="f")
        )
        return cls(
            words, Discriminants.fit(hypergraph, features) if isinstance(features, np.ndarray) else None
        )


def _index(counts: sp.csr_array) -> Words:
    """TF-IDF, without the words that only one node has, or that more than a fifth of them have."""
    counts.eliminate_zeros()
    nodes = np.bincount(counts.indices, minlength=counts.shape[1])
    useful = np.flatnonzero((nodes > 1) & (nodes <= max(counts.shape[0] // 5, 10)))
    useful = useful[np.argsort(nodes[useful], kind="stable")]
    useful = useful[nodes[useful].cumsum() <= _MOST_WORDS][::-1]  # The commonest first, to share cache lines.
    rows = counts[:, useful]
    rows.data *= np.log(1 + counts.shape[0] / nodes[useful]).astype(np.float32)[rows.indices]
    rows.data /= np.repeat(np.sqrt(rows.power(2).sum(axis=1)).clip(1e-30), np.diff(rows.indptr))
    arrays = []
    for matrix in (rows, rows.tocsc()):
        arrays += [ids.astype(np.int32, copy=False) for ids in (matrix.indptr, matrix.indices)] + [
            matrix.data
        ]
    return Words(*map(frozen, arrays))


def _sampled(members: Rows, ids: np.ndarray) -> Rows:
    """At most `SAMPLE` nodes of each."""
    starts = members.indptr[ids]
    bounds = np.column_stack([starts, starts + members.lengths(ids).clip(max=SAMPLE)])
    return Rows(bounds.ravel(), members.indices, members.width).take(2 * np.arange(len(ids)))


def _means(members: Rows, rows: np.ndarray) -> np.ndarray:
    """`rows` has one for each entry of `members`."""
    weights = np.repeat(1 / members.lengths().clip(1).astype(rows.dtype), members.lengths())
    return sp.csr_array((weights, np.arange(len(rows)), members.indptr), (len(members), len(rows))) @ rows
