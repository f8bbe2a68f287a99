"""Nothing that could say which row is which is passed over."""

import io

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import hyperbench
from hyperbench.errors import HyperbenchError
from hyperbench.evaluation.heads import validation_ap
from hyperbench.evaluation.readers.dispatch import as_submission
from hyperbench.evaluation.row_order import source_ids
from hyperbench.evaluation.saving import save_submission


@pytest.fixture
def order(embeddings):
    return np.random.default_rng(0).permutation(len(embeddings))


@pytest.fixture
def table(task, scores):
    return pd.concat(
        pd.DataFrame(
            {"protocol": key[0], "fold": key[1], "left": pairs.left, "right": pairs.right, "score": values}
        )
        for key, values in scores.items()
        for pairs in [task.pairs("test", *key)]
    )


def refused(task, value, cause):
    with pytest.raises(HyperbenchError, match=cause):
        as_submission(value, task)


def test_arrays_beside_embeddings(task, embeddings, order, tmp_path):
    np.savez(tmp_path / "z.npz", vectors=embeddings[order], keys=order)
    refused(task, tmp_path / "z.npz", "'keys', which would be ignored")
    for keys in (order[:, None], order.tolist(), {"inner": order}, dict(enumerate(order))):
        refused(task, {"embeddings": embeddings[order], "keys": keys}, "'keys'")
    refused(task, {"z": embeddings, "Z": -embeddings}, "'z'")
    harmless = {"embeddings": embeddings, "hidden": -embeddings, "epoch": 3, "losses": [0.5, 0.25]}
    np.testing.assert_array_equal(as_submission(harmless, task), embeddings)


def test_ids_beside_a_sparse_matrix(task, embeddings, order, tmp_path):
    sp.save_npz(tmp_path / "z.npz", sp.csr_array(embeddings[order]))
    np.savez(tmp_path / "ids.npz", **np.load(tmp_path / "z.npz"), node=order)
    np.testing.assert_array_equal(as_submission(tmp_path / "ids.npz", task), embeddings)


def test_two_kinds_of_id_must_agree(task, embeddings, order):
    frame = pd.DataFrame(embeddings).assign(
        node=np.arange(len(order)), source_id=source_ids(task).to_pylist()
    )
    np.testing.assert_array_equal(as_submission(frame.iloc[order], task), embeddings)
    refused(task, frame.assign(node=order), "'source_id' and in 'node'")
    refused(task, {"z": embeddings, "node": np.arange(len(order)), "ids": order}, "'node' and in 'ids'")


def test_an_index_is_followed_or_refused(task, embeddings, order, scores, tmp_path):
    frame = again = pd.DataFrame(embeddings).iloc[order]
    for _ in range(2):
        again = pd.read_csv(io.StringIO(again.to_csv()))
        np.testing.assert_array_equal(as_submission(again, task), embeddings)
    np.testing.assert_array_equal(as_submission({"embeddings": frame}, task), embeddings)
    assert validation_ap(task, frame, "paper") == validation_ap(task, embeddings, "paper")
    refused(task, frame.rename(lambda node: f"p{node}").rename_axis("paper"), "'paper'.*'source_id'")
    series = hyperbench.PairScores({key: pd.Series(values).sort_values() for key, values in scores.items()})
    refused(task, series, "index")
    for submission in (frame, series):
        with pytest.raises(HyperbenchError, match="index"):
            save_submission(submission, tmp_path / "z.npz")


def test_columns_beside_pair_scores(task, scores, table):
    mixed = table.sample(frac=1, random_state=0)
    refused(task, mixed.rename(columns={"left": "src", "right": "dst"}), "'src', 'dst', which would be")
    refused(task, mixed.drop(columns=["left", "right"]), "changed places")
    refused(task, mixed.assign(split="valid"), "'split'")
    for fine in (mixed.assign(split="test", label=None), table.drop(columns=["left", "right"])):
        np.testing.assert_equal(as_submission(fine, task).scores, scores)


def test_arrays_beside_pair_scores(task, scores, embeddings, order):
    named = {f"{protocol}-{fold}": values for (protocol, fold), values in scores.items()}
    refused(task, named | {"paper-0-order": np.arange(5)}, "'paper-0-order'")
    found = as_submission(named | {"embeddings": embeddings[order], "node": order, "seed": 1}, task)
    np.testing.assert_array_equal(found.search, embeddings)


def test_columns_beside_rankings(task):
    search = task.search("test")
    rows = {"query": search.queries, "candidate": search.queries, "score": np.ones(len(search.queries))}
    extra = rows | {"rank": np.ones(len(search.queries))}
    for value in (
        extra,
        pd.DataFrame(extra),
        hyperbench.Rankings(extra),
        hyperbench.Rankings(pd.DataFrame(extra)),
    ):
        refused(task, value, "'rank'")
    refused(task, {"test-scores": np.ones(search.shape), "test-queries": search.queries}, "'queries'")
    refused(task, {"scores": np.ones(search.shape), "candidates": search.candidates}, "'candidates'")
    assert as_submission(pd.DataFrame(rows)[::-1].assign(split="test"), task).scores.nnz == len(
        search.queries
    )


def test_an_order_or_a_labelled_matrix_is_not_taken_for_scores(task):
    search = task.search("test")
    scores = np.random.default_rng(0).random(search.shape)
    order = np.argsort(-scores, axis=1)
    for listed in (order, order + 1, search.candidates[order]):
        refused(task, hyperbench.Rankings(listed), "in some order, or their ranks")
    assert as_submission(hyperbench.Rankings(order * 1.0), task).scores.shape == search.shape
    frame = pd.DataFrame(scores, search.queries, search.candidates)
    for value in (frame, hyperbench.Rankings(frame)):
        refused(task, value, "a column for each candidate")


@pytest.mark.parametrize("header", ["", ",a,b,c,d\n", ",0,1,2,3\n"])
@pytest.mark.parametrize("row", ["0,0.5,oops,0.25,1", "0,4,oops,2,7"])
def test_a_bad_cell_in_the_first_row_is_named(task, embeddings, tmp_path, header, row):
    rest = pd.DataFrame(embeddings)[1:].to_csv(header=False)
    (tmp_path / "z.csv").write_text(f"{header}{row}\n{rest}")
    refused(task, tmp_path / "z.csv", "'oops' in column")
