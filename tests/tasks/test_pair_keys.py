import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hyperbench.hypergraph import Hypergraph
from hyperbench.tasks.cut import cut, siblings
from hyperbench.tasks.pair_keys import as_pairs, distinct, pair_keys, subset, without_repeats


@given(st.integers(1, 3000), st.integers(0, 50))
def test_without_repeats_is_a_permutation(bound, group):
    assert sorted(without_repeats(np.arange(bound), bound, group, "test")) == list(range(bound))


def test_a_few_draws_from_a_huge_range_are_uniform_and_differ_by_group():
    first, second = (without_repeats(np.arange(8000), 10**15, group, "test") for group in (0, 1))
    assert np.abs(np.bincount(first // (10**15 // 8)) - 1000).max() < 130
    assert len(set(first) | set(second)) == 16_000


@given(st.lists(st.integers(-5, 40)), st.integers(0, 30))
def test_distinct_and_subset(values, count):
    unique = distinct(np.array(values, np.int64))
    assert unique.tolist() == sorted(set(values))
    chosen = subset(unique, count, "test").tolist()
    assert len(chosen) == min(count, len(unique))
    assert chosen == sorted(set(chosen) & set(values))


def test_pairs_are_balanced_and_both_sides_shuffled():
    ids = np.arange(1000)
    pairs = as_pairs(pair_keys(ids, ids + 1, 2000), pair_keys(ids, ids + 2, 2000)[:800], 2000, "test")
    assert len(pairs) == 1600
    assert (np.abs(pairs.left - pairs.right) == 2 - pairs.label).all()
    assert 0.45 < (pairs.left < pairs.right).mean() < 0.55
    assert 0.45 < pairs.label[:800].mean() < 0.55


def hyperedges_of(sizes):
    nodes = np.concatenate([np.arange(size) for size in sizes])
    return Hypergraph.from_incidences(nodes, np.repeat(np.arange(len(sizes)), sizes), 60, len(sizes)).members


@given(st.lists(st.integers(0, 60), min_size=1))
def test_only_hyperedges_above_ten_are_cut_and_halves_have_five(sizes):
    members = hyperedges_of(sizes)
    hyperedges, origins = cut(members)
    halves = siblings(origins)
    assert (origins[hyperedges] == members.owners()).all()
    assert origins[halves].tolist() == [[i, i] for i, size in enumerate(sizes) if size > 10]
    assert (np.bincount(hyperedges)[halves] >= 5).all()


def test_the_size_and_the_members_of_a_half_are_uniform():
    hyperedges, _ = cut(hyperedges_of([14] * 5000))
    first = (hyperedges < 5000).reshape(5000, 14)
    assert np.abs(np.bincount(first.sum(axis=1))[5:] - [1000] * 5).max() < 110
    assert np.abs(first.mean(axis=0) - 0.5).max() < 0.03
