from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperbench.hypergraph import Hypergraph
from hyperbench.names import TASKS
from hyperbench.tasks.shortcuts.neighbours import surroundings
from hyperbench.tasks.shortcuts.scores import common_neighbours
from hyperbench.tasks.spec import task_spec


@pytest.mark.parametrize("task", TASKS)
@given(st.sets(st.tuples(st.integers(0, 8), st.integers(0, 8)), min_size=1))
def test_statistics_equal_those_from_sets(task, incidences):
    hypergraph = Hypergraph.from_incidences(*np.array(list(incidences)).T, 9, 9)
    incidences = incidences if task == "clustering" else {(edge, node) for node, edge in incidences}
    links = [{link for end, link in incidences if end == one} for one in range(9)]
    near = [{other for other in range(9) if other != one and links[one] & links[other]} for one in range(9)]
    loads = [[sum(link in some for some in links) for link in own] or [0] for own in links]
    pairs = list(combinations(range(9), 2))
    left, right = np.array(pairs).T

    found = surroundings(task_spec(task), hypergraph, left, right, 10**6)
    assert found.overlap.tolist() == [len(links[a] & links[b]) for a, b in pairs]
    assert common_neighbours(task_spec(task), hypergraph, right, left).tolist() == [
        len(near[a] & near[b]) for a, b in pairs
    ]
    assert found.union().tolist() == [max(1, len((near[a] | near[b]) - {a, b})) for a, b in pairs]
    for actual, values, reduce in [
        (found.links, links, len),
        (found.neighbours, near, len),
        (found.load_sum, loads, sum),
        (found.load_min, loads, min),
        (found.load_max, loads, max),
    ]:
        assert actual.T.tolist() == [sorted([reduce(values[a]), reduce(values[b])]) for a, b in pairs]

    def mean(values):
        return np.mean(values or [0])

    def shared(one):
        return [len(links[one] & links[other]) for other in near[one]]

    def visited(one):
        return [other for other in near[one] for _ in links[one] & links[other]]

    def together(one):
        return [sum({*two} <= links[other] for other in near[one]) for two in combinations(links[one], 2)]

    for actual, value in [
        (found.privacy, lambda one: mean([1 / load for load in loads[one] if load])),
        (found.cohesion, lambda one: mean(together(one))),
        (found.closest, lambda one: max(shared(one), default=0) / max(len(links[one]), 1)),
        (found.company, lambda one: mean([(len(links[other]) ** 2).bit_length() for other in visited(one)])),
        (found.contained, lambda one: mean([links[other] <= links[one] for other in visited(one)])),
    ]:
        values = np.array([value(one) for one in range(9)])
        assert actual == pytest.approx(np.sort([values[left], values[right]], axis=0), abs=1e-3)

    dense = np.array([[link in own for link in range(9)] for own in links], float)
    walks = dense / np.maximum(dense.sum(axis=0), 1) @ dense.T / np.sqrt(np.maximum(dense.sum(axis=1), 1))
    walks /= np.maximum(np.linalg.norm(walks, axis=1, keepdims=True), 1e-9)
    assert found.diffusion == pytest.approx((walks[left] * walks[right]).sum(axis=1), abs=0.02)


def test_a_huge_hyperedge_gives_close_estimates():
    crowd = np.random.default_rng(0).permutation(200_000)[:100_000]
    hypergraph = Hypergraph.from_incidences(crowd, np.zeros_like(crowd), 200_000, 1)
    found = surroundings(task_spec("clustering"), hypergraph, crowd[:10_000], crowd[10_000:20_000], 10**7)
    assert (found.overlap == 1).all()
    assert found.common == pytest.approx(100_000, rel=0.2)


def test_no_pairs():
    none = np.empty(0, np.int32)
    hypergraph = Hypergraph.from_incidences(np.array([0]), np.array([0]), 1, 1)
    assert len(common_neighbours(task_spec("clustering"), hypergraph, none, none)) == 0
