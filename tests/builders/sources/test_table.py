import gzip
import zipfile

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import hyperbench
from hyperbench.building.source import Job
from hyperbench.errors import HyperbenchError
from hyperbench_builders.sources.table import BUILDER

INCIDENCES = "node,hyperedge\n007,a\n7,a\nNA,null\n7,null\n7,a\n"
EXPECTED = {"a": ["007", "7"], "null": ["7", "NA"]}


@pytest.fixture
def read(tmp_path):
    """Build from `{name: content}`; `labels` and `features` are contents too."""

    def read(files, **options):
        for key in {"labels", "features"} & set(options):
            (tmp_path / key).write_text(options[key])
            options[key] = tmp_path / key
        for name, content in files.items():
            if content is not None:
                (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        job = Job(tuple(tmp_path / name for name in files), tmp_path / "work", 10**9)
        return BUILDER.read(job, BUILDER.options.parse(options))

    return read


def members(source):
    nodes, hyperedges = (
        pq.read_table(file)["source_id"].to_numpy() for file in (source.nodes, source.hyperedges)
    )
    matrix = source.hypergraph.incidence().toarray()
    return {name: list(nodes[column > 0]) for name, column in zip(hyperedges, matrix.T, strict=True)}


def test_ids_are_text_and_labels_and_features_follow_them(read):
    source = read(
        {"i.csv": INCIDENCES},
        labels="Label;Node\nx;NA\n;7\ny;007\nx;stranger\n",
        features=",node,f,g\n0,NA,5,6\n1,stranger,0,0\n2,7,3,4\n3,007,1,2\n",
        min_class_size=1,
    )
    assert members(source) == EXPECTED
    assert (source.labels.tolist(), source.class_names) == ([1, -1, 0], ["x", "y"])
    assert source.features.tolist() == [[1, 2], [3, 4], [5, 6]]
    assert source.dropped == {
        "features of an absent node": 1,
        "label of an absent node": 1,
        "repeated incidence": 1,
    }


def test_several_files_of_several_kinds(read, tmp_path):
    pd.DataFrame({"Author ID": [7], "paper": ["a"]}).to_parquet(tmp_path / "1.parquet")
    with zipfile.ZipFile(tmp_path / "2.zip", "w") as archive:
        archive.writestr("x.tsv", "paper\tauthor_id\tyear\na\t007\t2001\n")
        archive.writestr("y.csv", "Export\r\nPAPER;AUTHOR ID\r\nnull;7\r\n")
    files = {"1.parquet": None, "2.zip": None, "3.csv.gz": gzip.compress(b"author id,paper\nNA,null")}
    assert members(read(files, node_column="author id", hyperedge_column="Paper")) == EXPECTED


def test_a_missing_id_is_counted_and_never_becomes_one(read, capsys):
    source = read({"i.csv": INCIDENCES + "7,a\n" * 200 + "7,\n"})
    assert (members(source), source.dropped["malformed record"]) == (EXPECTED, 1)
    assert "data row 206: no hyperedge id" in capsys.readouterr().err


@pytest.mark.parametrize(("no_label", "names"), [("NA", ["x"]), ("", ["NA", "x"])])
def test_the_user_says_what_na_means(read, no_label, names):
    labels = "node,label\n7,NA\nNA,x\n"
    assert (
        read({"i.csv": INCIDENCES}, labels=labels, no_label=no_label, min_class_size=1).class_names == names
    )


@pytest.mark.parametrize(
    ("incidences", "options", "cause"),
    [
        ("author,paper\n1,2\n", {}, "'node' and 'hyperedge'.*'author', 'paper'"),
        (INCIDENCES + ",a\n", {}, "over 1%"),
        (INCIDENCES, {"hyperedge_column": "Node"}, "a column each"),
        (INCIDENCES, {"labels": "node,label\n7,x\n7,y\n"}, "'7' has two labels"),
        (INCIDENCES, {"labels": "node,label\n7.0,x\n"}, "labels no node"),
        (INCIDENCES, {"labels": "node,label\n7,NA\n"}, "--no-label=NA"),
        (INCIDENCES, {"features": "node,f\n7,1\nNA,1\n"}, "no rows for node '007'"),
        (INCIDENCES, {"features": "node,f\n7,1\nNA,1\n007,1\n7,2\n"}, "2 rows for node '7'"),
        (INCIDENCES, {"features": "node,f\n7,1\nNA,nan\n007,1\n"}, "NaN or infinity for node 'NA'"),
        (INCIDENCES, {"features": "node,f,label\n7,1,0\nNA,1,0\n007,1,0\n"}, "give away"),
    ],
)
def test_bad_input_names_its_cause(read, incidences, options, cause):
    with pytest.raises(HyperbenchError, match=cause):
        read({"i.csv": incidences}, **options)


def test_from_tables_to_a_score(cli, tmp_path, empty_home):
    """A hyperedge's nodes share a vector, so the score is perfect only if rows follow their ids."""
    nodes = [f"{node:04}" for node in range(720)]
    pd.DataFrame({"node": nodes, "hyperedge": np.arange(720) // 12}).to_csv(tmp_path / "i.csv", index=False)
    vectors = np.random.default_rng(0).normal(size=(60, 8)).repeat(12, axis=0)
    pd.DataFrame(vectors, pd.Index(nodes, name="node"))[::-1].to_csv(tmp_path / "f.csv")
    built = cli("build", "table", tmp_path / "i.csv", "--features", tmp_path / "f.csv", "--name", "own")
    assert built.exit_code == 0, built.stderr
    task = hyperbench.load("own", task="disambiguation")
    assert task.evaluate(task.features, head="cosine").protocols["paper"].ap == 1
