"""The first stage: each query's shortlist, and the evidence about each pair."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import accumulate, pairwise

import numpy as np

from hyperbench.evaluation.vectors import in_threads
from hyperbench.hypergraph import Hypergraph, chunks
from hyperbench.methods.rerank import evidence as described
from hyperbench.methods.rerank.content import Content, Discriminants
from hyperbench.methods.rerank.shortlist import HOPS, Scratch, walk_squares, word_norms
from hyperbench.methods.shared.tally import as_links

_WIDTHS = described.NEIGHBOURS, described.WALKS, described.WORDS, 3 * HOPS, 2, 6
NEIGHBOURS, WALKS, WORDS, WALK_COSINES, VECTORS, SIZES = (
    slice(*bounds) for bounds in pairwise(accumulate(_WIDTHS, initial=0))
)
"""The columns of each kind of evidence."""
AT_ONCE = 2048
"""Queries whose evidence is held together."""

Scorer = Callable[[np.ndarray], np.ndarray]
"""From evidence, a score for each pair."""


def likeness(evidence: np.ndarray) -> np.ndarray:
    """The first stage's score: the cosines of weighted neighbours and of words, added. Walks break ties."""
    walks = evidence[..., WALK_COSINES][..., :HOPS].sum(axis=-1)
    return evidence[..., NEIGHBOURS.start] ** 2 + evidence[..., WORDS.start] + 1e-6 * walks


def scored(scorer: Scorer, shortlists: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    return np.where(shortlists < 0, -np.inf, scorer(evidence))


class Retriever:
    """Finds candidates of at least `smallest` nodes in one hypergraph."""

    def __init__(self, hypergraph: Hypergraph, content: Content, smallest: int) -> None:
        self.hypergraph, self.content, self.smallest = hypergraph, content, smallest
        self.sizes, count = hypergraph.sizes(), hypergraph.num_hyperedges
        self._eligible = self.sizes >= smallest
        self._graph = as_links(hypergraph.members, hypergraph.memberships)
        self._squares, self._walked = np.zeros((count, HOPS), np.float32), np.zeros(count, np.bool_)
        self._idle: list[Scratch] = []
        self._norms = np.zeros(count, np.float32)

        def fill(rows: slice) -> None:
            self._norms[rows] = word_norms(self._graph, content.words, np.arange(rows.start, rows.stop))

        if len(content.words.words):
            list(in_threads(fill, chunks(count, 2**15)))

    def __call__(
        self, queries: np.ndarray, length: int, by_words: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """Queries x `length` candidates, padded with -1, and float32 evidence with one more axis.

        With `by_words`, a quarter of the candidates are found by their words and not by the walk.
        """
        queries, words = queries.astype(np.int64), self.content.words
        shortlists = np.full((len(queries), length), -1, np.int64)
        evidence = np.zeros((*shortlists.shape, SIZES.stop), np.float32)
        quota = length // 4 if by_words and len(words.words) else 0

        def fill(rows: slice) -> None:
            with self._scratch() as scratch:
                given = self._graph, words, self._norms, self._eligible, queries[rows], quota, scratch
                described.describe(*given, shortlists[rows], evidence[rows])

        list(in_threads(fill, chunks(len(queries), 64)))
        ids, places = np.unique(np.column_stack([queries, shortlists.clip(0)]), return_inverse=True)
        places = places.reshape(len(queries), length + 1)
        squares = self._walk_squares(ids)[places]
        mine, theirs = np.broadcast_arrays(squares[:, :1], squares[:, 1:])
        cosines = np.exp(evidence[..., WALKS][..., :HOPS] - (mine + theirs) / 2)
        evidence[..., WALK_COSINES] = np.concatenate([np.log1p(8 * cosines), mine, theirs], axis=-1)
        if self.content.vectors:
            self._compare_vectors(self.content.vectors, ids, places, evidence[..., VECTORS])
        n, m = np.broadcast_arrays(self.sizes[queries, None].clip(1), self.sizes[shortlists].clip(1))
        spare = (n + m - 2 * self.smallest).clip(0)
        sizes = np.log(n), np.log(m), np.log(n + m), 1 / (1 + spare), self.smallest / m, m > 2 * self.smallest
        evidence[..., SIZES] = np.stack(sizes, axis=-1)
        evidence[shortlists < 0] = 0
        return shortlists, evidence

    @contextmanager
    def _scratch(self) -> Iterator[Scratch]:
        try:
            scratch = self._idle.pop()
        except IndexError:
            words = len(self.content.words.word_starts)
            scratch = Scratch.empty(self.hypergraph.num_nodes, len(self.sizes), words)
        yield scratch
        self._idle.append(scratch)

    def _walk_squares(self, ids: np.ndarray) -> np.ndarray:
        new = ids[~self._walked[ids]]

        def fill(rows: slice) -> None:
            with self._scratch() as scratch:
                self._squares[new[rows]] = walk_squares(self._graph, new[rows], scratch)

        list(in_threads(fill, chunks(len(new), 512)))
        self._walked[new] = True
        return self._squares[ids]

    def _compare_vectors(
        self, vectors: Discriminants, ids: np.ndarray, places: np.ndarray, out: np.ndarray
    ) -> None:
        """Two cosines: with each direction weighted by how well it tells hyperedges apart, and unweighted."""
        blocks = in_threads(lambda rows: vectors.of(self.hypergraph, ids[rows]), chunks(len(ids), 512))
        means = np.concatenate(list(blocks))
        weights = np.column_stack([vectors.shares, np.ones_like(vectors.shares)])
        norms = np.sqrt(means**2 @ weights).clip(1e-9)

        def fill(rows: slice) -> None:
            own, others = places[rows, :1], places[rows, 1:]
            out[rows] = means[others] @ (means[own].mT * weights) / (norms[own] * norms[others])

        list(in_threads(fill, chunks(len(places), 32)))
