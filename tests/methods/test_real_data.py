"""Scores on the real dblp, against the authors' code and between our methods."""

import pytest

import hyperbench

pytestmark = pytest.mark.usefixtures("real_data")


@pytest.mark.parametrize(
    ("name", "head", "floors"),
    [("disambiguation", None, {"probe": 0.84, "cosine": 0.98}), ("clustering", "cosine", {"cosine": 0.70})],
)
def test_pcl_reaches_the_authors_scores_and_propagate_halves_its_error(name, head, floors):
    task = hyperbench.load("dblp", task=name, uncut=name == "clustering")
    made = hyperbench.train(task, "pcl", published=True), hyperbench.train(task, "propagate")
    pcl, ours = (
        task.evaluate(z, head=h, protocols="paper") for z, h in zip(made, (head, "cosine"), strict=True)
    )
    for each, floor in floors.items():
        assert pcl.protocols["paper"].heads[each].ap >= floor
    assert 1 - ours.protocols["paper"].ap <= (1 - pcl.protocols["paper"].ap) / 2
    assert 1 - task.validate(made[1]) <= (1 - task.validate(made[0])) / 2


def test_mlp_is_near_the_authors_score_with_their_scorer():
    task = hyperbench.load("dblp", task="disambiguation")
    scores = hyperbench.train(task, "mlp", published=True, scorer="dot")
    assert task.evaluate(scores, protocols="paper").protocols["paper"].ap == pytest.approx(0.68, abs=0.06)


def test_pcl_plus_improves_on_its_input_in_clustering():
    task = hyperbench.load("dblp", task="clustering")
    before, after = (task.validate(hyperbench.train(task, name)) for name in ("propagate", "pcl-plus"))
    assert after > before + 0.01
