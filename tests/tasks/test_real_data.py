"""The promises of the two protocols, on the real datasets."""

import numpy as np
import pytest

import hyperbench
from hyperbench.metrics import average_precision
from hyperbench.names import TASKS
from hyperbench.tasks.shortcuts import LAYOUT_SHORTCUTS, shortcut_aps

pytestmark = pytest.mark.usefixtures("real_data")


@pytest.mark.parametrize("dataset", ["dblp", "dbis", "walmart-trips"])
def test_no_shortcut_wins(dataset):
    manifest = hyperbench.download(dataset).manifest
    assert not manifest.omitted
    for task in manifest.tasks.values():
        assert max(task.protocols["hard"].shortcuts.values()) <= 0.58
        for protocol in task.protocols.values():
            assert max(protocol.shortcuts[name] for name in LAYOUT_SHORTCUTS) <= 0.52
            assert all(protocol.checks.values())
    paper, hard = (
        np.mean(record.pairs["test"]) for record in manifest.tasks["disambiguation"].protocols.values()
    )
    assert hard / paper >= 0.5
    assert manifest.tasks["disambiguation"].protocols["hard"].positives_kept == pytest.approx(hard / paper)


@pytest.mark.parametrize("split", ["train", "valid"])
@pytest.mark.parametrize("dataset", ["dblp", "dbis"])
def test_no_shortcut_wins_on_the_small_splits(dataset, split):
    """With some 100 pairs a fold, even ids reach 0.58 by chance."""
    task = hyperbench.load(dataset, task="disambiguation")
    folds = [task.pairs(split, "hard", fold) for fold in task.folds]
    assert max(shortcut_aps(task.name, task.hypergraph, folds).values()) <= 0.6


def test_dblp_leaves_something_to_learn_and_has_no_leak():
    report = hyperbench.audit("dblp", partitions=0)
    assert not report.leaks
    assert report.tasks["disambiguation"]["paper"].shortcuts["common neighbours"] > 0.98
    assert min(report.tasks[task]["hard"].feature_cosine for task in TASKS) >= 0.62


@pytest.mark.parametrize("name", TASKS)
def test_propagated_random_vectors_do_not_win_on_dblp(name):
    task = hyperbench.load("dblp", task=name)
    incidence, graph = task.hypergraph.incidence(), task.hypergraph
    pairs = task.pairs("test", "hard", labels=True)
    vectors = np.random.default_rng(0).standard_normal((graph.num_nodes, 64), np.float32)
    for _ in range(4):
        vectors = incidence @ (incidence.T @ vectors / graph.sizes()[:, None])
        vectors /= np.maximum(graph.degrees(), 1)[:, None]
        left, right = (task.nodes_of(ids).matrix() @ vectors for ids in (pairs.left, pairs.right))
        cosines = (left * right).sum(axis=1) / np.linalg.norm(left, axis=1) / np.linalg.norm(right, axis=1)
        assert max(average_precision(pairs.label, sign * cosines) for sign in (1, -1)) <= 0.58
