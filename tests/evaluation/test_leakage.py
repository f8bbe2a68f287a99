import numpy as np
import pytest

import hyperbench
from hyperbench.evaluation.leakage import blind_to_cut
from hyperbench.leaderboard.board import Board


def smoothed(dataset, task):
    """Random vectors, averaged twice over the cut hyperedges or, for clustering, the uncut ones."""
    hypergraph = hyperbench.load(dataset, task=task, uncut=task == "clustering").hypergraph
    incidence, z = hypergraph.incidence(), np.random.default_rng(0).normal(size=(hypergraph.num_nodes, 32))
    for _ in range(2):
        z = incidence @ (incidence.T @ z / np.maximum(hypergraph.sizes(), 1)[:, None])
    return z


def test_the_uncut_hypergraph_is_told_from_the_cut_one(task, capsys):
    assert not task.evaluate(smoothed("toy", "disambiguation"), head="cosine").blind_to_cut
    assert "Warning" not in capsys.readouterr().err
    assert task.evaluate(smoothed("toy", "clustering"), head="cosine").blind_to_cut
    assert "trained with --uncut" in capsys.readouterr().err


@pytest.mark.parametrize(("scale", "shift"), [(1e-15, 0), (1e8, 0), (1, 1000)])
def test_scale_and_shift_change_nothing(task, scale, shift):
    assert blind_to_cut(task, smoothed("toy", "clustering") * scale + shift)
    assert not blind_to_cut(task, smoothed("toy", "disambiguation") * scale + shift)


def test_what_knows_nothing_is_no_leak(task, embeddings):
    assert not blind_to_cut(task, embeddings)
    assert not blind_to_cut(task, np.ones_like(embeddings))


def test_clustering_has_no_cut():
    assert not blind_to_cut(hyperbench.load("toy", task="clustering"), smoothed("toy", "clustering"))


@pytest.mark.parametrize("dataset", ["dblp", "dbis", "walmart-trips"])
def test_on_real_data(real_data, dataset):
    task = hyperbench.load(dataset, task="disambiguation")
    assert blind_to_cut(task, smoothed(dataset, "clustering"))
    assert not blind_to_cut(task, smoothed(dataset, "disambiguation"))


def test_a_leak_reaches_the_board_only_by_its_authors_word(real_data, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("z.npy", smoothed("dblp", "clustering")[:, :8])
    scored = cli("evaluate", "dblp", "z.npy", "--task", "disambiguation", "--out", "r.json")
    assert "count only if" in scored.stdout
    submit, name = ("submit", "r.json", "--method", "net", "--authors", "Ada"), "dblp-v1-disambiguation-net"
    assert "--never-saw-uncut" in cli(*submit).stderr and not (tmp_path / "leaderboard").exists()
    assert cli(*submit, "--never-saw-uncut").exit_code == 0
    assert Board.open(tmp_path / "leaderboard").entries[name].never_saw_uncut
    assert cli("leaderboard", "verify", name, "z.npy").exit_code == 0

    path = tmp_path / "leaderboard" / "entries" / f"{name}.json"
    path.write_text(path.read_text().replace('"never_saw_uncut": true', '"never_saw_uncut": false'))
    assert "may rest on a leak" in cli("leaderboard", "verify", name, "z.npy").stderr
