import numpy as np
import pytest
import scipy.sparse as sp

import hyperbench
from hyperbench.hypergraph import Rows
from hyperbench.methods.shared.neighbour_scores import NeighbourScores


def dense_scores(links, weighted):
    shared = links @ links.T * (1 - np.eye(len(links)))
    vectors = np.sqrt(shared / links.sum(1).clip(1)) if weighted else (shared > 0) * 1.0
    if weighted:
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
    return vectors @ vectors.T * (1 - np.eye(len(links)))


@pytest.mark.parametrize("method", ["common-neighbours", "weighted-neighbours"])
def test_rankings_equal_the_dense_formula(toy, method):
    links = toy.spec.links(toy.hypergraph)[0].matrix(np.float64).toarray()
    scores, made = dense_scores(links, method == "weighted-neighbours"), hyperbench.train(toy, method)
    made = getattr(made, "search", made)
    for split, matrix in (("test", made.scores), ("valid", made.valid)):
        search = toy.search(split)
        expected = scores[np.ix_(search.queries, search.candidates)] * ~search.left_out().toarray()
        np.testing.assert_allclose(matrix.toarray(), expected, rtol=1e-5)
        assert matrix.nnz == np.count_nonzero(expected)


@pytest.mark.parametrize("weighted", [False, True])
def test_overlapping_hubs_twins_and_empty_ends_are_exact(weighted):
    links = np.random.default_rng(0).random((300, 200)) < np.r_[0.7, 0.5, 0.4, 0.3, np.full(196, 0.008)]
    links[1], links[2], links[3] = links[0], False, True
    rows = Rows.of(sp.csr_array(links))
    score, found = NeighbourScores(rows, rows.transpose(), weighted=weighted), np.zeros((300, 300))
    for query in range(300):
        ids, scores = score(query)
        np.add.at(found[query], ids, scores)
    np.testing.assert_allclose(found, dense_scores(links * 1.0, weighted), rtol=1e-6)


def test_a_short_list_holds_the_best_and_breaks_no_tie(toy):
    whole, short = (hyperbench.train(toy, "common-neighbours", keep=keep).search.valid for keep in (9999, 5))
    whole = whole.toarray()
    np.testing.assert_array_equal(short.toarray(), whole * (whole > np.sort(whole)[:, [-6]]))


@pytest.mark.parametrize(
    ("dataset", "common", "weighted"),
    [("dblp", 0.77, 0.86), ("dbis", 0.77, 0.85), ("mag-10", 0.71, 0.77), ("acl", 0.29, 0.31)],
)
def test_real_data_scores_as_in_an_independent_trial(real_data, dataset, common, weighted):
    task = hyperbench.load(dataset, task="disambiguation")
    for method, expected in (("common-neighbours", common), ("weighted-neighbours", weighted)):
        assert hyperbench.run(task, method, protocols="search").search.ap == pytest.approx(expected, abs=0.04)
