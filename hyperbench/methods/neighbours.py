"""Floors that compare two ends' neighbours: the hyperedges that touch them, or the nodes adjacent to them."""

from collections.abc import Callable
from itertools import product

import numpy as np
import scipy.sparse as sp
from pydantic import Field

from hyperbench.evaluation.submission import PairScores, Rankings
from hyperbench.evaluation.vectors import in_threads
from hyperbench.hypergraph import chunks
from hyperbench.support.settings import Settings
from hyperbench.tasks.data import TaskData
from hyperbench.training.method import Method, Run

Weigh = Callable[[sp.csr_array, np.ndarray], None]
"""In place: from the links that some ends share with each neighbour, and every end's number of links."""


class NeighbourConfig(Settings):
    keep: int = Field(5000, ge=1, description="The most candidates that are listed for a query.")


def common_neighbours(run: Run) -> PairScores:
    from hyperbench.tasks.shortcuts import scores

    task = run.task
    tests = {key: task.pairs("test", *key) for key in product(task.protocols, task.folds)}
    counts = {
        key: scores.common_neighbours(task.spec, task.hypergraph, pairs.left, pairs.right)
        for key, pairs in tests.items()
    }
    return PairScores(counts, search=_rank(run, lambda shared, links: shared.data.fill(1)))


def weighted_neighbours(run: Run) -> Rankings:
    """The cosine of two ends' vectors of sqrt(links shared with neighbour k / links of k)."""

    def weigh(shared: sp.csr_array, links: np.ndarray) -> None:
        shared.data /= links[shared.indices]
        shared.data /= np.repeat(shared.sum(axis=1), np.diff(shared.indptr))
        np.sqrt(shared.data, out=shared.data)

    return _rank(run, weigh)


def _rank(run: Run, weigh: Weigh) -> Rankings:
    return Rankings(*(_scores(run.task, split, weigh, run.config.keep) for split in ("test", "valid")))


def _scores(task: TaskData, split: str, weigh: Weigh, keep: int) -> sp.csr_array:
    search, (links, ends) = task.search(split), task.spec.links(task.hypergraph)
    vectors = links.take(search.candidates).matrix() @ ends.matrix()
    vectors.data[vectors.indices == np.repeat(search.candidates, np.diff(vectors.indptr))] = 0
    vectors.eliminate_zeros()
    weigh(vectors, links.lengths())
    queries, candidates = vectors[search.columns], vectors.T.tocsr()

    def block(rows: slice) -> sp.csr_array:
        scores = queries[rows] @ candidates
        return _best(scores - scores.multiply(search.left_out(rows)), keep)

    blocks = in_threads(block, chunks(max(len(search.queries), 1), 64))
    return sp.vstack(list(blocks), "csr")


def _best(scores: sp.csr_array, keep: int) -> sp.csr_array:
    """Each row's entries above its (keep + 1)th highest, so that no tie is broken by id."""
    for row in np.flatnonzero(np.diff(scores.indptr) > keep):
        values = scores.data[scores.indptr[row] : scores.indptr[row + 1]]
        values[values <= np.partition(values, -keep - 1)[-keep - 1]] = 0
    scores.eliminate_zeros()
    return scores.sorted_indices()


METHODS = [
    Method(name=name, summary=summary, compute=compute, config=NeighbourConfig, embeds=False)
    for name, summary, compute in (
        ("common-neighbours", "Counts of common neighbours.", common_neighbours),
        ("weighted-neighbours", "Cosine of neighbours, weighted by their overlap.", weighted_neighbours),
    )
]
