import pytest

from hyperbench.building.source import Job
from hyperbench.errors import HyperbenchError
from hyperbench_builders.sources import dbis


def read(folder, **files):
    for name, text in files.items():
        (folder / f"{name}.txt").write_bytes(text.encode())
    return dbis.read(Job(tuple(folder.glob("*.txt")), folder / "work", 10**9), None)


def test_papers_without_an_author_or_a_venue_stay(tmp_path):
    source = read(
        tmp_path,
        paper_author="\ufeff10\t7\r\n9\t7\r\n9\t7\r\n\r\n11\t8\r\n",
        paper_conf="9\t2\n10\t1\n12\t2\n",
        id_conf="1\tvVLDB\n2\tvvision\n",
    )
    assert source.hypergraph.incidence().toarray().tolist() == [[1, 0], [1, 0], [0, 1], [0, 0]]
    assert (source.labels.tolist(), source.class_names) == ([1, 0, -1, 1], ["VLDB", "vision"])
    assert source.dropped == {"repeated incidence": 1}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"paper_author": "1;1\n"}, "separated by a tab"),
        ({"paper_author": "1\t1\n"}, "no records of paper_conf"),
        ({"paper_author": "1\t1\n", "paper_conf": "1\t1\n1\t2\n"}, "paper 1 more than one venue"),
        ({"paper_author": "1\t1\n2\t\n", "paper_conf": "1\t1\n"}, "line 2"),
    ],
)
def test_faults_are_named(tmp_path, files, cause):
    with pytest.raises(HyperbenchError, match=cause):
        read(tmp_path, **files)


def test_padded_and_empty_venue_names(tmp_path):
    source = read(tmp_path, paper_author="9\t7\n", paper_conf="9\t2\n10\t1\n", id_conf="1\t vVLDB \n2\t\n")
    assert source.class_names == ["VLDB", "2"]
