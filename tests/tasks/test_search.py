from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hyperbench
from hyperbench.names import SPLITS
from hyperbench.tasks import clustering, search


def test_no_answer_is_in_two_splits(toy):
    splits = [toy.search(split, labels=True) for split in SPLITS]
    grouped = [set(each.candidates[each.groups >= 0]) for each in splits]
    assert all(not a & b for a, b in combinations(grouped, 2))
    assert set().union(*grouped) == set(np.flatnonzero(toy.spec.grouped(toy._answers)))
    for each in splits:
        assert np.array_equal(each.candidates[each.columns], each.queries)
        own = each.groups[each.columns]
        assert np.array_equal(own, toy._answers[each.queries])
        assert (np.bincount(each.groups[each.groups >= 0])[own] >= 2).all()


def test_test_groups_are_hidden_and_nothing_can_be_edited(toy):
    assert toy.search("test").groups is None
    assert toy.search("train").groups is not None and toy.search("valid").groups is not None
    with pytest.raises(ValueError, match="read-only"):
        toy.search("test").queries[0] = 0


def test_disambiguation_follows_its_definition():
    task = hyperbench.load("toy", task="disambiguation")
    train, valid, test = (task.search(split, labels=True) for split in SPLITS)
    halves, sizes = np.flatnonzero(np.bincount(task._answers)[task._answers] == 2), task.hypergraph.sizes()
    held = len(halves) // 2 * 15 // 100
    assert [len(each.queries) for each in (train, valid, test)] == [held, held, len(halves) // 2 - 2 * held]
    assert len(set(test.groups[test.columns])) == len(test.queries)
    assert np.array_equal(test.candidates, np.flatnonzero(sizes >= sizes[halves].min()))
    incidence = task.hypergraph.incidence().toarray()
    assert np.array_equal(
        test.left_out().toarray(), incidence[:, test.queries].T @ incidence[:, test.candidates] > 0
    )


@given(st.lists(st.integers(1, 60), min_size=4, max_size=30), st.integers(0, 20))
def test_clustering_holds_out_whole_classes_for_training(sizes, unlabelled):
    sizes = [2, 2, 2, *sizes]
    labels = np.random.default_rng(0).permutation(np.repeat(np.arange(-1, len(sizes)), [unlabelled, *sizes]))
    train, valid, test = (clustering._pose(None, labels, split)[1] for split in SPLITS)
    assert len(set(labels[train])) == max(2, sum(size > 1 for size in sizes) * 15 // 100)
    assert not set(labels[train]) & {*labels[valid], *labels[test]}
    assert len(valid) == (len(valid) + len(test)) * 15 // 100
    assert sorted([*train, *valid, *test]) == np.flatnonzero(labels >= 0).tolist()


def test_queries_and_candidates_are_capped(monkeypatch):
    monkeypatch.setattr(clustering, "MOST_CANDIDATES", 300)
    monkeypatch.setitem(search.MOST_QUERIES, "test", 50)
    test = hyperbench.load("toy", task="clustering").search("test")
    assert test.shape == (50, 300) and np.isin(test.queries, test.candidates).all()


def test_the_draws_are_those_of_this_version(toy):
    """Results of one version of `search` must stay comparable."""
    sums = [
        int(ids.sum())
        for split in SPLITS
        for ids in (toy.search(split).queries, toy.search(split).candidates)
    ]
    assert (search.VERSION, sums) == (1, PINNED[toy.name])


PINNED = {
    "disambiguation": [38738, 858016, 35056, 858016, 168423, 858016],
    "clustering": [419828, 419828, 243638, 243638, 1432662, 1432662],
}


def test_training_pairs_come_from_the_train_groups_alone(toy):
    train = toy.search("train")
    pairs, groups = train.pairs(2000, "seed"), dict(zip(train.candidates, train.groups, strict=True))
    left, right = (np.array([groups[end] for end in side]) for side in (pairs.left, pairs.right))
    assert np.array_equal(pairs.label, left == right) and pairs.label.mean() == 0.5
    assert (np.maximum(left, right) >= 0).all() and (pairs.left != pairs.right).all()


def test_both_tasks_share_the_cut_hypergraph():
    one, other = (hyperbench.load("toy", task=name) for name in ("disambiguation", "clustering"))
    assert (one.hypergraph.incidence() != other.hypergraph.incidence()).nnz == 0
    uncut = hyperbench.load("toy", task="clustering", uncut=True)
    assert uncut.hypergraph.num_hyperedges == 1600 < other.hypergraph.num_hyperedges
    with pytest.raises(hyperbench.HyperbenchError, match="holds the answers to disambiguation"):
        hyperbench.load("toy", task="disambiguation", uncut=True)
