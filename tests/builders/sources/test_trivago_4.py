import h5py
import numpy as np
import pytest

from hyperbench.errors import HyperbenchError
from tests.builders.raw import column, hyperedges, read, write


def country(path, name, sessions, hotels):
    """In MATLAB 7.3's layout. `hotels` lists each one's sessions."""
    with h5py.File(path, "w", userblock_size=512) as file:
        file["city"] = np.array([[ord(letter)] for letter in name], np.uint16)
        file["H/ir"] = np.array([session for hotel in hotels for session in hotel], np.uint64)
        file["H/jc"] = np.cumsum([0, *map(len, hotels)], dtype=np.uint64)
        file["H/data"] = np.ones(len(file["H/ir"]))
        file["H"].attrs["MATLAB_sparse"] = np.uint64(sessions)
    return path


def test_countries_lie_side_by_side_in_the_order_of_their_names(tmp_path):
    japan = country(tmp_path / "a.mat", "Japan", 2, [[0], [0, 1], [1]])
    source = read(tmp_path, "trivago-4", japan, country(tmp_path / "b.mat", "Cuba", 1, [[0], [0]]))
    assert column(source.nodes) == ["Cuba/1", "Cuba/2", "Japan/1", "Japan/2", "Japan/3"]
    assert hyperedges(source) == {
        "Cuba/1": {"Cuba/1", "Cuba/2"},
        "Japan/1": {"Japan/1", "Japan/2"},
        "Japan/2": {"Japan/2", "Japan/3"},
    }
    assert source.labels is None


def test_refusals(tmp_path):
    good = country(tmp_path / "a.mat", "Japan", 1, [[0]])
    for paths, message in (
        ([good, country(tmp_path / "b.mat", "Japan", 1, [[0]])], "second file for Japan"),
        ([country(tmp_path / "c.mat", "Japan", 1, [[5]])], r"c\.mat is not a whole"),
        ([country(tmp_path / "d.mat", "Japan", 10**12, [[0]])], "over 100,000,000"),
        ([write(tmp_path / "e.mat", good.read_bytes()[:-100])], r"e\.mat is not a whole"),
        ([write(tmp_path / "f.txt", "x")], r"no \.mat file"),
    ):
        with pytest.raises(HyperbenchError, match=message):
            read(tmp_path, "trivago-4", *paths)
