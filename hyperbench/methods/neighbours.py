"""Floors that compare two ends' neighbours: the hyperedges that touch them, or the nodes adjacent to them."""

from collections.abc import Iterable
from itertools import product

import numpy as np
from pydantic import Field

from hyperbench.evaluation.submission import PairScores, Rankings
from hyperbench.evaluation.vectors import in_threads
from hyperbench.methods.shared.neighbour_scores import NeighbourScores
from hyperbench.methods.shared.rankings import Listing, rankings
from hyperbench.methods.shared.tally import best
from hyperbench.support.settings import Settings
from hyperbench.tasks.search import Search
from hyperbench.training.method import Method, Run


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
    return PairScores(counts, search=_rank(run, weighted=False))


def weighted_neighbours(run: Run) -> Rankings:
    return _rank(run, weighted=True)


def _rank(run: Run, *, weighted: bool) -> Rankings:
    spec, keep = run.task.spec, run.config.keep
    links, ends = spec.links(run.task.hypergraph)
    score = NeighbourScores(links, ends, weighted=weighted)

    def listings(search: Search) -> Iterable[Listing]:
        column = np.full(len(links), -1, links.indices.dtype)
        column[search.candidates] = np.arange(len(search.candidates))

        def listing(query: int) -> Listing:
            ids, scores = score(query, disjoint=spec.search.disjoint)
            columns = column[ids]
            kept = best(scores * (columns >= 0), keep)
            kept = kept[np.argsort(columns[kept])]
            return columns[kept], scores[kept]

        return in_threads(listing, search.queries)

    return rankings(run.task, listings, keep)


METHODS = [
    Method(
        name=name,
        summary=summary,
        compute=compute,
        config=NeighbourConfig,
        by_task={"clustering": {"keep": 50_000}},
        embeds=False,
    )
    for name, summary, compute in (
        ("common-neighbours", "Counts of common neighbours.", common_neighbours),
        ("weighted-neighbours", "Cosine of neighbours, weighted by their overlap.", weighted_neighbours),
    )
]
