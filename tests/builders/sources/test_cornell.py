import gzip

import pytest

from hyperbench.building.source import Job
from hyperbench.errors import HyperbenchError
from hyperbench_builders.sources import cornell

FILES = {
    "hyperedges": "1,2,2\n3\n4,2\n",
    "node-labels": "1\n3\n3\n1\n1\n",
    "label-names": "a, b\nunused\nÉ\n",
}


@pytest.fixture
def read(tmp_path):
    def read(options={}, **changes):  # noqa: B006
        (tmp_path / "raw").mkdir(exist_ok=True)
        for kind, text in FILES.items():
            if (text := changes.get(kind.replace("-", "_"), text)) is not None:
                (tmp_path / "raw" / f"{kind}-x.txt.gz").write_bytes(gzip.compress(text.encode()))
        return cornell.read(
            Job((tmp_path / "raw",), tmp_path / "work", 10**9), cornell.CornellOptions(**options)
        )

    return read


@pytest.mark.parametrize(
    "text", [FILES["hyperedges"], "\ufeff1;2;2\r\n\r\n3;;\r\n;;\r\n4\t 2", "1, 2, 2\r3\r4 2\r"]
)
def test_lines_become_hyperedges_however_they_were_saved(read, text):
    source = read(hyperedges=text)
    assert source.hypergraph.incidence().T.toarray().tolist() == [
        [1, 1, 0, 0, 0],
        [0, 0, 1, 0, 0],
        [0, 1, 0, 1, 0],
    ]
    assert [source.class_names[label] for label in source.labels] == ["a, b", "É", "É", "a, b", "a, b"]
    assert source.dropped == {"repeated incidence": 1}


def test_labels_are_optional(read):
    source = read(node_labels=None)
    assert (source.hypergraph.num_nodes, source.labels) == (4, None)


def test_a_rare_malformed_line_is_counted_and_shown(read, capsys):
    assert read(hyperedges="1,2\n" * 100 + "1,x\n").dropped == {"malformed record": 1}
    assert "line 101" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"hyperedges": "-1,1\n"}, "line 1: not a list of whole numbers"),
        ({"hyperedges": "1\n\n2,6\n"}, "line 3: node 6, but only 5 nodes have a label"),
        ({"hyperedges": "1,999999999\n", "node_labels": None}, "without gaps"),
        ({"hyperedges": None}, r"Found no hyperedges-\*.txt"),
        ({"node_labels": "1\n\n3\n3\n1\n"}, "line 2: '' is not one class number"),
        ({"node_labels": "1\n1,2\n"}, "line 2: '1,2' is not one class number"),
        ({"label_names": "a\nb\n"}, "names 2 classes, but a node has class 3"),
        ({"label_names": "a\n\nb\nc\n"}, "line 2: it is blank"),
    ],
)
def test_faults_are_named(read, changes, cause):
    with pytest.raises(HyperbenchError, match=cause):
        read(**changes)


def test_files_of_two_datasets_are_not_mixed(read, tmp_path):
    (tmp_path / "raw").mkdir()
    (tmp_path / "raw" / "node-labels-y.txt").write_text("1\n" * 5)
    with pytest.raises(HyperbenchError, match="one dataset"):
        read(node_labels=None)


def test_the_real_trivago_labels_parse(read, real_data):
    sample = real_data / "samples" / "trivago-clicks"
    labels, names = (
        (sample / f"{kind}-trivago-clicks.txt").read_text("utf-8") for kind in ("node-labels", "label-names")
    )
    source = read(node_labels=labels, label_names=names)
    assert (len(source.labels), len(source.class_names)) == (172_738, 160)


def test_ids_and_classes_from_zero_lose_no_hyperedge(read):
    source = read(hyperedges="1,2\n" * 200 + "0,3\n", node_labels="0\n2.0\n-1\n0\n")
    assert source.hypergraph.incidence().toarray()[:, -1].tolist() == [1, 0, 0, 1]
    assert (source.nodes["source_id"].to_pylist(), source.dropped) == ([0, 1, 2, 3], {})
    assert (source.labels.tolist(), source.class_names) == ([0, 1, -1, 0], ["a, b", "É"])


def test_an_hmetis_header_is_no_hyperedge(read):
    text = "10 9\n" + "1 2\n" * 9 + "3 4 5\n"
    assert read(hyperedges=text, node_labels=None).hypergraph.incidence().shape == (9, 10)
    assert read({"layout": "lines"}, hyperedges=text, node_labels=None).hypergraph.incidence().shape == (
        10,
        11,
    )
    with pytest.raises(HyperbenchError, match="hMETIS"):
        read(hyperedges=text + "1 9\n", node_labels=None)


def test_the_first_of_several_labels(read):
    with pytest.raises(HyperbenchError, match="--first-label"):
        read(node_labels="3,1\n1\n1,2,3\n3\n")
    assert read({"first_label": True}, node_labels="3,1\n1\n1,2,3\n3\n").labels.tolist() == [1, 0, 0, 1]


def test_info_counts_isolated_nodes(cli, tmp_path, empty_home):
    (tmp_path / "hyperedges-x.txt").write_text("".join(f"{node},{node + 1}\n" for node in range(1, 50)))
    (tmp_path / "node-labels-x.txt").write_text("".join(f"{node % 8 + 1}\n" for node in range(80)))
    assert cli("build", "cornell", *tmp_path.glob("*.txt"), "--name", "x").exit_code == 0
    info = cli("info", "x").stdout
    assert "30 of 80 nodes are in no hyperedge" in info and "search, paper" in info
