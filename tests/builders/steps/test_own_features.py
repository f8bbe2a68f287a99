import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
import torch

from hyperbench.errors import HyperbenchError
from tests.builders.raw import column, read, write

X = np.arange(24.0).reshape(12, 2)
TEXTS = 'node,title\n0,"Graph cuts,\nfast"\n1,graph cuts\n2,deep nets\n3,Deep nets!\nstranger,x\n'


def build(tmp_path, features, nodes=range(12), **options):
    path = write(tmp_path / "i.csv", "node,hyperedge\n" + "".join(f"{node},e\n" for node in nodes))
    return read(tmp_path, "table", path, features=features, **options)


def by_id(source):
    matrix = source.features.toarray() if sp.issparse(source.features) else source.features
    return dict(zip(column(source.nodes), matrix.tolist(), strict=True))


SAVERS = {
    "x.npy": np.save,
    "x.npz": np.savez,
    "sparse.npz": lambda path, x: sp.save_npz(path, sp.coo_array(x)),
    "x.mtx": lambda path, x: scipy.io.mmwrite(path, sp.coo_array(x)),
    "x.mat": lambda path, x: scipy.io.savemat(path, {"X": x}),
    "x.pt": lambda path, x: torch.save(torch.tensor(x), path),
}


@pytest.mark.parametrize(("name", "first"), [*((name, 0) for name in SAVERS), ("x.npy", 1)])
def test_row_i_goes_to_node_i_though_ids_sort_as_text(tmp_path, name, first):
    SAVERS[name](tmp_path / name, X)
    source = build(tmp_path, tmp_path / name, range(first, 12 + first))
    assert by_id(source) == {str(node + first): row for node, row in enumerate(X.tolist())}
    assert sp.issparse(source.features) == (name in ("sparse.npz", "x.mtx"))


def test_rows_with_ids_and_rows_that_need_a_first_id(tmp_path):
    np.savez(tmp_path / "x.npz", source_id=["b", "c", "a"], x=X[:3])
    assert by_id(build(tmp_path, tmp_path / "x.npz", "ab")) == {"a": [4, 5], "b": [0, 1]}
    np.save(tmp_path / "x.npy", X)
    assert by_id(build(tmp_path, tmp_path / "x.npy", [1, 2], first_id=1)) == {"1": [0, 1], "2": [2, 3]}


@pytest.mark.parametrize(
    ("arrays", "nodes", "cause"),
    [
        ({"x": X}, range(1, 12), "--first-id"),
        ({"x": X}, range(13), "a row for each id"),
        ({"x": X}, ["0", "007"], "'007' is no row number"),
        ({"x": X, "keys": np.arange(12)}, range(12), "also has 'keys'"),
        ({"x": np.where(X == 21, np.nan, X)}, range(12), "NaN or infinity for node '10'"),
    ],
)
def test_rows_that_cannot_be_matched_are_refused(tmp_path, arrays, nodes, cause):
    np.savez(tmp_path / "x.npz", **arrays)
    with pytest.raises(HyperbenchError, match=cause):
        build(tmp_path, tmp_path / "x.npz", nodes)


def test_a_column_of_text(tmp_path):
    source = build(tmp_path, write(tmp_path / "t.csv", TEXTS), range(5), feature_width=4)
    assert column(source.text, "text") == ["Graph cuts,\nfast", "graph cuts", "deep nets", "Deep nets!", None]
    cosines = source.features @ source.features.T
    assert cosines[[0, 2, 0, 4], [1, 3, 2, 4]] == pytest.approx([1, 1, 0, 0], abs=0.01)


def test_text_beside_other_columns_must_be_named_and_may_not_be_the_class(tmp_path):
    rows = "".join(f"{node},paper {node},{'ab'[node % 2]}\n" for node in range(12))
    path = write(tmp_path / "t.csv", "node,title,venue\n" + rows)
    with pytest.raises(HyperbenchError, match="--text-column title"):
        build(tmp_path, path)
    options = {"labels": path, "label_column": "venue"}
    assert column(build(tmp_path, path, text_column="title", **options).text, "text")[2] == "paper 10"
    with pytest.raises(HyperbenchError, match="give away"):
        build(tmp_path, path, text_column="venue", **options)


def test_a_file_of_another_kind_is_told_which_are_read(tmp_path):
    with pytest.raises(HyperbenchError, match=r"Parquet table.*\.npy"):
        build(tmp_path, write(tmp_path / "x.rds", b"X\n\0\0\0\3"))
