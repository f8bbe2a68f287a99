"""Scores on the real dblp, against the authors' code and between our methods."""

import pytest

import hyperbench

pytestmark = pytest.mark.usefixtures("real_data")


def scores(task, method, head):
    loaded = hyperbench.load("dblp", task=task)
    return loaded.evaluate(hyperbench.train(loaded, method), head=head).protocols


@pytest.mark.parametrize(
    ("task", "head", "floors"),
    [("disambiguation", None, {"probe": 0.84, "cosine": 0.98}), ("clustering", "cosine", {"cosine": 0.70})],
)
def test_pcl_reaches_the_authors_scores_and_propagate_halves_its_error(task, head, floors):
    pcl, ours = (scores(task, method, head) for method in ("pcl", "propagate"))
    for name, floor in floors.items():
        assert pcl["paper"].heads[name].ap >= floor
    assert 1 - ours["paper"].ap <= (1 - pcl["paper"].ap) / 2
    assert ours["hard"].ap >= pcl["hard"].ap + 0.05


def test_mlp_is_near_the_authors_score():
    assert scores("disambiguation", "mlp", None)["paper"].ap == pytest.approx(0.68, abs=0.06)
