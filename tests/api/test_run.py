"""One hypergraph for both tasks, the uncut one, and other features."""

import json

import numpy as np
import pytest
import scipy.sparse as sp
import torch

import hyperbench
from hyperbench import HyperbenchError
from hyperbench.api import run
from hyperbench.training.method import Method


@pytest.fixture(scope="module")
def tasks(session_home):
    """Disambiguation, clustering, and uncut clustering."""
    names = (("disambiguation", False), ("clustering", False), ("clustering", True))
    return [hyperbench.load("toy", name, uncut=uncut) for name, uncut in names]


class Module(torch.nn.Linear):
    def forward(self, x, hyperedge_index):
        return super().forward(x)


@pytest.mark.parametrize(
    ("options", "trainings"),
    [
        (["--method", "cleora"], 1),
        (["--method", "cleora", "--uncut"], 2),
        (["--method", "pcl", "--set", "epochs=1", "--set", "published=true"], 2),
        (
            [
                "--method",
                "pcl",
                "--set=published=true",
                *(f"--set={key}" for key in ("epochs=1", "drop=.3", "drop_features=.3", "negatives=1")),
            ],
            1,
        ),
        (["--method", "weighted-neighbours"], 2),
    ],
)
def test_run_trains_once_where_that_changes_nothing(cli, monkeypatch, options, trainings):
    calls, train = [], run.train
    monkeypatch.setattr(run, "train", lambda *given, **named: calls.append(1) or train(*given, **named))
    command = ("run", "toy", "--json", "--protocol", "search", *options)
    results = json.loads(cli(*command).stdout)
    assert len(calls) == trainings
    assert [result["uncut"] for result in results] == [False, "--uncut" in options]
    assert results[1]["protocols"] == json.loads(cli(*command, "--task", "clustering").stdout)["protocols"]


def test_what_saw_the_uncut_hypergraph_is_refused_for_disambiguation(tasks, tmp_path):
    disambiguation, clustering, uncut = tasks
    hyperbench.train(uncut, "cleora", width=4, out=tmp_path / "z.npy")
    assert clustering.evaluate(tmp_path / "z.npy", protocols="search").uncut
    assert hyperbench.run(clustering, "features", features=tmp_path / "z.npy", protocols="search").uncut
    encoder = Module(32, 4)
    hyperbench.train(uncut, encoder=encoder, epochs=1)
    assert hyperbench.train(clustering, encoder=encoder, epochs=1).provenance.uncut
    for attempt in (
        lambda: disambiguation.evaluate(tmp_path / "z.npy"),
        lambda: disambiguation.validate(tmp_path / "z.npy"),
        lambda: hyperbench.train(disambiguation, "features", features=tmp_path / "z.npy"),
        lambda: hyperbench.train(disambiguation, encoder=encoder, epochs=1),
    ):
        with pytest.raises(HyperbenchError, match="uncut hypergraph, which holds the answers"):
            attempt()


def test_only_built_in_methods_skip_the_leak_check(tasks):
    disambiguation, _, uncut = tasks
    leaked = np.array(hyperbench.train(uncut, "cleora", rounds=2, width=32))
    disguised = Method(name="cleora", summary="", compute=lambda run: leaked)
    assert hyperbench.run(disambiguation, disguised, protocols="search").blind_to_cut
    assert hyperbench.run(disambiguation, "features", features=leaked, protocols="search").blind_to_cut
    assert not hyperbench.run(disambiguation, "features", protocols="search").blind_to_cut


def test_supervised_embeddings_serve_their_own_task_and_search_alone(tasks):
    disambiguation, clustering, _ = tasks
    z = hyperbench.train(clustering, "mlp", epochs=2, pairs=False)
    assert list(clustering.evaluate(z).protocols) == ["search"]
    with pytest.raises(HyperbenchError, match="trained for clustering"):
        disambiguation.evaluate(z)
    with pytest.raises(HyperbenchError, match="from labels"):
        hyperbench.load("toy", "clustering", features=z)


def test_other_features_are_used_and_recorded(tasks, tmp_path, cli):
    task = tasks[1]
    own = hyperbench.run(task, "features", protocols="search")
    answers = np.eye(8)[task._answers] + np.random.default_rng(0).normal(0, 0.01, (len(task._answers), 8))
    np.save(tmp_path / "x.npy", answers)
    sp.save_npz(tmp_path / "x.npz", sp.csr_matrix(answers))
    assert own.features is None and own.search.ap < 0.9
    for features in (answers, torch.tensor(answers), sp.coo_array(answers), *tmp_path.iterdir()):
        result = hyperbench.run(task, "features", features=features, protocols="search")
        assert (result.search.ap, result.features.width) == (1, 8)
    loaded = hyperbench.load("toy", "clustering", features=tmp_path / "x.npz")
    assert sp.issparse(loaded.features) and loaded.evaluate(task.features, protocols="search").features
    printed = cli(
        "run", "toy", "--method", "features", "--features", tmp_path / "x.npy", "--protocol", "search"
    )
    assert printed.stdout.count("features, other features") == 2

    patched = hyperbench.load("toy", "clustering")
    patched.__dict__["features"] = answers
    assert hyperbench.train(patched, "features").provenance.features.width == 8


@pytest.mark.parametrize(
    ("features", "cause"),
    [
        (np.ones((5, 2)), "one row for each"),
        (sp.eye_array(5), "one row for each"),
        (np.full((2048, 2), np.nan), "features hold NaN"),
        (sp.eye_array(2048) * np.inf, "NaN or infinity"),
        ("absent.npy", "no file"),
    ],
)
def test_bad_features_are_refused(features, cause):
    with pytest.raises(HyperbenchError, match=cause):
        hyperbench.load("toy", "clustering", features=features)
