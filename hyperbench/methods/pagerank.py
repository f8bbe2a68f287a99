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
from hyperbench.partition.api import partition, usual_count
from hyperbench.support.progress import progress
from hyperbench.support.settings import Settings
from hyperbench.tasks.observed import Observed
from hyperbench.tasks.search import Search
from hyperbench.training.method import Method, Run

_MOST_WALKS, _MOST_VALUES = 128, 2**28
"""Walks are taken together, in a table with a row for each node."""
_PARTITIONED_ABOVE = 200_000
"""Nodes. With fewer, partitioning takes longer than it saves."""


class PageRankConfig(Settings):
    restart: float = Field(0.05, gt=0, lt=1, description="The chance of going back to the query at a step.")
    steps: int = Field(32, ge=1, description="The longest walk that is counted.")
    keep: int = Field(100_000, ge=1, description="The most candidates that are listed for a query.")


def pagerank(run: Run) -> Rankings:
    """restart x sum over t of (1 - restart)^t P^t / degree. P steps to a hyperedge, then to a node of it."""
    config, (graph, places) = run.config, _renumbered(run.task)
    degrees = graph.degrees().clip(1)
    # Divided by degree, the walk's mass moves by plain means.
    gather = Operator.mean(graph.members, graph.memberships)
    spread = Operator.scaled(graph.memberships, graph.members, (1 - config.restart) / degrees)
    together = int(np.clip(_MOST_VALUES // graph.num_nodes, 1, _MOST_WALKS))

    def listings(search: Search) -> Iterator[Listing]:
        candidates = torch.from_numpy(places[search.candidates])
        with progress("Walking from each query", len(search.queries)) as advance, reusing_buffers():
            for rows in chunks(len(search.queries), together):
                queries = places[search.queries[rows]]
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


def _renumbered(task: Observed) -> tuple[Hypergraph, np.ndarray]:
    """The hyperedges of two nodes or more, and each node's new id. The rows that a step adds lie close."""
    whole, count = task.hypergraph, task.hypergraph.num_nodes
    members = whole.members.take(np.flatnonzero(whole.sizes() > 1))
    owners, largest = members.owners(), np.zeros(count, np.int64)
    np.maximum.at(largest, members.indices, members.lengths()[owners].astype(np.int64) << 32 | owners)
    parts = partition(task, usual_count(count) if count > _PARTITIONED_ABOVE else 1)
    places = np.argsort(np.lexsort((largest, parts)))
    hyperedges = np.argsort(np.argsort(places[members.indices[members.indptr[:-1]]], kind="stable"))
    return Hypergraph.from_incidences(
        places[members.indices], hyperedges[owners], count, len(members)
    ), places


def _listing(scores: np.ndarray, keep: int) -> Listing:
    kept = best(scores, keep)
    return kept, scores[kept]


METHODS = [
    Method(
        name="pagerank",
        summary="PageRank, personalised from the query.",
        compute=pagerank,
        config=PageRankConfig,
        budgets={"clustering": 4},
        embeds=False,
        tasks=("clustering",),
    )
]
