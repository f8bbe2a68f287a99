"""Personalised PageRank from the query, divided by degree: the classic way to find a local cluster."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from pydantic import Field

from hyperbench.evaluation.submission import Rankings
from hyperbench.evaluation.vectors import in_threads
from hyperbench.hypergraph import Hypergraph, chunks
from hyperbench.methods.shared.rankings import Listing, rankings
from hyperbench.methods.shared.tally import best
from hyperbench.nn.cpu.backend import reusing_buffers
from hyperbench.nn.sparse import Operator
from hyperbench.support.progress import progress
from hyperbench.support.settings import Settings
from hyperbench.tasks.search import Search
from hyperbench.training.method import Method, Run

_MOST_WALKS, _MOST_VALUES = 128, 2**28
"""Walks are taken together, in a table with a row for each node."""


class PageRankConfig(Settings):
    restart: float = Field(0.05, gt=0, lt=1, description="The chance of going back to the query at a step.")
    steps: int = Field(32, ge=1, description="The longest walk that is counted.")
    keep: int = Field(100_000, ge=1, description="The most candidates that are listed for a query.")


def pagerank(run: Run) -> Rankings:
    """restart x sum over t of (1 - restart)^t P^t / degree. P steps to a hyperedge, then to a node of it."""
    config, whole = run.config, run.task.hypergraph
    graph = Hypergraph.from_members(whole.members.take(np.flatnonzero(whole.sizes() > 1)))
    degrees = graph.degrees().clip(1)
    # Divided by degree, the walk's mass moves by plain means.
    gather = Operator.mean(graph.members, graph.memberships)
    spread = Operator.scaled(graph.memberships, graph.members, (1 - config.restart) / degrees)
    together = int(np.clip(_MOST_VALUES // graph.num_nodes, 1, _MOST_WALKS))

    def listings(search: Search) -> Iterator[Listing]:
        candidates = torch.from_numpy(search.candidates.astype(np.int64))
        with progress("Walking from each query", len(search.queries)) as advance, reusing_buffers():
            for rows in chunks(len(search.queries), together):
                queries = search.queries[rows].astype(np.int64)
                own, start = (queries, np.arange(len(queries))), config.restart / degrees[queries]
                mass = torch.zeros(graph.num_nodes, together)
                for _ in range(config.steps):  # Horner's rule.
                    mass.numpy()[own] += start
                    mass = spread @ (gather @ mass)
                mass.numpy()[own] = 0
                scores = mass.index_select(0, candidates).T.contiguous().numpy()[: len(queries)]
                yield from in_threads(partial(_listing, keep=config.keep), scores)
                advance(len(queries))

    return rankings(run.task, listings, config.keep)


def _listing(scores: np.ndarray, keep: int) -> Listing:
    kept = best(scores, keep)
    return kept, scores[kept]


METHODS = [
    Method(
        name="pagerank",
        summary="PageRank, personalised from the query.",
        compute=pagerank,
        config=PageRankConfig,
        budget=4,
        embeds=False,
        tasks=("clustering",),
    )
]
