import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hyperbench
from hyperbench.archive import layout, reorder, writer
from hyperbench.archive.text import Text
from hyperbench.building.source import Source
from hyperbench.datasets.verify import verify
from hyperbench.support import scratch
from tests.building.sources import assembled, chain

BARE = Source(chain(hyperedges=50, size=12, stride=2))
NODES = BARE.hypergraph.num_nodes
TITLES = [None if node % 5 == 0 else f"Tïtle {node}" for node in range(NODES)]
ABSTRACTS = [None if node % 3 == 0 else "超图 " * node + "." for node in range(NODES)]
TABLE = pa.table({"source_id": range(NODES), "abstract": ABSTRACTS, "title": TITLES})


def in_source_order(archive):
    ids = pq.read_table(archive.path / layout.NODES)["source_id"].to_pylist()
    return hyperbench.load(archive.path, "disambiguation").text[np.argsort(np.array(ids, int))]


@pytest.fixture
def archive(tmp_path):
    return assembled(replace(BARE, text=TABLE), tmp_path / "out")


@given(st.lists(st.none() | st.text(max_size=5), max_size=9), st.slices(9))
def test_it_behaves_as_a_list(strings, part):
    text, expected = Text.from_arrow(pa.array(["cut off", *strings])[1:]), [each or "" for each in strings]
    assert list(text) == text.to_arrow().to_pylist() == list(pickle.loads(pickle.dumps(text))) == expected
    assert text[part] == expected[part]
    assert [text[np.int32(at)] for at in range(-len(text), len(text))] == expected * 2
    with pytest.raises(IndexError):
        text[len(strings)]


@given(st.permutations(range(20)), st.integers(1, 21), st.sampled_from([1, 200, 10**6]))
def test_reordering_equals_a_take(tmp_path_factory, order, rows, size):
    table = pa.table({"a": [str(row) * row for row in range(20)], "b": range(20)})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reorder, "_CHUNK_BYTES", size)
        parts = reorder.reordered(table.to_batches(rows), np.array(order), tmp_path_factory.getbasetemp())
    assert pa.concat_tables(parts) == table.take(order)


def test_text_follows_its_node_is_mapped_and_leaves_the_digest_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "_TABLE_ROWS", 25)
    monkeypatch.setattr(reorder, "_CHUNK_BYTES", 5000)
    pq.write_table(TABLE, tmp_path / "text.parquet", row_group_size=7)
    archive = assembled(replace(BARE, text=tmp_path / "text.parquet"), tmp_path / "out")
    assert in_source_order(archive) == [
        "\n".join(filter(None, pair)) for pair in zip(TITLES, ABSTRACTS, strict=True)
    ]
    assert isinstance(archive.text().data.base, np.memmap)
    bare = assembled(BARE, tmp_path / "bare")
    assert bare.manifest.digest == archive.manifest.digest
    assert hyperbench.load(bare.path, "disambiguation").text is None


@pytest.mark.parametrize("cells", [TITLES, [None] * NODES])
def test_a_plain_column_of_text(tmp_path, cells):
    archive = assembled(replace(BARE, text=pa.table({"text": cells})), tmp_path / "out")
    assert in_source_order(archive) == [cell or "" for cell in cells]


def test_an_archive_with_titles_only_gives_those(tmp_path, monkeypatch):
    monkeypatch.setattr(scratch, "IN_MEMORY", 10)
    monkeypatch.setattr("hyperbench.archive.text._BATCH", 7)
    archive = assembled(replace(BARE, nodes=TABLE), tmp_path / "out")
    assert not set(layout.TEXT) & set(archive.manifest.files)
    assert in_source_order(archive) == [title or "" for title in TITLES]


@pytest.mark.parametrize(
    ("text", "message"), [(TABLE[:3], "3 rows of text"), (TABLE.select([0]), "one of the columns")]
)
def test_text_that_does_not_fit_is_refused(tmp_path, text, message):
    with pytest.raises(hyperbench.HyperbenchError, match=message):
        assembled(replace(BARE, text=text), tmp_path / "out")


def test_verify_notices_a_changed_letter(archive):
    path = archive.path / layout.TEXT[1]
    path.write_bytes(path.read_bytes().replace(b"tle 1", b"tle 2", 1))
    with pytest.raises(hyperbench.HyperbenchError, match=r"text\.data\.npy has changed"):
        verify(archive)


def test_a_release_and_an_export_carry_it(archive, tmp_path, monkeypatch, empty_home):
    hyperbench.release(archive.path, tmp_path / "mirror", private=True)
    monkeypatch.setenv("HYPERBENCH_MIRROR", str(tmp_path / "mirror"))
    assert list(hyperbench.load("test", "disambiguation").text) == list(archive.text())
    hyperbench.export("test", "disambiguation", "parquet", tmp_path / "tables")
    table = pd.read_parquet(tmp_path / "tables/text.parquet")
    assert table.to_dict("list") == {"node": list(range(NODES)), "text": list(archive.text())}
