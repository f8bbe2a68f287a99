"""Validation AP of `rerank`, and with each of its parts taken out in turn.

python benchmarks/rerank.py dblp mag-10 trivago-4 acl
"""

import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

import hyperbench
from hyperbench.methods.rerank.ranker import Ranker, RerankConfig
from hyperbench.methods.rerank.retriever import likeness

CHANGES = {"no joins": {"joins": 0}, "random cuts only": {"natural": 0}}


def variants(task: hyperbench.Task) -> Iterator[tuple[str, Ranker]]:
    smallest = int(task.hypergraph.sizes()[task.search("valid").candidates].min())

    def fit(*content: object, **change: float) -> Ranker:
        return Ranker.fit(task.hypergraph, *content, smallest=smallest, config=RerankConfig(**change))

    whole = fit(task.features, task.text)
    yield "`rerank`", whole
    yield "the first stage alone", replace(whole, scorer=likeness, referee=None)
    yield "no contest", replace(whole, referee=None)
    for label, change in CHANGES.items():
        yield label, fit(task.features, task.text, **change)
    if task.features is not None or task.text is not None:
        yield "no text or features", fit()


for dataset in sys.argv[1:]:
    task = hyperbench.load(dataset, task="disambiguation")
    search = task.search("valid")
    for label, ranker in variants(task):
        ids, scores = zip(*ranker.rank(search.queries), strict=True)
        columns, starts = (
            np.searchsorted(search.candidates, np.concatenate(ids)),
            np.cumsum([0, *map(len, ids)]),
        )
        matrix = sp.csr_array((np.concatenate(scores), columns, starts), search.shape)
        own = np.repeat(search.groups[search.columns], np.diff(starts))
        recall = np.count_nonzero(search.groups[columns] == own) / len(ids)
        ap = task.validate(hyperbench.Rankings(matrix))
        print(f"{dataset:12}{label:24}AP {ap:.3f}, answers in the shortlist {recall:.2f}", flush=True)
