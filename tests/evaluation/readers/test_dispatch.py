import mmap
import pickle
import shutil

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import torch
from safetensors.torch import save_file

import hyperbench
from hyperbench.errors import HyperbenchError
from hyperbench.evaluation.readers.dispatch import as_submission
from hyperbench.evaluation.saving import SUFFIXES, create_embeddings, save_submission, stamp
from hyperbench.evaluation.submission import Embeddings, PairScores


def shuffled(matrix, name="node"):
    return pd.DataFrame(matrix).rename_axis(name).sample(frac=1, random_state=0)


def word2vec(path, matrix):
    rows = [("</s>", matrix[0]), *zip(shuffled(matrix).index, shuffled(matrix).values, strict=True)]
    lines = (f"{key} {' '.join(map(str, values))} \n" for key, values in rows)
    path.write_text(f"{len(rows)} {matrix.shape[1]}\n{''.join(lines)}")


def as_lists(path, matrix):
    frame = shuffled(matrix)
    pd.DataFrame({"embedding": list(frame.values), "Node ID": frame.index}).to_parquet(path)


WRITERS = {
    "half.npy": lambda path, x: np.save(path, x.astype(np.float16)),
    "fortran.npy": lambda path, x: np.save(path, np.asfortranarray(x, ">f8")),
    "plain.npz": lambda path, x: np.savez(path, np.asfortranarray(x)),
    "ids.npz": lambda path, x: np.savez_compressed(path, z=shuffled(x).values, ids=shuffled(x).index),
    "tensor.pt": lambda path, x: torch.save(torch.tensor(x, requires_grad=True), path),
    "bfloat.pt": lambda path, x: torch.save({"z": torch.tensor(x).bfloat16(), "epoch": 3}, path),
    "old.pt": lambda path, x: torch.save(torch.tensor(x), path, _use_new_zipfile_serialization=False),
    "half.safetensors": lambda path, x: save_file({"z": torch.tensor(x).half()}, path),
    "bfloat.safetensors": lambda path, x: save_file({"z": torch.tensor(x).bfloat16()}, path),
    "wide.parquet": lambda path, x: shuffled(x).rename(columns=str).to_parquet(path),
    "reversed.parquet": lambda path, x: pd.DataFrame(x).rename(columns=str)[::-1].to_parquet(path),
    "lists.parquet": as_lists,
    "named.csv": lambda path, x: shuffled(x).to_csv(path),
    "german.csv": lambda path, x: shuffled(x, "ID").to_csv(path, sep=";", decimal=",", encoding="utf-8-sig"),
    "index.csv": lambda path, x: shuffled(x, None).to_csv(path),
    "both.csv": lambda path, x: shuffled(x).reset_index().to_csv(path),
    "unknown-name.csv": lambda path, x: shuffled(x, "paper").reset_index().to_csv(path),
    "no-index.csv": lambda path, x: pd.DataFrame(x).to_csv(path, index=False),
    "no-header.tsv.gz": lambda path, x: shuffled(x).to_csv(path, sep="\t", header=False),
    "savetxt.txt": np.savetxt,
    "float-ids.txt": lambda path, x: np.savetxt(path, shuffled(x).reset_index().values),
    "word2vec.emb": word2vec,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_rows_in_node_order(task, embeddings, tmp_path, name):
    WRITERS[name](tmp_path / name, embeddings)
    np.testing.assert_array_equal(as_submission(tmp_path / name, task), embeddings)


def test_frames_and_tensors_in_memory(task, embeddings):
    for value in (shuffled(embeddings, None), torch.tensor(embeddings).bfloat16().requires_grad_()):
        np.testing.assert_array_equal(as_submission(value, task), embeddings)


def test_source_ids_are_looked_up(task, embeddings, tmp_path):
    nodes = pq.read_table(task._archive.path / "nodes.parquet").to_pandas().sort_values("node")
    pd.DataFrame(embeddings, nodes["source_id"]).sort_index().to_csv(tmp_path / "z.csv")
    np.testing.assert_array_equal(as_submission(tmp_path / "z.csv", task), embeddings)


@pytest.mark.parametrize("name", ["half.npy", "bfloat.safetensors", "plain.npz", "named.csv", "bfloat.pt"])
def test_large_files_end_up_mapped(task, embeddings, tmp_path, monkeypatch, name):
    monkeypatch.setattr("hyperbench.support.scratch.IN_MEMORY", 0)
    WRITERS[name](tmp_path / name, embeddings)
    owner = as_submission(tmp_path / name, task)
    np.testing.assert_array_equal(owner, embeddings)
    while isinstance(owner, np.ndarray):
        owner = owner.base
    assert isinstance(owner, mmap.mmap)


def test_safetensors_are_mapped_in_place(task, embeddings, tmp_path):
    path = tmp_path / "half.safetensors"
    WRITERS[path.name](path, embeddings)
    found = as_submission(path, task)
    with path.open("r+b") as file:
        file.seek(-2, 2)
        file.write(np.float16(7).tobytes())
    assert found[-1, -1] == 7


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("z.pkl", lambda path, trap: path.write_bytes(pickle.dumps(trap))),
        ("z.npy", lambda path, trap: np.save(path, np.array([trap]))),
        ("z.npz", lambda path, trap: np.savez(path, np.array([trap]))),
        ("z.pt", lambda path, trap: torch.save(trap, path)),
    ],
)
def test_pickles_are_refused_unopened(task, tmp_path, name, write):
    write(tmp_path / name, Trap(tmp_path / "sprung"))
    with pytest.raises(HyperbenchError, match="pickle"):
        as_submission(tmp_path / name, task)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.99])
@pytest.mark.parametrize(
    "name", ["half.npy", "ids.npz", "tensor.pt", "old.pt", "half.safetensors", "wide.parquet", "word2vec.emb"]
)
def test_cut_files_are_refused(task, embeddings, tmp_path, name, share):
    path = tmp_path / name
    WRITERS[name](path, embeddings)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(HyperbenchError):
        as_submission(path, task)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda frame: frame.drop(5), "missing for 1 node ids, first 5"),
        (lambda frame: frame.rename({5: 6}), "6 is repeated"),
        (lambda frame: frame.rename(lambda node: node + 1), "start at 1"),
        (lambda frame: frame.rename(lambda node: f"n{node}"), "source_id"),
        (lambda frame: frame.rename({5: 5.5}), "whole numbers"),
        (lambda frame: frame.rename(lambda node: f"n{node}").rename_axis("source_id"), "no node with source"),
        (lambda frame: frame.assign(label=1), "'label'"),
        (lambda frame: frame.T, "transposed"),
    ],
)
def test_bad_ids_are_refused(task, embeddings, tmp_path, change, cause):
    change(shuffled(embeddings)).to_csv(tmp_path / "z.csv")
    with pytest.raises(HyperbenchError, match=cause):
        as_submission(tmp_path / "z.csv", task)


def test_two_matrices_are_ambiguous(task, embeddings, tmp_path):
    np.savez(tmp_path / "z.npz", a=embeddings, b=embeddings)
    with pytest.raises(HyperbenchError, match="2 matrices"):
        as_submission(tmp_path / "z.npz", task)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_provenance_survives_a_copy_and_guards_the_task(task, embeddings, provenance, tmp_path, suffix):
    trained = embeddings.view(Embeddings)
    trained.provenance = provenance
    save_submission(trained, tmp_path / f"z{suffix}")
    copy = shutil.copyfile(tmp_path / f"z{suffix}", tmp_path / "copy")
    found = as_submission(copy, task)
    np.testing.assert_array_equal(found, embeddings)
    assert found.provenance == provenance
    assert as_submission(copy, hyperbench.load("toy", task="clustering")).provenance == provenance
    trained.provenance = provenance.model_copy(update={"track": "supervised"})
    save_submission(trained, tmp_path / f"z{suffix}")
    with pytest.raises(HyperbenchError, match="trained for disambiguation, not clustering"):
        as_submission(tmp_path / f"z{suffix}", hyperbench.load("toy", task="clustering"))


def test_a_stamped_file_is_still_an_npy(task, embeddings, provenance, tmp_path):
    path = tmp_path / "z.npy"
    create_embeddings(path, embeddings.shape, np.float16)[:] = embeddings
    stamp(path, provenance.model_copy(update={"hardware": "a much longer description"}))
    stamp(path, provenance)
    np.testing.assert_array_equal(np.load(path), embeddings)
    assert as_submission(path, task).provenance == provenance


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_pair_scores_round_trip(task, scores, provenance, tmp_path, suffix):
    save_submission(PairScores(scores, provenance), tmp_path / f"s{suffix}")
    found = as_submission(tmp_path / f"s{suffix}", task)
    np.testing.assert_equal(found.scores, scores)
    assert found.provenance == provenance


def test_a_table_of_scores_is_aligned_by_pair(task, scores, tmp_path):
    parts = []
    for (protocol, fold), values in scores.items():
        pairs = task.pairs("test", protocol, fold)
        columns = {"protocol": protocol, "fold": fold, "left": pairs.right, "right": pairs.left}
        parts.append(pd.DataFrame(columns | {"Score": values}))
    frame = pd.concat(parts).sample(frac=1, random_state=0)
    frame.to_csv(tmp_path / "s.csv", index=False)
    np.testing.assert_equal(as_submission(tmp_path / "s.csv", task).scores, scores)
    frame[1:].to_csv(tmp_path / "s.csv")
    with pytest.raises(HyperbenchError, match="missing, repeated or unknown"):
        as_submission(tmp_path / "s.csv", task)
