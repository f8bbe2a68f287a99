import numpy as np
import pytest

import hyperbench


@pytest.mark.parametrize("method", ["common-neighbours", "weighted-neighbours"])
def test_rankings_equal_the_dense_formula(toy, method):
    links = toy.spec.links(toy.hypergraph)[0].matrix().toarray().astype(float)
    shared = links @ links.T * (1 - np.eye(len(links)))
    vectors = np.sqrt(shared / links.sum(1).clip(1))
    vectors = (
        shared > 0
        if method == "common-neighbours"
        else vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
    )
    made, search = hyperbench.train(toy, method), toy.search("test")
    expected = vectors[search.queries] * 1.0 @ vectors[search.candidates].T * ~search.left_out().toarray()
    np.testing.assert_allclose(getattr(made, "search", made).scores.toarray(), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("dataset", "common", "weighted"),
    [("dblp", 0.77, 0.86), ("dbis", 0.77, 0.85), ("mag-10", 0.71, 0.77), ("acl", 0.29, 0.31)],
)
def test_real_data_scores_as_in_an_independent_trial(real_data, dataset, common, weighted):
    task = hyperbench.load(dataset, task="disambiguation")
    for method, expected in (("common-neighbours", common), ("weighted-neighbours", weighted)):
        assert hyperbench.run(task, method, protocols="search").search.ap == pytest.approx(expected, abs=0.04)
