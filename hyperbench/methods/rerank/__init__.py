"""`rerank`: retrieve candidates, then rank them by what fresh cuts of the visible hyperedges teach.

It reads the hypergraph, the features, the text and the size of the smallest candidate, and no answer.
"""

from collections.abc import Iterator

import numpy as np

from hyperbench.evaluation.submission import Rankings
from hyperbench.methods.rerank.ranker import Ranker, RerankConfig
from hyperbench.methods.shared.rankings import Listing, rankings
from hyperbench.support.progress import progress
from hyperbench.tasks.search import Search
from hyperbench.training.method import Method, Run


def rerank(run: Run) -> Rankings:
    task = run.task
    smallest = max(1, int(task.hypergraph.members.lengths(task.search("test").candidates).min()))
    given = task.hypergraph, task.features, task.text
    ranker = Ranker.fit(*given, smallest=smallest, config=run.config, seed=run.seed)

    def listings(search: Search) -> Iterator[Listing]:
        with progress("Ranking", len(search.queries)) as advance:
            for ids, scores in ranker.rank(search.queries):
                advance(1)
                yield np.searchsorted(search.candidates, ids), scores

    return rankings(task, listings, run.config.shortlist)


METHODS = [
    Method(
        name="rerank",
        summary="Ours: retrieves likely duplicates, and ranks them by learning from fresh cuts.",
        compute=rerank,
        config=RerankConfig,
        tasks=("disambiguation",),
        budgets={"disambiguation": 55},
        embeds=False,
    )
]
