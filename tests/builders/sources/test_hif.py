import json

import pyarrow.parquet as pq
import pytest

from hyperbench.building.source import Job
from hyperbench.errors import HyperbenchError
from hyperbench_builders.layouts import documents
from hyperbench_builders.sources.hif import BUILDER


def read(path, workspace, **options):
    return BUILDER.read(Job((path,), workspace, 10**9), BUILDER.options.parse(options))


def read_text(text, folder, **options):
    (folder / "h.json").write_text(text, encoding="utf-8")
    return read(folder / "h.json", folder / "work", **options)


def test_isolated_nodes_empty_edges_repeats_and_labels(tmp_path):
    content = {
        "edges": [{"edge": "empty"}],
        "incidences": [{"node": node, "edge": 5, "direction": "head"} for node in ("007", 7, 7.0)],
        "nodes": [{"node": "alone", "attrs": {"field": "x"}}, {"node": 7, "attrs": {"field": 2}}],
    }
    source = read_text("\ufeff" + json.dumps(content), tmp_path, label_attribute="field", min_class_size=1)
    assert pq.read_table(source.nodes)["source_id"].to_pylist() == ["007", "7", "alone"]
    assert source.hypergraph.incidence().toarray().tolist() == [[1, 0], [1, 0], [0, 0]]
    assert (source.labels.tolist(), source.class_names) == ([-1, 0, 1], ["2", "x"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"incidences": [{"node": 1, "edge": 1}, {"node": "1", "edge": 1}]}', 'both 1 and "1"'),
        ('{"incidences": [{"node": 1, "edge": 1}, {"node": true, "edge": 1}]}', r"incidences\[1\].node"),
        ('{"incidences": [{"node": 1, "edge": 1}, {"node": 2,', "column 52"),
        ('{"incidences": [{"node": 1, "edge": 1}', "column 39"),
        ('{"incidences": [{"node": 1, "edge": 1},]}', "line 1 column 4"),
        ('{"incidences": []} {"incidences": []}', "Extra data"),
        ('{"incidences": [], "incidences": []}', "twice"),
        ('{"metadata": ' + "[" * 10**5, "nested too deeply"),
        ("node,hyperedge\n", "not valid HIF"),
    ],
    ids=lambda text: text[:50],
)
def test_bad_files_name_their_cause(tmp_path, text, cause):
    with pytest.raises(HyperbenchError, match=cause):
        read_text(text, tmp_path)


def test_the_standards_examples(real_data, tmp_path):
    valid, invalid = (
        sorted((real_data / "samples/hif" / f"HIF-{kind}compliant").iterdir()) for kind in ("", "non-")
    )
    assert (len(valid), len(invalid)) == (15, 16)
    for path in valid:
        content, hypergraph = json.loads(path.read_text()), read(path, tmp_path / path.stem).hypergraph
        incidences = content["incidences"]
        assert hypergraph.num_incidences == len({(item["node"], item["edge"]) for item in incidences})
        assert hypergraph.num_nodes == len({item["node"] for item in incidences + content.get("nodes", [])})
        assert hypergraph.num_hyperedges == len(
            {item["edge"] for item in incidences + content.get("edges", [])}
        )
    for path in invalid:
        with pytest.raises(HyperbenchError, match="not valid HIF"):
            read(path, tmp_path / path.stem)


def test_too_small_is_a_message_of_its_own(cli, tmp_path, empty_home):
    (tmp_path / "h.json").write_text('{"incidences": [{"node": 1, "edge": 1}]}')
    outcome = cli("build", "hif", tmp_path / "h.json", "--name", "tiny")
    assert outcome.exit_code == 1
    assert "too small" in outcome.stderr


def test_a_file_over_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "MAX_BYTES", 10)
    with pytest.raises(HyperbenchError, match="Use the table builder"):
        read_text('{"incidences": []}', tmp_path)


def test_xgis_older_json_with_labels_and_isolated_nodes(tmp_path):
    nodes = {"1": {"label": ["y", "x"]}, "2": {"label": "x"}, "3": {}}
    content = {"hypergraph-data": {}, "node-data": nodes, "edge-dict": {"a": [1, 2], "b": []}}
    source = read_text(json.dumps(content), tmp_path, first_label=True, min_class_size=1)
    assert source.hypergraph.incidence().toarray().tolist() == [[1, 0], [1, 0], [0, 0]]
    assert source.labels.tolist() == [1, 0, -1]
