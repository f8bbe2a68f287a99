import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import torch

import hyperbench
from hyperbench import HyperbenchError
from hyperbench.support import files
from hyperbench.training import blockwise, loader, loop, memory


@pytest.fixture(scope="module")
def task():
    return hyperbench.load("toy", task="clustering")


class Killed(Exception):
    pass


def kill_after(monkeypatch, epochs):
    """Stop training once it has run this many epochs; return the list that counts them."""
    seen, real = [], loop.run_epoch

    def counted(*args):
        if len(seen) == epochs:
            raise Killed
        seen.append(None)
        real(*args)

    monkeypatch.setattr(loop, "run_epoch", counted)
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    return seen


@pytest.mark.parametrize("method", ["pcl-pins", "bgrl-part", "hgnn"])
def test_a_killed_run_resumes_and_ends_the_same(task, method, monkeypatch):
    options = {"epochs": 4, "seed": 11, "width": 16, "published": True}
    unbroken = hyperbench.train(task, method, **options)
    with monkeypatch.context() as patch, pytest.raises(Killed):
        kill_after(patch, 3)
        hyperbench.train(task, method, **options)
    seen = kill_after(monkeypatch, None)
    resumed = hyperbench.train(task, method, **options)
    if method == "hgnn":
        assert len(seen) == 4 * 11 - 3
        np.testing.assert_equal(resumed.scores, unbroken.scores)
    else:
        assert len(seen) == 1
        assert np.array_equal(resumed, unbroken)


def test_tuning_keeps_the_best_on_validation_shares_epochs_and_resumes(task, monkeypatch):
    from dataclasses import replace

    from hyperbench.methods.registry import get_method

    method = replace(get_method("pcl"), grid={"epochs": (1, 3), "lr": (1e-6, 0.01), "drop": (0.1, 0.2)})
    fixed = {"published": True, "width": 16, "drop": 0.3, "checkpoints": files.home() / "tuning"}
    with monkeypatch.context() as patch, pytest.raises(Killed):
        kill_after(patch, 4)
        hyperbench.train(task, method, tune=True, **fixed)
    seen = kill_after(monkeypatch, None)
    tuned = hyperbench.train(task, method, tune=True, **fixed)
    assert len(seen) == 2 * 3 - 4
    assert tuned.provenance.search == {"epochs": [1, 3], "lr": [1e-6, 0.01]}

    each = [hyperbench.train(task, "pcl", epochs=e, lr=lr, **fixed) for lr in (1e-6, 0.01) for e in (1, 3)]
    best = max(each, key=task.validate)
    assert np.array_equal(tuned, best)
    assert tuned.provenance.settings == best.provenance.settings


def test_out_of_core_gives_the_same_embeddings(task, monkeypatch, tmp_path):
    expected = hyperbench.train(task, "pcl", epochs=2, partitions=5)
    monkeypatch.setattr(loader, "IN_MEMORY", 0)
    monkeypatch.setattr("hyperbench.support.scratch.IN_MEMORY", 0)
    monkeypatch.setattr(blockwise, "ROWS_AT_ONCE", 300)
    assert np.array_equal(hyperbench.train(task, "pcl", epochs=2, partitions=5), expected)
    hyperbench.train(task, "pcl", epochs=2, partitions=5, out=tmp_path / "z.npy", dtype="float16")
    assert np.array_equal(np.load(tmp_path / "z.npy"), expected.astype(np.float16))
    assert [path.name for path in tmp_path.iterdir()] == ["z.npy"]


def test_training_leaves_the_callers_generator_alone(task):
    state = torch.get_rng_state()
    hyperbench.train(task, "pcl", epochs=1)
    assert torch.equal(torch.get_rng_state(), state)


def test_a_users_module_is_trained_in_place(task):
    class Own(torch.nn.Linear):
        def forward(self, x, hyperedge_index):
            assert hyperedge_index[0].unique().numel() == len(x)
            return super().forward(x)

    module = Own(task.features.shape[1], 12)
    before = module.weight.clone()
    embeddings = hyperbench.train(task, "pcl", encoder=module, epochs=2)
    assert not torch.equal(module.weight, before)
    expected = torch.tensor(task.features).float() @ module.weight.T + module.bias
    torch.testing.assert_close(torch.tensor(embeddings), expected)
    assert embeddings.provenance.method == "pcl+Own"


@pytest.mark.parametrize("overlap", [0, 0.1, 0.5, 16])
def test_partitions_hold_their_part_of_each_hyperedge_within_the_budget(task, overlap):
    whole, homes = task.hypergraph.incidence().toarray(), []
    for part in hyperbench.partitions(task, 5, overlap=overlap):
        own, local = part.nodes[: part.num_own], part.hypergraph.incidence().toarray()
        homes.append(own)
        assert np.array_equal(part.x, task.features[part.nodes])
        assert np.array_equal(local[: len(own)], whole[own][:, part.hyperedges])
        assert local[: len(own)].sum() == whole[own].sum()
        assert len(set(part.nodes)) == len(part.nodes) <= (1 + overlap) * len(own)
        assert (len(part.nodes) > len(own)) == (overlap > 0)
        assert (local <= whole[part.nodes][:, part.hyperedges]).all()
        restored = local[len(own) :].any(0) | (overlap == 16)
        assert np.array_equal(local.sum(0)[restored], whole[:, part.hyperedges].sum(0)[restored])
    assert sorted(np.concatenate(homes)) == list(range(task.hypergraph.num_nodes))


def test_the_memory_budget_sets_the_number_of_partitions(task):
    counts = [
        hyperbench.train(task, method, epochs=1, published=True, memory_gb=budget).provenance.settings[
            "partitions"
        ]
        for method, budget in (("pcl", 4), ("pcl", 0.006), ("pcl-pios", 0.006))
    ]
    assert 2 == counts[0] < counts[1] <= counts[2]


def test_a_full_input_method_that_cannot_fit_names_its_partitioned_form(task, monkeypatch):
    scarce = memory.psutil.virtual_memory()._replace(available=10**6)
    monkeypatch.setattr(memory.psutil, "virtual_memory", lambda: scarce)
    with pytest.raises(HyperbenchError, match=r"whole hypergraph needs about .* partitioned form: gcn-part"):
        hyperbench.train(task, "gcn")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--method", "pcll"], "Did you mean 'pcl'"),
        (["--set", "epoch=3"], "Did you mean 'epochs'"),
        (["--set", "epochs"], "KEY=VALUE"),
        (["--set", "epochs=0"], "epochs: Input should be greater"),
        (["--set", "lr=nan"], "lr: "),
        (["--set", "lr=1e30"], "diverged"),
        (["--set", "partitions=1000000"], "Cannot divide"),
        (["--set", "seed=3"], "Use --seed"),
        (["--method", "pcl-full", "--set", "partitions=4"], "partitioned form: pcl."),
        (["--out", __file__ + "/z.npy"], "is not a folder"),
        (["--device", "cuda:99"], "no device cuda:99"),
        (["--device", "gpu"], "Unknown device"),
        (["--out", "z.doc"], "Cannot save"),
    ],
)
def test_mistakes_get_a_message_and_leave_no_file(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    result = cli("train", "toy", "--task", "clustering", "--method", "pcl", "--out", "z.npy", *arguments)
    assert result.exit_code == 1
    assert message in result.stderr
    assert not result.stdout
    assert not list(tmp_path.iterdir())


def test_embeddings_of_the_uncut_hypergraph_are_refused_for_disambiguation(cli, tmp_path):
    out, options = tmp_path / "z.npy", ("--task", "clustering", "--uncut")
    assert cli("train", "toy", *options, "--method", "features", "--out", out).exit_code == 0
    assert cli("evaluate", "toy", out, *options, "--head", "cosine").exit_code == 0
    refused = cli("evaluate", "toy", out, "--task", "disambiguation")
    assert refused.exit_code == 1
    assert "uncut" in refused.stderr


def test_sigterm_leaves_no_output(task, tmp_path):
    command = [
        "-m",
        "hyperbench",
        "train",
        "toy",
        "--task",
        "clustering",
        "--method",
        "pcl",
        "--set",
        "epochs=100000",
        "--out",
    ]
    with subprocess.Popen(
        [sys.executable, *command, tmp_path / "z.npy"], stderr=subprocess.PIPE, text=True
    ) as run:
        next(line for line in run.stderr if "Training" in line)
        time.sleep(0.2)
        os.kill(run.pid, signal.SIGTERM)
        assert "Traceback" not in run.stderr.read()
    assert run.returncode == 1
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "command",
    [
        ["run", "toy", "--method", "random"],
        ["evaluate", "toy", "other.npy"],
        ["export", "toy", "--format", "hif"],
    ],
)
def test_no_output_overwrites_embeddings(cli, tmp_path, command):
    np.save(tmp_path / "z.npy", np.arange(3))
    refused = cli(*command, "--task", "clustering", "--out", tmp_path / "z.npy")
    assert refused.exit_code == 1
    assert "z.npy" in refused.stderr
    assert np.load(tmp_path / "z.npy").tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("encoder", "message"), [(torch.nn.Linear, "an instance"), (torch.nn.Linear(1, 4), "failed on an x of")]
)
def test_an_unfit_encoder_is_named(task, encoder, message):
    with pytest.raises(HyperbenchError, match=message):
        hyperbench.train(task, "pcl", encoder=encoder)
