from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.numpy import save_file

import hyperbench
from hyperbench.errors import HyperbenchError
from hyperbench.evaluation.saving import SUFFIXES, save_submission
from hyperbench.methods.registry import get_method

X = np.ones((3, 2))
USERS_FILES = {
    "a.parquet": lambda path: pd.DataFrame({"node": [1], "hyperedge": [2]}).to_parquet(path),
    "a.npy": lambda path: np.save(path, X),
    "a.npz": lambda path: np.savez(path, embeddings=X),
    "a.pt": lambda path: torch.save(torch.nn.Linear(2, 2).state_dict(), path),
    "tensor.pt": lambda path: torch.save(torch.ones(2), path),
    "a.safetensors": lambda path: save_file({"weight": X}, path),
    "text.npy": lambda path: path.write_text("notes"),
}


@pytest.mark.parametrize("name", USERS_FILES)
def test_a_users_file_is_kept_and_no_work_is_done(task, embeddings, tmp_path, cli, name):
    path = tmp_path / name
    USERS_FILES[name](path)
    before = path.read_bytes()
    with pytest.raises(HyperbenchError, match="did not write it"):
        hyperbench.train(task, replace(get_method("random"), compute=pytest.fail), out=path)
    with pytest.raises(HyperbenchError, match="did not write it"):
        save_submission(embeddings, path)
    for command in (
        ("evaluate", "toy", "absent.npy"),
        ("run", "toy", "--method", "random"),
        ("export", "toy", "--format", "hif", "--force"),
        ("export", "toy", "--format", "hmetis", "--force"),
    ):
        assert name in cli(*command, "--task", task.name, "--out", path).stderr
    assert path.read_bytes() == before


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_each_replaces_its_own_output(task, embeddings, tmp_path, suffix):
    trained, saved = tmp_path / f"trained{suffix}", tmp_path / f"saved{suffix}"
    trained.touch()
    for seed in (1, 2):
        hyperbench.train(task, "random", seed=seed, width=4, out=trained)
        save_submission(embeddings * seed, saved)
    assert task.evaluate(trained, protocols="search").provenance.seed == 2
    with pytest.raises(HyperbenchError, match="`train` did not write it"):
        hyperbench.train(task, "random", out=saved)
    assert task.validate(saved) == task.validate(embeddings)


def test_pair_scores_with_no_mark_are_replaced(scores, tmp_path):
    np.savez(tmp_path / "s.npz", **{"paper-0": np.ones(3)})
    save_submission(hyperbench.PairScores(scores), tmp_path / "s.npz")
    np.testing.assert_array_equal(np.load(tmp_path / "s.npz")["paper-0"], scores["paper", 0])


@pytest.mark.parametrize("format", ["hif", "hmetis"])
def test_force_replaces_an_export(tmp_path, format):
    first = hyperbench.export("toy", "clustering", format, tmp_path / "out").read_bytes()
    assert (
        hyperbench.export("toy", "clustering", format, tmp_path / "out", uncut=True, force=True).read_bytes()
        != first
    )


@pytest.mark.parametrize("name", ["toy-v1.README.md", "toy.latest.json"])
def test_a_release_keeps_what_it_did_not_write(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(HyperbenchError, match=name):
        hyperbench.release("toy", tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
