from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse as sp

from hyperbench import HyperbenchError, Hypergraph
from hyperbench.archive import layout, writer
from hyperbench.archive.digest import content_digest
from hyperbench.archive.manifest import FileRecord
from hyperbench.archive.reader import Archive
from hyperbench.building.source import Cut, Source
from hyperbench.tasks.shortcuts import neighbours
from tests.building.sources import RECIPE, assembled, chain

GRAPH = chain(hyperedges=50, size=12, stride=2)
NODES = GRAPH.num_nodes
SOURCE = Source(GRAPH, np.arange(NODES) * 6 // NODES)
BARE = Source(GRAPH)


def column(archive, file, name):
    return pq.read_table(archive.path / file)[name].to_pylist()


@pytest.mark.parametrize("form", ["float16 and a file", "sparse and a table"])
def test_everything_follows_its_node_through_the_shuffle(tmp_path, monkeypatch, form):
    monkeypatch.setattr(writer, "_CHUNK_BYTES", 100)
    monkeypatch.setattr(writer, "_TABLE_ROWS", 25)
    features = np.arange(2 * NODES, dtype=np.float16).reshape(NODES, 2)
    nodes = pa.table(
        {"source_id": [f"00{i}" for i in range(NODES)], "title": [f"t{i}" for i in range(NODES)]}
    )
    if form == "float16 and a file":
        pq.write_table(nodes, tmp_path / "nodes.parquet", row_group_size=7)
        source = replace(SOURCE, features=features, nodes=tmp_path / "nodes.parquet")
    else:
        source = replace(SOURCE, features=sp.csr_array(features.astype(float)), nodes=nodes)
    archive = assembled(source, tmp_path / "out")

    old = np.array(column(archive, layout.NODES, "source_id"), int)
    old_hyperedges = np.array(column(archive, layout.HYPEREDGES, "source_id"), int)
    assert sorted(old) == column(archive, layout.NODES, "node") != old.tolist()
    assert column(archive, layout.NODES, "title") == [f"t{i}" for i in old]
    assert (archive.labels() == SOURCE.labels[old]).all()
    assert (archive.features() @ np.eye(2) == features[old]).all()
    assert archive.manifest.features.dtype == ("float16" if "16" in form else "float32")
    expected = GRAPH.incidence().toarray()[old][:, old_hyperedges]
    assert (archive.hypergraph("source").incidence().toarray() == expected).all()
    joined = archive.hypergraph("cut").incidence() @ np.eye(50)[archive.array(layout.ORIGINS)]
    assert (joined == expected).all()


def test_the_source_s_own_cut_is_used(tmp_path):
    members = GRAPH.members
    halves = members.owners() * 2 + (np.arange(600) % 12 >= 3)
    cut = Cut(Hypergraph.from_incidences(members.indices, halves, NODES, 100), np.arange(100) // 2)
    archive = assembled(replace(BARE, cut=cut), tmp_path / "out")
    assert sorted(archive.hypergraph("cut").sizes()) == [3] * 50 + [9] * 50
    assert all(archive.manifest.tasks["disambiguation"].protocols["paper"].checks.values())


def test_what_cannot_be_supported_is_left_out_with_the_reason(tmp_path):
    manifest = assembled(Source(chain(12, 3, 3), np.arange(36) // 6), tmp_path / "out").manifest
    assert list(manifest.tasks) == ["clustering"]
    assert list(manifest.tasks["clustering"].protocols) == ["paper"]
    assert "needs 40 hyperedges" in manifest.omitted["disambiguation"]
    assert "negative" in manifest.omitted["clustering/hard"]
    assert not [name for name in manifest.files if "hard" in name or name.startswith("cut")]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (Source(chain(39, 12, 2)), "too small for either task.*there are 39.*needs node labels"),
        (Source(chain(3, 2, 2), np.full(6, -1)), "6 classes of 2 or more nodes, and there are 0"),
        (Source(chain(0, 2, 2)), "no incidences"),
        (replace(BARE, labels=np.zeros(3, int)), "110 nodes but 3 rows of labels"),
        (replace(BARE, features=np.full((NODES, 1), np.inf, np.float16)), "NaN, infinity"),
        (replace(BARE, features=np.full((NODES, 1), 1e300)), "too large for float32"),
        (replace(BARE, cut=Cut(GRAPH, np.zeros(50, int))), "whole or in two halves"),
    ],
)
def test_refusals(tmp_path, source, message):
    with pytest.raises(HyperbenchError, match=message):
        assembled(source, tmp_path / "out")
    assert not (tmp_path / "out" / layout.MANIFEST).exists()


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return assembled(SOURCE, tmp_path_factory.mktemp("reference") / "out")


def test_the_digest_ignores_name_features_threads_and_integer_width(reference, tmp_path, monkeypatch):
    monkeypatch.setattr(neighbours, "_WORKERS", 1)
    source = replace(SOURCE, labels=SOURCE.labels.astype(np.int8), features=np.ones((NODES, 1)))
    archive = assembled(source, tmp_path / "out", name="other")
    assert archive.manifest.digest == reference.manifest.digest == content_digest(reference)

    files, name = writer.Writer(archive.path), layout.pairs("clustering", "paper", 0, "test")
    wide = pq.read_table(archive.path / name).cast(
        pa.schema(dict.fromkeys(["left", "right", "label"], "int64"))
    )
    pq.write_table(wide, archive.path / name, compression="gzip")
    for change, same in ((0, True), (1, False)):
        files.array(layout.LABELS, reference.labels().astype(np.int64) + change)
        rewritten = Archive(archive.path, archive.manifest.model_copy(update={"files": files.records()}))
        assert (content_digest(rewritten) == reference.manifest.digest) == same


@pytest.mark.parametrize(
    "change",
    [{"builder": "other"}, {"options": {"year": 1}}, {"inputs": {"a": FileRecord(size=1, sha256="0")}}],
)
def test_the_digest_covers_the_recipe(reference, change):
    manifest = reference.manifest.model_copy(update={"recipe": RECIPE.model_copy(update=change)})
    assert content_digest(Archive(reference.path, manifest)) != reference.manifest.digest
