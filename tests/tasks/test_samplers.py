from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hyperbench
from hyperbench.hypergraph import Hypergraph
from hyperbench.names import NUM_FOLDS, SPLITS
from hyperbench.tasks.checks import check_folds
from hyperbench.tasks.clustering import Clustering
from hyperbench.tasks.folds import draw_folds
from hyperbench.tasks.protocols import PAIR_PROTOCOLS
from hyperbench.tasks.spec import task_spec


def clustering(sizes, unlabelled=0):
    labels = np.concatenate([np.repeat(np.arange(len(sizes)), sizes), np.full(unlabelled, -1)])
    nodes = np.arange(len(labels))
    return Clustering(Hypergraph.from_incidences(nodes, nodes, len(nodes), len(nodes)), labels)


@given(st.lists(st.integers(2, 25), min_size=6, max_size=12), st.integers(0, 3))
def test_clustering_gives_every_pair_of_a_small_class(sizes, unlabelled):
    sampler = clustering([*sizes, 1, 0], unlabelled)
    positives, negatives, _ = sampler.paper(0, "test")
    classes = sampler.classes_of(0, "test")
    assert len(set(positives)) == len(positives) == sum(sizes[c] * (sizes[c] - 1) // 2 for c in classes)
    for keys, same in ((positives, True), (negatives, False)):
        left, right = np.divmod(keys, sampler.width)
        assert (left < right).all()
        assert ((sampler.answers[left] == sampler.answers[right]) == same).all()
        assert set(sampler.answers[left]) | set(sampler.answers[right]) == set(classes)


@pytest.mark.parametrize(("count", "expected"), [(6, [2, 2, 2]), (160, [8, 8, 144]), (349, [17, 17, 315])])
def test_classes_are_divided_as_in_the_paper(count, expected):
    assert [len(clustering([2] * count).classes_of(0, split)) for split in SPLITS] == expected


def test_large_classes_are_capped():
    sampler = clustering([300] * 12)
    assert [len(sampler.paper(0, split)[0]) for split in SPLITS] == [20_000, 20_000, 50_000]


def test_very_uneven_classes_stay_half_positive():
    sampler = clustering([2, 2, 3, 3, 60, 2])
    assert all(
        check_folds(
            task_spec("clustering"), sampler.answers, draw_folds("clustering", "paper", sampler)[0]
        ).values()
    )


@pytest.mark.parametrize("protocol", PAIR_PROTOCOLS)
def test_toy_obeys_the_rules(toy, protocol):
    """By Python sets, apart from the checks that the build runs."""
    archive = toy._archive
    answers = archive.array("cut/origins.npy" if toy.name == "disambiguation" else "labels.npy")
    shared = set(np.flatnonzero(np.bincount(answers) == 1))
    seen, groups = set(), []
    for split in SPLITS:
        pairs = toy.pairs(split, protocol, 3, labels=True)
        rows = set(map(frozenset, zip(pairs.left.tolist(), pairs.right.tolist(), strict=True)))
        assert len(rows) == len(pairs) == 2 * pairs.label.sum()
        assert {len(row) for row in rows} == {2}
        assert not rows & seen
        assert (pairs.label == (answers[pairs.left] == answers[pairs.right])).all()
        seen |= rows
        groups.append((set(answers[pairs.left]) | set(answers[pairs.right])) - shared)
    assert len(set().union(*groups)) == sum(map(len, groups))


def test_negatives_have_a_half_and_five_nodes_and_hard_ones_share_none():
    toy = hyperbench.load("toy", task="disambiguation")
    origins, members = toy._archive.array("cut/origins.npy"), toy.hypergraph.members.matrix()
    is_half, sizes = np.bincount(origins)[origins] == 2, toy.hypergraph.sizes()
    for split, protocol, fold in product(SPLITS, PAIR_PROTOCOLS, range(NUM_FOLDS)):
        pairs = toy.pairs(split, protocol, fold)
        assert (is_half[pairs.left] | is_half[pairs.right]).all()
        assert np.minimum(sizes[pairs.left], sizes[pairs.right]).min() >= 5
        assert protocol == "paper" or (members[pairs.left] * members[pairs.right]).nnz == 0


def test_hard_takes_the_shortcuts_away(toy):
    protocols = toy._archive.manifest.tasks[toy.name].protocols
    assert max(protocols["paper"].shortcuts.values()) > 0.7
    assert max(protocols["hard"].shortcuts.values()) < 0.6
