import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from hyperbench.errors import HyperbenchError
from tests.builders.raw import column, hyperedges, labels, read, write

FEATURES = "raw/node-feat/paper/node-feat"
WRITES = "raw/relations/author___writes___paper"
FILES = {
    "raw/num-node-dict": "author,field_of_study,institution,paper\n3,1,1,4\n",
    "raw/triplet-type-list": "author,writes,paper\npaper,cites,paper\n",
    "raw/nodetype-has-label": "author,field_of_study,institution,paper\nFalse,False,False,True\n",
    f"{WRITES}/edge": "0,3\n0,1\n1,0\n2,1\n2,2\n",
    f"{WRITES}/num-edge-list": "5\n",
    "raw/relations/paper___cites___paper/edge": "0,1\n",
    "raw/relations/paper___cites___paper/num-edge-list": "1\n",
    FEATURES: "-0.095379,0.040758\n1e-05,0.5\n0.25,-1.0\n0.0,3.0\n",
    "raw/node-feat/paper/node_year": "2015\n2012\n2019\n2018\n",
    "raw/node-label/paper/node-label": "1\n0\n2\n1\n",
}


def dump(tmp_path, changes=None):
    for name, text in (FILES | (changes or {})).items():
        if text is not None:
            write(tmp_path / "mag" / f"{name}.csv.gz", text)
    return Path(shutil.make_archive(str(tmp_path / "mag"), "zip", tmp_path, "mag"))


def test_the_fixture_reads_the_same_through_ogb(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "outdated", None)  # Importing ogb would ask PyPI for its latest version.
    from ogb.io.read_graph_raw import read_csv_heterograph_raw, read_node_label_hetero

    source, raw = read(tmp_path, "ogbn-mag", dump(tmp_path)), str(tmp_path / "mag/raw")
    (graph,) = read_csv_heterograph_raw(raw, additional_node_files=["node_year"])
    edges = graph["edge_index_dict"]["author", "writes", "paper"]
    assert sorted(source.hypergraph.hyperedge_index().T.tolist()) == sorted(edges[::-1].T.tolist())
    assert source.hypergraph.num_hyperedges == graph["num_nodes_dict"]["author"]
    assert np.array_equal(source.features, graph["node_feat_dict"]["paper"])
    assert np.array_equal(source.labels, read_node_label_hetero(raw)["paper"].ravel())
    recent = read(tmp_path, "ogbn-mag", tmp_path / "mag", min_year=2016)
    assert np.array_equal(recent.features, source.features[graph["node_year"]["paper"].ravel() >= 2016])
    assert hyperedges(recent) == {0: {"3"}, 2: {"2"}}


def test_mappings_name_papers_and_venues(tmp_path):
    mappings = {
        "mapping/paper_entidx2name": "ent idx,ent name\n0,900\n1,70\n2,800\n3,5\n",
        "mapping/labelidx2venuename": 'label idx,venue name\n0,"a, b"\n1,c\n2,d\n',
    }
    source = read(tmp_path, "ogbn-mag", dump(tmp_path, mappings))
    assert column(source.nodes) == ["900", "70", "800", "5"]
    assert labels(source) == {"900": "c", "70": "a, b", "800": "d", "5": "c"}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (FEATURES, "1,2\n3,4\n", "2 rows where 4"),
        (FEATURES, "1,2\n3,4\n5,6\n7\n", "damaged"),
        (FEATURES, "1,2\n3,4\n5,6\n7,nan\n", "NaN"),
        (FEATURES, None, r"no node-feat/paper/node-feat\.csv\.gz"),
        ("raw/node-label/paper/node-label", "1\n\n2\n1\n", "3 rows where 4"),
        ("raw/node-label/paper/node-label", "", "damaged"),
        (f"{WRITES}/edge", "0,3\n", "1 rows where 5"),
        (f"{WRITES}/edge", "0,3\n0,4\n", "line 2: id out of range"),
    ],
)
def test_bad_files(tmp_path, name, text, message):
    with pytest.raises(HyperbenchError, match=message):
        read(tmp_path, "ogbn-mag", dump(tmp_path, {name: text}))
