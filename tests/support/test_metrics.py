import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

from hyperbench.errors import HyperbenchError
from hyperbench.support.metrics import auroc, average_precision

score = st.integers(-2, 2).map(float) | st.floats(-1e9, 1e9)


@given(st.lists(st.tuples(st.integers(0, 1), score), max_size=60), score, score)
def test_metrics_equal_scikit_learns_with_ties(rows, positive, negative):
    labels, scores = zip(*rows, (1, positive), (0, negative), strict=True)
    assert average_precision(labels, scores) == pytest.approx(average_precision_score(labels, scores))
    assert auroc(labels, scores) == pytest.approx(roc_auc_score(labels, scores))


@pytest.mark.parametrize("metric", [average_precision, auroc])
@pytest.mark.parametrize(
    ("labels", "scores", "cause"),
    [
        ([0, 1], [np.nan, np.nan], "NaN"),
        ([0, 1], [0, np.inf], "infinity"),
        ([0, 1], [0.5], "one score per label"),
        ([1, 1], [0, 1], "one of each"),
        ([0, 1, 2], [0, 1, 2], "0 or 1"),
    ],
)
def test_what_cannot_be_ranked_is_refused(metric, labels, scores, cause):
    with pytest.raises(HyperbenchError, match=cause):
        metric(labels, scores)
