import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse as sp

import hyperbench
from hyperbench.archive.text import Text
from hyperbench.errors import HyperbenchError
from hyperbench.hypergraph import Hypergraph
from hyperbench.methods.rerank import network, rerank
from hyperbench.methods.rerank.ranker import Ranker, RerankConfig
from hyperbench.methods.rerank.retriever import likeness

PEOPLE, QUICK = 300, {"cuts": 600, "shortlist": 16, "joins": 1, "contested": 3}


@pytest.fixture(scope="module", autouse=True)
def few_steps():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(network, "_STEPS", 80)
        yield


@pytest.fixture(scope="module")
def planted():
    """Person p's 12 nodes are in hyperedges 2p and 2p + 1. Ten people have the same three partners.

    Only the dense features, which the first stage's score ignores, tell those ten apart.
    """
    rng, nodes = np.random.default_rng(0), np.arange(12 * PEOPLE)
    partners = 2 * PEOPLE + 3 * (nodes // 120) + rng.integers(3, size=len(nodes))
    owners = np.concatenate([nodes // 6, partners])
    hypergraph = Hypergraph.from_incidences(np.tile(nodes, 2), owners, len(nodes), owners.max() + 1)
    features = rng.normal(size=(PEOPLE, 8))[nodes // 12] + 0.5 * rng.normal(size=(len(nodes), 8))
    config = RerankConfig(**QUICK | {"shortlist": 32, "cuts": 1200})
    return Ranker.fit(hypergraph, features.astype(np.float32), smallest=3, config=config)


def hits(ranker):
    queries = np.arange(2 * PEOPLE)
    return np.mean([ids[scores.argmax()] for ids, scores in ranker.rank(queries)] == queries ^ 1)


def test_fresh_cuts_teach_what_the_first_stage_misses(planted):
    assert hits(planted) > 0.7
    assert hits(replace(planted, scorer=likeness, referee=None)) < 0.3


def test_scores_do_not_depend_on_the_other_queries(planted):
    together = list(planted.rank(np.arange(100)))
    for query in (0, 41, 99):
        ((ids, scores),) = planted.rank(np.array([query]))
        np.testing.assert_array_equal(ids, together[query][0])
        np.testing.assert_allclose(scores, together[query][1], atol=1e-4)


@pytest.mark.parametrize(
    "features",
    [None, np.ones((6, 2), np.float32), np.eye(6, 1100, dtype=np.float16), sp.eye_array(6, format="csr")],
)
def test_a_tiny_hypergraph_is_ranked_by_the_first_stage(features):
    """Hyperedges 0 and 1 have the one neighbour 2. Hyperedge 3 is apart, and 4 is empty."""
    hypergraph = Hypergraph.from_incidences([0, 1, 2, 3, 1, 2, 4, 5], [0, 0, 1, 1, 2, 2, 3, 3], 6, 5)
    (ids, scores), *others = Ranker.fit(hypergraph, features).rank(np.array([0, 3, 4]))
    assert (list(ids), list(scores)) == ([1], [pytest.approx(1, abs=1e-4)])
    assert [len(ids) for ids, _ in others] == [0, 0]


def test_words_alone_find_a_duplicate_among_singletons():
    hypergraph = Hypergraph.from_incidences(np.arange(4), np.arange(4), 4, 4)
    text = Text.from_arrow(pa.array(["Parsing Basque", "", "Tagging Welsh", "Basque verbs"]))
    ((ids, _),) = Ranker.fit(hypergraph, np.eye(4, dtype=np.float32), text).rank(np.array([0]))
    assert list(ids) == [3]


class Blind:
    """A task with only what a label-free ranker may read."""

    def __init__(self, task):
        self.hypergraph, self.features, self.text, self._search = (
            task.hypergraph,
            task.features,
            task.text,
            task.search,
        )

    def search(self, split):
        return replace(self._search(split), groups=None)


def test_it_reads_no_answer_and_follows_its_seed():
    task = hyperbench.load("toy", task="disambiguation")
    made = hyperbench.train(task, "rerank", seed=3, **QUICK)
    same, other = (
        rerank(SimpleNamespace(task=Blind(task), config=RerankConfig(**QUICK), seed=s)) for s in (3, 4)
    )
    assert (made.scores != same.scores).nnz == (made.valid != same.valid).nnz == 0
    assert (made.scores != other.scores).nnz
    assert task.validate(made) > task.validate(hyperbench.train(task, "weighted-neighbours"))


def test_it_is_for_disambiguation_only(cli):
    results = json.loads(cli("run", "toy", "--method", "rerank", "--set", "cuts=0", "--json").stdout)
    assert [result["task"] for result in results] == ["disambiguation"]
    with pytest.raises(HyperbenchError, match="rerank is for disambiguation, not clustering"):
        hyperbench.run(hyperbench.load("toy", task="clustering"), "rerank")
