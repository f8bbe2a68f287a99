import csv

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch

import hyperbench
from hyperbench.errors import HyperbenchError
from hyperbench.methods.registry import get_method, method_names

EMBEDDERS = [m.name for m in map(get_method, method_names()) if m.track == "label-free" and m.embeds]
BASKETS = [["milk", "bread"], ["bread", "jam", "tea"], ["007", "tea"]]
MATRIX = sp.coo_array(([1] * 12, (range(12), [0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 2])), (13, 3))


def quick(method):
    return {"epochs": 2} if "epochs" in get_method(method).config.model_fields else {}


@pytest.mark.parametrize("method", EMBEDDERS)
def test_every_label_free_method_embeds_three_baskets(method):
    features = pd.Series(range(5), ["007", "bread", "jam", "milk", "tea"])
    features = features if get_method(method).needs_features else None
    vectors = hyperbench.embed(BASKETS, method=method, features=features, **quick(method))
    assert vectors.index.tolist() == ["007", "bread", "jam", "milk", "tea"]
    assert np.isfinite(vectors.to_numpy()).all() and vectors.to_numpy().std(axis=0).any()


@pytest.mark.parametrize("task", ["clustering", "disambiguation"])
@pytest.mark.parametrize("method", ["propagate", "cleora", "pcl-plus"])
@pytest.mark.parametrize(
    "hyperedges", [[[0, 1]] * 100, [list(range(30))] * 100, [[0]]], ids=["pairs", "wide", "one node"]
)
def test_a_hypergraph_with_no_variety_gives_finite_vectors(hyperedges, method, task):
    count = len(hyperedges[0])
    for features in (None, np.ones((count, 3))) if method == "propagate" else (None,):
        vectors = hyperbench.embed(hyperedges, method=method, task=task, features=features, **quick(method))
        assert len(vectors) == count and np.isfinite(vectors.to_numpy()).all()


@pytest.mark.parametrize(
    "data",
    [
        MATRIX,
        torch.tensor(np.array(MATRIX.coords)),
        pd.DataFrame({"node": MATRIX.row[::-1], "hyperedge": MATRIX.col[::-1]}),
        hyperbench.Hypergraph.from_incidences(*MATRIX.coords, 13, 3),
    ],
    ids=lambda data: type(data).__name__,
)
def test_each_id_gets_its_own_row_back_through_the_shuffle(data):
    """The method `features` returns its input."""
    x = np.arange(26.0).reshape(13, 2)
    nodes = hyperbench.embed(data, method="features", features=x, first_id=0)
    assert nodes.index.tolist()[:12] == list(range(12))
    assert np.array_equal(nodes.to_numpy()[:12], x[:12])
    hyperedges = hyperbench.embed(data, method="features", features=x, first_id=0, hyperedge=True)
    assert np.array_equal(hyperedges.to_numpy(), MATRIX.T @ x)


def test_a_frames_ids_keep_their_type_and_features_go_by_index():
    frame = pd.DataFrame({"item": [["10", "9"], ["9"]], "odd": [1, "x"]}, pd.Index([5, 6], name="trip"))
    features = pd.DataFrame({"price": [2.0, 1.0]}, ["10", "9"])
    options = {"node_column": "item", "hyperedge_column": "trip", "method": "features"}
    assert hyperbench.embed(frame, features=features, **options)["dim_0"].to_dict() == {"9": 1, "10": 2}


def test_a_function_of_ones_own_sees_the_text():
    @hyperbench.as_method("Length")
    def length(task):
        return np.array([[len(text)] for text in task.text], float)

    text = pd.Series({"milk": "fresh milk", "jam": "fresh red jam"})
    found = hyperbench.embed(BASKETS, method=length, features=text, feature_width=0)["dim_0"]
    assert found.to_dict() == {"007": 0, "bread": 0, "jam": 13, "milk": 10, "tea": 0}


@pytest.mark.parametrize("name", ["z.csv", "z.tsv", "z.parquet", "z.npz"])
def test_the_command_writes_ids_and_replaces_only_its_own_output(cli, tmp_path, name):
    (file := tmp_path / "baskets.txt").write_text("\n".join(map(",".join, BASKETS)))
    out, command = tmp_path / name, ("embed", file, "--out", tmp_path / name, "--method", "random")
    for _ in range(2):
        assert cli(*command).exit_code == 0
    expected = hyperbench.embed(file, method="random")
    if name == "z.npz":
        with np.load(out) as arrays:
            ids, vectors = arrays["source_id"].tolist(), arrays["embeddings"]
        np.savez(out, source_id=ids, embeddings=vectors)
    else:
        mark = "\t" if name == "z.tsv" else ","
        table = pd.read_parquet(out) if name == "z.parquet" else pd.read_csv(out, sep=mark, dtype={0: str})
        ids, vectors = table["source_id"].tolist(), table.iloc[:, 1:].to_numpy(np.float32)
        table.to_parquet(out) if name == "z.parquet" else table.to_csv(out, index=False)
    assert ids == expected.index.tolist() and np.array_equal(vectors, expected.to_numpy())
    theirs = out.read_bytes()
    assert "exists" in cli(*command).stderr and out.read_bytes() == theirs


def test_no_formula_reaches_a_spreadsheet_and_no_id_changes_unasked(tmp_path):
    data, out = [["=1+1", "-5", "'=x", 'a,"b"']], tmp_path / "z.csv"
    with pytest.raises(HyperbenchError, match="--escape-ids"):
        hyperbench.embed(data, out, method="random")
    assert not out.exists()
    assert "=1+1" in hyperbench.embed(data, out, method="random", escape_ids=True).index
    with out.open(newline="") as file:
        assert {row[0] for row in csv.reader(file)} == {"source_id", "'=1+1", "-5", "''=x", 'a,"b"'}


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (BASKETS, {"method": "mlp"}, "needs labels. Choose from: .*propagate"),
        (BASKETS, {"method": "weighted-neighbours"}, "makes no embeddings"),
        (BASKETS, {"out": "z.npy"}, r"\.parquet, \.csv"),
        ("z.csv", {"out": "z.csv"}, "one of the inputs"),
        (pd.DataFrame({"a": [1], "b": [2]}), {}, "^the data has no header.*'a', 'b'"),
        ([[]], {}, "no incidences"),
        (7, {}, "Give a path, a data frame"),
    ],
)
def test_mistakes_are_named(data, options, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(HyperbenchError, match=cause):
        hyperbench.embed(data, **options)


def test_a_series_of_lists_is_a_dictionary_of_hyperedges():
    trips = pd.DataFrame({"item": ["a", "b", "b", "c", "d"], "trip": [7, 7, 9, 9, 9]})
    series = trips.groupby("trip")["item"].apply(list)
    expected = hyperbench.embed(trips, node_column="item", hyperedge_column="trip", method="cleora")
    pd.testing.assert_frame_equal(hyperbench.embed(series, method="cleora"), expected)
    with pytest.raises(HyperbenchError, match="repeats an index"):
        hyperbench.embed(pd.concat([series, series]), method="cleora")


@pytest.mark.parametrize("name", ["z.parquet", "z.npz", None])
def test_vectors_of_the_uncut_hypergraph_serve_only_uncut_clustering(tmp_path, name):
    trips = pd.DataFrame({"node": np.arange(600) * 7 % 240, "hyperedge": np.arange(600) // 12})
    trips.to_csv(tmp_path / "h.csv")
    pd.DataFrame({"node": range(240), "label": np.arange(240) % 8}).to_csv(tmp_path / "y.csv")
    path = hyperbench.build("table", tmp_path / "h.csv", labels=tmp_path / "y.csv", name="whole").path
    out = name and tmp_path / name
    frame = hyperbench.embed(trips, out, method="random")
    vectors = out or frame
    with pytest.raises(HyperbenchError, match="holds the answers"):
        hyperbench.load(path, "disambiguation", features=vectors)
    with pytest.raises(HyperbenchError, match="only with --uncut"):
        hyperbench.load(path, "clustering").validate(vectors)
    assert hyperbench.load(path, "clustering", uncut=True).evaluate(vectors, protocols="search").uncut
    if out:
        assert len(hyperbench.embed(trips, method="features", features=out)) == 240
        with pytest.raises(HyperbenchError, match="Build without them"):
            hyperbench.build("table", tmp_path / "h.csv", features=out, name="leaky")
    other = hyperbench.embed(trips[:-1], method="random")
    assert 0 < hyperbench.load(path, "disambiguation").validate(other) <= 1
