import io
import pickle
import shutil

import numpy as np
import pytest
import torch

import hyperbench
from hyperbench.building.source import Job
from hyperbench.errors import HyperbenchError
from hyperbench_builders.sources import pcl_release

DRAW = np.random.default_rng(0)
WHOLE = [sorted(DRAW.choice(199, size, replace=False).tolist()) for size in [12] * 50 + [3, 6]]
WHOLE.append(WHOLE[-1])
HALVES = [row[:5] if len(row) > 10 else row for row in WHOLE] + [row[5:] for row in WHOLE[:50]]
FIRST, SECOND = np.arange(50), np.arange(53, 103)


def index(rows):
    return torch.tensor([(node, number) for number, row in enumerate(rows) for node in row]).T


def sets(hypergraph):
    return [row.tolist() for row in np.split(hypergraph.members.indices, hypergraph.members.indptr[1:-1])]


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "raw"
    folder.mkdir()
    torch.save(torch.arange(400.0).reshape(200, 2), folder / "ogbn_mag_X_vec.pt")
    torch.save(torch.tensor([-1, 7] * 100), folder / "ogbn_mag_y.pt", _use_new_zipfile_serialization=False)
    torch.save(index(WHOLE), folder / "ogbn_mag_E.pt")
    (folder / "ogbn_mag_orig_partition_4.pt").write_text("ignored")
    save_cut(folder, (index(HALVES), torch.arange(50), FIRST, SECOND))
    return folder


def save_cut(folder, cut):
    (folder / "ogbn_mag_split_E.pickle").write_bytes(pickle.dumps(cut))


def read(path):
    return pcl_release.read(Job((path,), path.parent, 10**9), None)


@pytest.mark.parametrize("form", ["tuple", "dict", "zip"])
def test_the_authors_cut_is_kept_however_it_is_numbered(folder, form):
    halves = HALVES[::-1] if form == "dict" else HALVES
    if form == "dict":
        save_cut(
            folder,
            {"new_edge": index(halves), "idx_1": torch.tensor(102 - FIRST), "idx_2": list(102 - SECOND)},
        )
    if form == "zip":
        shutil.make_archive(folder, "zip", folder)
    source = read(folder.with_suffix(".zip") if form == "zip" else folder)
    assert (sets(source.hypergraph), sets(source.cut.hypergraph)) == (WHOLE, halves)
    joined = [[] for _ in WHOLE]
    for half, origin in zip(halves, source.cut.origins, strict=True):
        joined[origin] += half
    assert list(map(sorted, joined)) == WHOLE
    assert (source.hypergraph.num_nodes, source.features[199].tolist()) == (200, [398, 399])
    assert (source.labels[:2].tolist(), source.class_names) == ([-1, 0], ["7"])


def test_the_archive_has_the_authors_halves(folder, empty_home):
    hyperbench.build("pcl-release", folder, name="theirs")
    task = hyperbench.load("theirs", "disambiguation")
    original = (task.features[:, 0] // 2).astype(int)
    assert sorted(sorted(original[row]) for row in sets(task.hypergraph)) == sorted(HALVES)


def test_without_their_cut_ours_is_drawn(folder):
    (folder / "ogbn_mag_split_E.pickle").unlink()
    assert read(folder).cut is None


@pytest.mark.parametrize(
    ("cut", "cause"),
    [
        ((index(HALVES), None, FIRST, SECOND[::-1]), "does not give the dataset's hyperedges"),
        ((index(HALVES), None, FIRST, FIRST), "one to one"),
        ((index(HALVES).T, None, FIRST, SECOND), "2 x incidences"),
        ({"edges": 1}, "four items"),
    ],
)
def test_a_cut_that_does_not_fit_is_refused(folder, cut, cause):
    save_cut(folder, cut)
    with pytest.raises(HyperbenchError, match=cause):
        read(folder)


@pytest.mark.parametrize("file", ["ogbn_mag_E.pt", "ogbn_mag_split_E.pickle"])
def test_no_file_can_call_anything(folder, file):
    class Call:
        def __init__(self, *call):
            self.call = call

        def __reduce__(self):
            return self.call

    inner = io.BytesIO()
    torch.save(Call(open, (str(folder / "called"), "w")), inner)
    nested = pickle.dumps(Call(torch.storage._load_from_bytes, (inner.getvalue(),)))
    (folder / file).write_bytes(inner.getvalue() if file.endswith(".pt") else nested)
    with pytest.raises(HyperbenchError, match=file):
        read(folder)
    assert not (folder / "called").exists()
