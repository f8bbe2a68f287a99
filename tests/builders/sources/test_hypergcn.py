import pickle

import numpy as np
import pytest
import scipy.sparse as sp

from hyperbench.building.source import Job
from hyperbench.errors import HyperbenchError
from hyperbench_builders.sources import hypergcn

CONTENT = {
    "hypergraph": {"ann": [0, 2, 2], "bo": {np.int64(1)}},
    "features": sp.csr_matrix(np.eye(4, 2)),
    "labels": [5, 3, 5, -1],
}


def read(folder, protocol=2, **changes):
    for name, value in (CONTENT | changes).items():
        data = value if isinstance(value, bytes) else pickle.dumps(value, protocol)
        (folder / f"{name}.pickle").write_bytes(data)
    return hypergcn.read(Job((folder,), folder, 10**9), None)


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_the_pickles_are_read_without_the_names(tmp_path, protocol):
    source = read(tmp_path, protocol)
    assert source.hypergraph.incidence().toarray().tolist() == [[1, 0], [0, 1], [1, 0], [0, 0]]
    assert (source.labels.tolist(), source.class_names) == ([1, 0, 1, -1], ["3", "5"])
    assert np.array_equal(source.features.toarray(), np.eye(4, 2))
    assert (source.hyperedges, source.dropped) == (None, {"repeated incidence": 1})


def test_a_pickle_cannot_call_anything_else(tmp_path):
    class Call:
        def __reduce__(self):
            return open, (str(tmp_path / "called"), "w")

    with pytest.raises(HyperbenchError, match="open, which is not plain data"):
        read(tmp_path, labels=Call())
    assert not (tmp_path / "called").exists()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"hypergraph": [[0]]}, "must map each hyperedge"),
        ({"hypergraph": {"a": [4]}}, "holds 4, outside 0 to 3"),
        ({"hypergraph": {"a": [0.5]}}, "must hold integers"),
        ({"features": [1]}, "CSR matrix"),
        ({"labels": pickle.dumps([1, 2, 3, 4])[:-3]}, "Cannot read .*labels.pickle"),
    ],
)
def test_faults_are_named(tmp_path, changes, cause):
    with pytest.raises(HyperbenchError, match=cause):
        read(tmp_path, **changes)
