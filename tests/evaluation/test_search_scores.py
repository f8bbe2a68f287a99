import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from sklearn.metrics import average_precision_score

import hyperbench
from hyperbench import HyperbenchError, PairScores, Rankings
from hyperbench.evaluation.result import Result
from hyperbench.evaluation.saving import save_submission


def cosines(task, z, split):
    search, z = task.search(split), np.asarray(z, float)
    z = task.hypergraph.incidence().T @ z if task.spec.of_hyperedges else z
    z /= np.linalg.norm(z, axis=1, keepdims=True)
    return z[search.queries] @ z[search.candidates].T


def searched(task, submission, **options):
    return task.evaluate(submission, protocols="search", **options).protocols["search"]


@pytest.fixture(scope="module")
def matrix(task):
    """The best few candidates by the features, with some zeros and negative scores among them."""
    scores = cosines(task, task.features, "test")
    best = scores > np.sort(scores)[:, [-30]]
    return sp.csr_array(((scores[best] - 0.6).round(2), best.nonzero()), shape=scores.shape)


def as_frame(task, matrix, split="test"):
    search, entries = task.search(split), sp.coo_array(matrix)
    return pd.DataFrame(
        {
            "query": search.queries[entries.row],
            "candidate": search.candidates[entries.col],
            "score": entries.data,
        }
    )


def test_embeddings_score_as_by_scikit_learn(toy):
    result = toy.evaluate(toy.features, head="cosine", breakdown=True)
    assert list(result.protocols) == ["search", *toy.protocols]
    found = result.protocols["search"]
    for split, ap in (("test", found.ap), ("valid", found.valid_ap)):
        search, aps = toy.search(split, labels=True), []
        rows = zip(
            cosines(toy, toy.features, split), ~search.left_out().toarray(), search.columns, strict=True
        )
        for scores, kept, column in rows:
            aps.append(average_precision_score(search.groups[kept] == search.groups[column], scores[kept]))
        assert ap == pytest.approx(np.mean(aps), abs=1e-6)
    assert toy.validate(toy.features) == found.valid_ap
    assert found.chance < found.ci95[0] < found.ap < found.ci95[1]
    assert sum(band.queries * band.ap for band in found.breakdown) == pytest.approx(found.ap * found.queries)
    dense = searched(toy, Rankings(*(cosines(toy, toy.features, split) for split in ("test", "valid"))))
    assert (dense.ap, dense.valid_ap) == pytest.approx((found.ap, found.valid_ap), abs=1e-6)
    assert dense.top == pytest.approx(found.top, abs=1e-6)


@pytest.mark.parametrize("row", [[0, 0], [0.1, -0.7]])
def test_constant_embeddings_and_empty_rankings_score_chance(toy, row):
    for submission in (
        np.tile(row, (toy.hypergraph.num_nodes, 1)),
        Rankings(sp.csr_array(toy.search().shape)),
    ):
        found = searched(toy, submission)
        assert found.ap == pytest.approx(found.chance) and found.ap < 0.2


def test_the_answers_score_one(toy):
    search = toy.search("test", labels=True)
    assert searched(toy, Rankings(sp.csr_array(search.groups[search.columns, None] == search.groups))).ap == 1


def test_validating_reads_no_test_answer(task, monkeypatch):
    asked, search = [], type(task).search
    monkeypatch.setattr(
        type(task), "search", lambda *given, **named: asked.append(given[1]) or search(*given, **named)
    )
    assert task.validate(task.features) == pytest.approx(
        task.validate(Rankings(cosines(task, task.features, "valid")))
    )
    hyperbench.train(task, "pcl", tune=True, lr=0.01, drop=0.3, drop_features=0.3, negatives=1)
    assert set(asked) == {"valid"}


@pytest.mark.parametrize("suffix", [".npz", ".npy", ".pt", ".safetensors"])
def test_rankings_survive_a_file(task, matrix, tmp_path, suffix):
    rankings = Rankings(matrix, cosines(task, task.features, "valid"))
    save_submission(rankings, tmp_path / f"r{suffix}")
    assert task.evaluate(tmp_path / f"r{suffix}") == task.evaluate(rankings)


def test_every_form_of_rankings_gives_one_result(task, matrix, tmp_path, cli):
    expected, frame = task.evaluate(Rankings(matrix)), as_frame(task, matrix).sample(frac=1, random_state=0)
    assert (expected.kind, list(expected.protocols), expected.search.valid_ap) == (
        "rankings",
        ["search"],
        None,
    )
    frame.to_csv(tmp_path / "r.csv")
    frame.rename(columns=str.upper).to_csv(tmp_path / "r.txt", sep=";", decimal=",", index=False)
    save_submission(Rankings(frame), tmp_path / "r.parquet")
    save_submission(Rankings(frame), tmp_path / "table.npz")
    sp.save_npz(tmp_path / "r.npz", matrix.tocsc())
    entries = matrix.tocoo()
    tensor = torch.sparse_coo_tensor(
        np.array(entries.coords), entries.data, entries.shape, check_invariants=True
    )
    for form in (
        *tmp_path.iterdir(),
        frame,
        Rankings(frame),
        Rankings(dict(frame)),
        matrix,
        Rankings(tensor),
    ):
        assert task.evaluate(form) == expected
    printed = cli("evaluate", "toy", tmp_path / "r.csv", "--task", task.name, "--out", tmp_path / "r.json")
    assert f"{expected.search.ap:.4f}" in printed.stdout and Result.load(tmp_path / "r.json") == expected

    valid = cosines(task, task.features, "valid")
    both = pd.concat([as_frame(task, valid, "valid"), frame])
    assert searched(task, both).valid_ap == task.validate(both) == task.validate(valid)


def changed(column, value):
    def change(frame):
        frame = frame.astype(float)
        frame.loc[3, column] = value
        return frame

    return change


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (changed("query", 10**6), "unknown query 1000000"),
        (changed("query", np.nan), "unknown query nan"),
        (changed("candidate", 0.5), "unknown candidate 0.5"),
        (changed("candidate", -1), "unknown candidate -1"),
        (changed("score", np.nan), "NaN or infinity"),
        (changed("score", -np.inf), "NaN or infinity"),
        (lambda frame: pd.concat([frame, frame[:1]]), "repeat query"),
        (lambda frame: frame[frame["query"] != frame["query"][0]], "miss 1 of the"),
        (lambda frame: frame[:0], "miss"),
        (lambda frame: frame.drop(columns="score"), "score"),
    ],
)
def test_bad_tables_are_refused(task, matrix, change, cause):
    with pytest.raises(HyperbenchError, match=cause):
        task.evaluate(Rankings(change(as_frame(task, matrix))))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda matrix: matrix[1:], "Rows follow"),
        (lambda matrix: matrix.T, "Rows follow"),
        (lambda matrix: matrix * np.nan, "NaN"),
        (lambda matrix: matrix.toarray() + np.inf, "NaN or infinity"),
        (lambda matrix: matrix * 1j, "real numbers"),
        (lambda matrix: None, "not NoneType"),
    ],
)
def test_bad_matrices_are_refused(task, matrix, change, cause):
    with pytest.raises(HyperbenchError, match=cause):
        task.evaluate(Rankings(change(matrix)))


def test_pair_scores_have_search_only_with_rankings(task, matrix, scores, tmp_path):
    alone, both = task.evaluate(PairScores(scores)), PairScores(scores, search=Rankings(matrix))
    assert alone.search is None and "rank no candidates" in alone.omitted["search"]
    save_submission(both, tmp_path / "s.npz")
    result = task.evaluate(tmp_path / "s.npz")
    assert (result.search, result.pairs) == (searched(task, matrix), alone.pairs)
    assert result.sha256 != alone.sha256


def test_hard_is_withheld_where_a_shortcut_wins(task, scores, cli, tmp_path):
    copy = shutil.copytree(task._archive.path, tmp_path / "failed")
    manifest = json.loads((copy / "manifest.json").read_text())
    manifest["tasks"][task.name]["protocols"]["hard"]["shortcuts"]["jaccard"] = 0.61
    (copy / "manifest.json").write_text(json.dumps(manifest))
    failed = hyperbench.load(copy, task.name)
    assert list(failed.evaluate(PairScores(scores)).protocols) == ["paper"]
    printed = cli("run", copy, "--task", task.name, "--method", "random", "--set", "width=2").stdout
    assert "No score under hard" in printed and "'jaccard' scores AP 0.61" in printed
    with pytest.raises(HyperbenchError, match="nothing to score"):
        failed.evaluate(task.features, protocols="hard")


def test_a_split_with_no_query_is_said_to_be_too_small():
    task = hyperbench.load("toy", task="clustering")
    task._searches["valid"] = replace(task.search("valid"), queries=np.empty(0, int))
    assert searched(task, task.features).valid_ap is None
    with pytest.raises(HyperbenchError, match="too small to validate"):
        task.validate(task.features)
