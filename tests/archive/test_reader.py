"""Damaged and replaced archives."""

import shutil

import numpy as np
import pytest
import scipy.sparse as sp

import hyperbench
from hyperbench import HyperbenchError
from hyperbench.archive import layout, reader
from hyperbench.archive.reader import Archive, Pairs
from hyperbench.archive.writer import Writer
from hyperbench.datasets.api import open_dataset

ROWS = [
    name for view in layout.VIEWS for way in ("members", "memberships") for name in layout.rows(view, way)
]
PAIRS = layout.pairs("clustering", "paper", 0, "test")


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(open_dataset("toy").path, tmp_path / "copy")


def rehash(folder, **changes):
    """As if the archive had been written this way."""
    writer, manifest = Writer(folder), Archive.open(folder).manifest
    records = {name: record for name, record in writer.records().items() if name != layout.MANIFEST}
    writer.manifest(manifest.model_copy(update={"files": records, **changes}))


def make_sparse(folder):
    (folder / layout.DENSE_FEATURES).unlink()
    count = Archive.open(folder).manifest.counts.num_nodes
    rehash(folder, features=Writer(folder).features(sp.eye_array(count, format="csr"), np.arange(count)))


def flip(path, byte, bit):
    content = bytearray(path.read_bytes())
    content[byte] ^= 1 << bit
    path.write_bytes(content)


def read_all(folder):
    for name, uncut in (("disambiguation", False), ("clustering", True)):
        task = hyperbench.load(folder, name, uncut=uncut)
        task.hypergraph.sizes(), task.hypergraph.degrees(), task.features, task._answers, task.pairs("test")


@pytest.mark.parametrize("name", [*ROWS, layout.LABELS, layout.ORIGINS, layout.DENSE_FEATURES, PAIRS])
@pytest.mark.parametrize(("byte", "bit"), [(-1, 6), (-400, 0), (22, 1), (61, 0), (8, 3)])
def test_any_flipped_bit_is_found(copy, name, byte, bit):
    flip(copy / name, byte, bit)
    with pytest.raises(HyperbenchError, match=f"{name} is damaged.*--force"):
        read_all(copy)


@pytest.mark.parametrize("name", [*ROWS, layout.ORIGINS, *layout.SPARSE_FEATURES[1:]])
@pytest.mark.parametrize("value", [-2, 2**30])
def test_an_id_out_of_bounds_is_found_though_the_hashes_agree(copy, name, value):
    make_sparse(copy)
    read_all(copy)
    values = np.load(copy / name)
    values[5] = value
    np.save(copy / name, values)
    rehash(copy)
    with pytest.raises(HyperbenchError, match=f"{name} is damaged"):
        read_all(copy)


def test_so_are_a_pair_and_a_label(copy):
    writer, labels = Writer(copy), np.load(copy / layout.LABELS)
    writer.pairs(PAIRS, Pairs(np.int32([0]), np.int32([len(labels)]), np.int8([1])))
    writer.array(layout.LABELS, labels[1:])
    rehash(copy)
    task = hyperbench.load(copy, "clustering")
    with pytest.raises(HyperbenchError, match="an id outside 0 to 2,047"):
        task.pairs("test")
    with pytest.raises(HyperbenchError, match=r"labels\.npy is damaged"):
        task.search()


def test_a_flipped_name_in_the_manifest_does_not_hand_over_the_uncut_hypergraph(copy):
    flip(copy / layout.MANIFEST, (copy / layout.MANIFEST).read_bytes().index(b"origins.npy"), 0)
    with pytest.raises(HyperbenchError, match="the manifest does not list it"):
        hyperbench.load(copy, "clustering").hypergraph.sizes()


def test_loading_and_counting_hash_nothing(copy, monkeypatch):
    monkeypatch.setattr(reader, "sha256", None)
    monkeypatch.setattr(reader, "ALWAYS_HASHED", 0)
    task = hyperbench.load(copy, "clustering", uncut=True)
    assert repr(task.hypergraph) == "Hypergraph(num_nodes=2048, num_hyperedges=1600, num_incidences=12000)"
    assert task.features.shape == (2048, 32)


def test_large_features_are_hashed_by_whoever_reads_them_all(copy, monkeypatch, tmp_path):
    monkeypatch.setattr(reader, "ALWAYS_HASHED", 0)
    flip(copy / layout.DENSE_FEATURES, -4, 0)
    task = hyperbench.load(copy, "clustering")
    for use in (
        lambda: hyperbench.train(task, "features"),
        lambda: hyperbench.partitions(task),
        lambda: hyperbench.export(copy, "clustering", "parquet", tmp_path / "out"),
    ):
        with pytest.raises(HyperbenchError, match=r"features\.npy is damaged"):
            use()


def test_a_task_never_mixes_its_dataset_with_a_replacement(empty_home):
    def build(seed):
        options = {"nodes": 1500, "classes": 6, "features": 4, "seed": seed}
        hyperbench.build("synthetic", name="mine", force=True, **options)

    build(0)
    unread, half_read, outlasting = (hyperbench.load("mine", "clustering") for _ in range(3))
    sizes = half_read.hypergraph.sizes()
    build(0)
    assert np.array_equal(outlasting.hypergraph.sizes(), sizes)
    build(1)
    for task in (unread, half_read):
        for use in (lambda task: task.features, lambda task: task.pairs("test"), hyperbench.train):
            with pytest.raises(HyperbenchError, match=r"mine@1 was replaced .* Load it again"):
                use(task)
    assert not (empty_home / "partitions").exists()
