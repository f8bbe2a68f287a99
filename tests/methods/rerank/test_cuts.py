import numpy as np
import pytest

from hyperbench.hypergraph import Hypergraph
from hyperbench.methods.rerank.cuts import recut


def sets(hypergraph):
    return [frozenset(row) for row in np.split(hypergraph.members.indices, hypergraph.members.indptr[1:-1])]


@pytest.mark.parametrize("natural", [0, 1])
def test_halves_divide_what_was_joined_and_the_rest_stays(natural):
    rows = [range(3), range(2, 9), range(3, 7), range(1, 3), range(5, 10)]
    nodes, owners = np.concatenate(rows), np.repeat(np.arange(5), list(map(len, rows)))
    hypergraph, divisions = Hypergraph.from_incidences(nodes, owners, 10, 5), set()
    for seed in range(20):
        fresh, halves = recut(hypergraph, np.array([[0, 2]]), np.array([1]), 2, natural, seed)
        found = sets(fresh)
        assert {found[a] | found[b] for a, b in halves} == {frozenset(range(7)), frozenset(range(2, 9))}
        assert all(not found[a] & found[b] and min(len(found[a]), len(found[b])) >= 2 for a, b in halves)
        assert [found[i] for i in np.setdiff1d(range(6), halves)] == [set(rows[3]), set(rows[4])]
        divisions.add(frozenset(found))
    assert len(divisions) > 5


def test_natural_cuts_are_lopsided_and_keep_company_together():
    """Each of 200 hyperedges has 40 nodes, in 10 small hyperedges of 4."""
    nodes = np.arange(8000)
    owners = np.concatenate([nodes // 40, 200 + nodes // 4])
    hypergraph = Hypergraph.from_incidences(np.tile(nodes, 2), owners, 8000, 2200)
    measures = []
    for natural in (0, 1):
        fresh, halves = recut(hypergraph, np.empty((0, 2), int), np.arange(200), 2, natural)
        smaller = [min((sets_[a], sets_[b]), key=len) for sets_ in [sets(fresh)] for a, b in halves]
        spread = [len({node // 4 for node in half}) / len(half) for half in smaller]
        measures.append((np.median(list(map(len, smaller))), np.mean(spread)))
    assert measures[1][0] < 0.8 * measures[0][0]
    assert measures[1][1] < 0.9 * measures[0][1]
