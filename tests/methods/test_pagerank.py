import json

import numpy as np
import pytest

import hyperbench
from hyperbench.errors import HyperbenchError


def test_scores_solve_the_pagerank_equation():
    task = hyperbench.load("toy", task="clustering")
    incidence = task.hypergraph.incidence().toarray()[:, task.hypergraph.sizes() > 1].astype(float)
    degrees, search = incidence.sum(1).clip(1), task.search("valid")
    step = incidence / degrees[:, None] @ (incidence / incidence.sum(0)).T
    identity = np.eye(len(step))
    exact = np.linalg.solve(identity - 0.4 * step.T, 0.6 * identity[:, search.queries]).T / degrees
    expected = exact[:, search.candidates] * ~search.left_out().toarray()
    made = hyperbench.train(task, "pagerank", restart=0.6, steps=20)
    np.testing.assert_allclose(made.valid.toarray(), expected, rtol=1e-4, atol=1e-10)
    short = hyperbench.train(task, "pagerank", restart=0.6, steps=20, keep=3).valid.toarray()
    whole = made.valid.toarray()
    np.testing.assert_array_equal(short, whole * (whole > np.sort(whole)[:, [-4]]))


def test_only_the_task_that_it_can_do_is_run(cli):
    results = json.loads(cli("run", "toy", "--method", "pagerank", "--json").stdout)
    assert [result["task"] for result in results] == ["clustering"]
    assert results[0]["protocols"]["search"]["ap"] > results[0]["protocols"]["search"]["chance"] + 0.1
    assert [result.task for result in hyperbench.run("toy", "pagerank")] == ["clustering"]
    with pytest.raises(HyperbenchError, match="pagerank is for clustering, not disambiguation"):
        hyperbench.train(hyperbench.load("toy", task="disambiguation"), "pagerank")


def test_the_order_of_a_large_hypergraph_changes_no_score(monkeypatch):
    task = hyperbench.load("toy", task="clustering")
    plain = hyperbench.train(task, "pagerank", steps=4).valid.toarray()
    monkeypatch.setattr("hyperbench.methods.pagerank._PARTITIONED_ABOVE", 0)
    np.testing.assert_allclose(hyperbench.train(task, "pagerank", steps=4).valid.toarray(), plain, rtol=1e-5)
