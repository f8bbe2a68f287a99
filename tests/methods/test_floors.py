import numpy as np
import pytest
import scipy.sparse as sp

import hyperbench
from hyperbench.archive.reader import Archive
from hyperbench.errors import HyperbenchError


@pytest.fixture(scope="module")
def task():
    return hyperbench.load("toy", task="clustering")


def counts(columns):
    return np.random.default_rng(0).poisson(20 / columns, (2048, columns)).astype(np.float32)


def tf_idf(values):
    values = values * (1 + np.log((1 + len(values)) / (1 + (values != 0).sum(0))))
    return values / np.linalg.norm(values, axis=1, keepdims=True)


def test_dense_features_stay_whole_and_sparse_ones_become_tf_idf(task):
    values = counts(300)
    np.testing.assert_array_equal(hyperbench.train(task, "features", features=values), values)
    made = hyperbench.train(task, "features", features=sp.csr_array(values))
    np.testing.assert_allclose(made, tf_idf(values), atol=1e-6)
    assert hyperbench.train(task, "features", features=values, width=8).shape == (2048, 8)


def test_features_too_wide_for_the_probe_keep_their_products(task):
    values = counts(9000)
    made = np.asarray(hyperbench.train(task, "features", features=sp.csr_array(values)))[:200]
    exact = tf_idf(values)[:200]
    assert made.shape[1] == 4096
    assert np.abs(made @ made.T - exact @ exact.T).mean() < 0.005


@pytest.mark.parametrize("method", ["features", "mlp"])
def test_a_method_of_features_alone_is_refused_without_any(task, method):
    manifest = task._archive.manifest.model_copy(update={"features": None})
    bare = hyperbench.Task(Archive(task._archive.path, manifest), task.name)
    with pytest.raises(HyperbenchError, match=f"{method} reads only features, and toy has none"):
        hyperbench.train(bare, method)
    assert hyperbench.train(bare, "features", features=counts(4)).shape == (2048, 4)
