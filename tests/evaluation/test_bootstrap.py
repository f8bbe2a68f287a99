import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from benchmarks.intervals import DESIGNS, coverage
from hyperbench.evaluation.bootstrap import influence, replicates


def test_influence_is_the_derivative_of_weighted_ap():
    rng = np.random.default_rng(0)
    labels = np.arange(60) % 2
    scores = rng.normal(labels).round(1)
    base, slopes = average_precision_score(labels, scores), []
    for pair in range(60):
        weights = np.ones(60)
        weights[pair] += 1e-6
        weights[labels == labels[pair]] *= 30 / (30 + 1e-6)
        slopes.append((average_precision_score(labels, scores, sample_weight=weights) - base) / 1e-6)
    np.testing.assert_allclose(influence(labels, scores), slopes, atol=1e-6)


def test_an_anchor_keeps_its_weight_across_folds():
    rng = np.random.default_rng(0)
    anchors, slopes = rng.integers(50, size=(2, 200)), rng.normal(0, 0.001, 200)
    once = replicates(0.8, [anchors], [slopes], "stream")
    order = rng.permutation(200)
    twice = replicates(0.8, [anchors, anchors[::-1, order]], [slopes, slopes[order]], "stream")
    assert once.std() > 0
    np.testing.assert_allclose(once, twice)


@pytest.mark.parametrize("design", DESIGNS)
def test_intervals_cover_the_true_ap_and_the_true_difference(design):
    single, paired = coverage(DESIGNS[design], trials=400)
    assert 0.92 <= single <= 0.98
    assert 0.92 <= paired <= 0.99
