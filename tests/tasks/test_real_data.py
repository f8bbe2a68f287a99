"""The promises of the two protocols, on the real datasets."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_predict

import hyperbench
from hyperbench.names import TASKS
from hyperbench.support.metrics import average_precision
from hyperbench.tasks.shortcuts.scores import LAYOUT_SHORTCUTS, shortcut_aps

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
    """With some 80 pairs a fold, ids reach 0.58 by chance, and the best of many variants more."""
    task = hyperbench.load(dataset, task="disambiguation")
    folds = [task.pairs(split, "hard", fold) for fold in task.folds]
    aps = shortcut_aps(task.spec, task.hypergraph, folds)
    assert max(ap for name, ap in aps.items() if name not in ("cohesion", "company")) <= 0.6

    shuffle = np.random.default_rng(0).permutation
    draws = ([replace(pairs, label=shuffle(pairs.label)) for pairs in folds] for _ in range(10))
    chance = np.mean([max(shortcut_aps(task.spec, task.hypergraph, draw).values()) for draw in draws])
    assert max(aps.values()) <= chance + 0.01


def test_dblp_leaves_something_to_learn_and_has_no_leak():
    report = hyperbench.audit("dblp", partitions=0)
    assert not report.leaks
    assert report.tasks["disambiguation"]["paper"].shortcuts["common neighbours"] > 0.98
    assert min(report.tasks[task]["hard"].feature_cosine for task in TASKS) >= 0.62


def test_trees_cannot_tell_siblings_on_dblp_from_each_hyperedge_alone():
    task = hyperbench.load("dblp", task="disambiguation")
    incidence, sizes = task.hypergraph.incidence(), task.hypergraph.sizes()
    shared = (incidence.T @ incidence).tocsr()
    shared.setdiag(0)
    totals = [
        shared.sum(axis=1),
        (shared > 0).sum(axis=1),
        shared.power(2).sum(axis=1),
        shared.max(axis=1).toarray().ravel(),
        shared @ np.log(sizes),
        shared @ (sizes >= 5),
    ]
    statistics = np.stack(
        [sizes, *(total / among for total in totals for among in (sizes, totals[0] + 1))], 1
    )
    pairs = task.pairs("test", "hard", labels=True)
    ends = np.hstack(np.sort([statistics[pairs.left], statistics[pairs.right]], axis=0))
    trees = HistGradientBoostingClassifier(max_iter=60, max_depth=3)
    scores = cross_val_predict(trees, ends, pairs.label, cv=3, method="decision_function")
    assert average_precision(pairs.label, scores) <= 0.58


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
