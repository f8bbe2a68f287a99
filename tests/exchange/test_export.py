import json
from types import SimpleNamespace

import mtkahypar
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import xgi
from hypothesis import given
from hypothesis import strategies as st

import hyperbench
from hyperbench.errors import HyperbenchError
from hyperbench.exchange import incidences, parquet, text_formats
from hyperbench.hypergraph import Hypergraph


def members(hypergraph):
    return [set(np.flatnonzero(column).tolist()) for column in hypergraph.incidence().T.toarray()]


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    for module in (incidences, parquet, text_formats):
        monkeypatch.setattr(module, "CHUNK", 1000)


def test_xgi_reads_our_hif(toy, cli, tmp_path):
    assert cli("export", "toy", "--task", toy.name, "--format", "hif", "--out", tmp_path / "f").exit_code == 0
    theirs = xgi.read_hif(tmp_path / "f")
    assert theirs.edges.members(dtype=dict) == dict(enumerate(members(toy.hypergraph)))
    assert theirs.num_nodes == toy.hypergraph.num_nodes
    assert (theirs["digest"], theirs["synthetic"]) == (toy.digest, True)


def test_our_hif_follows_the_schema(real_data, tmp_path):
    jsonschema = pytest.importorskip("jsonschema")
    content = json.loads(hyperbench.export("toy", "clustering", "hif", tmp_path / "f").read_text())
    ends = {
        key: value[:2] + value[-2:] if isinstance(value, list) else value for key, value in content.items()
    }
    jsonschema.validate(ends, json.loads((real_data / "samples/hif/hif_schema.json").read_text()))


def test_mtkahypar_reads_our_hmetis(toy, tmp_path):
    path = hyperbench.export("toy", toy.name, "hmetis", tmp_path / "f")
    library = mtkahypar.initialize(1, False)
    theirs = library.hypergraph_from_file(
        str(path), library.context_from_preset(mtkahypar.PresetType.DEFAULT)
    )
    assert theirs.num_nodes() == toy.hypergraph.num_nodes
    kept = [nodes for nodes in members(toy.hypergraph) if len(nodes) > 1]  # Its reader drops the others.
    assert [set(theirs.pins(edge)) for edge in theirs.edges()] == kept


def test_hmetis_refuses_empty_hyperedges(tmp_path):
    task = SimpleNamespace(dataset="x", hypergraph=Hypergraph.from_incidences([0], [1], 1, 2))
    with pytest.raises(HyperbenchError, match="1 empty hyperedges"):
        text_formats.write_hmetis(task, tmp_path / "f")


@given(st.sets(st.tuples(st.integers(0, 8), st.integers(0, 8)), min_size=1), st.integers(1, 9))
def test_chunks_hold_every_incidence_and_whole_hyperedges(pairs, size):
    hypergraph = Hypergraph.from_incidences(*np.array(list(pairs)).T, 10, 10)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(incidences, "CHUNK", size)
        found = list(incidences.incidence_chunks(hypergraph))
    assert sorted(pair for chunk in found for pair in zip(*chunk, strict=True)) == sorted(pairs)
    assert sum(len(set(hyperedges)) for _, hyperedges in found) == len({edge for _, edge in pairs})


@pytest.mark.parametrize("answers", [False, True])
def test_parquet_has_the_task_and_the_answers_only_on_request(toy, tmp_path, answers):
    hyperbench.export("toy", toy.name, "parquet", tmp_path, labels=answers, source_ids=answers)
    tables = {path.stem: pd.read_parquet(path) for path in tmp_path.iterdir()}
    assert set(tables) == {
        "incidences",
        "queries",
        "candidates",
        "pairs",
        "nodes",
        "features",
        *["classes"] * answers,
    }
    assert list(tables["nodes"]) == ["node", *["source_id", "label"] * answers]
    assert tables["incidences"].groupby("hyperedge").node.agg(set).tolist() == members(toy.hypergraph)
    assert np.array_equal(np.stack(tables["features"].features), toy.features)
    for split in ("train", "valid", "test"):
        search, rows = toy.search(split, labels=answers), tables["candidates"].query("split == @split")
        assert np.array_equal(tables["queries"].query("split == @split")["query"], search.queries)
        assert np.array_equal(rows.candidate, search.candidates)
        assert (rows.group.fillna(-1) == (-1 if search.groups is None else search.groups)).all()
        assert rows.group.isna().all() == (split == "test" and not answers)
    pairs = tables["pairs"]
    assert pairs.label.isna().equals((pairs.split == "test") & (not answers))
    for split in ("train", "test") if answers else ("train",):
        rows = pairs.query("protocol == 'hard' and fold == 3 and split == @split")
        ours = toy.pairs(split, "hard", 3, labels=True)
        assert np.array_equal(rows[["left", "right", "label"]].T, [ours.left, ours.right, ours.label])


def test_sparse_features_stay_sparse():
    features = sp.random_array((200, 9), density=0.2, format="csr", dtype=np.float32, random_state=0)
    rows = pd.concat(table.to_pandas() for table in parquet._feature_tables(features))
    assert (sp.coo_array((rows.value, (rows.node, rows.column)), (200, 9)) != features).nnz == 0


def test_an_export_destroys_nothing(tmp_path):
    (tmp_path / "mine.txt").write_text("x")
    inside = hyperbench.download("toy").path / "labels.npy"
    for format, out in (
        ("parquet", tmp_path),
        ("hif", tmp_path),
        ("parquet", tmp_path / "mine.txt"),
        ("hif", inside),
    ):
        with pytest.raises(HyperbenchError):
            hyperbench.export("toy", "clustering", format, out)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["x"]


def test_an_interrupted_export_leaves_nothing(tmp_path, monkeypatch):
    def interrupt(features):
        raise KeyboardInterrupt

    monkeypatch.setattr(parquet, "_feature_tables", interrupt)
    with pytest.raises(KeyboardInterrupt):
        hyperbench.export("toy", "clustering", "parquet", tmp_path / "out")
    assert not list(tmp_path.iterdir())
