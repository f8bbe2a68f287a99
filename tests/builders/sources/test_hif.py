import io
import json

import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperbench.building.source import Job
from hyperbench.errors import HyperbenchError
from hyperbench_builders.readers import json_stream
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
        ('{"incidences": [{"node": 1, "edge": 1}, {"node": 2,', "character"),
        ('{"incidences": [{"node": 1, "edge": 1}', "ends early"),
        ('{"incidences": [{"node": 1, "edge": 1},]}', "character 40"),
        ('{"incidences": []} {"incidences": []}', "more text"),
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


tricky = st.text('},{"[]\\ a', max_size=6)
values = st.recursive(
    st.integers() | tricky, lambda inner: st.lists(inner) | st.dictionaries(tricky, inner), max_leaves=6
)
objects = st.lists(st.dictionaries(tricky, values, max_size=2), max_size=6)


@given(st.dictionaries(tricky, objects | values, max_size=3), st.integers(1, 80), st.sampled_from([None, 1]))
def test_the_stream_agrees_with_json_wherever_chunks_end(content, chunk, indent):
    stream, found = json_stream.JsonStream(io.StringIO(json.dumps(content, indent=indent))), {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_stream, "CHUNK", chunk)
        for key in stream.keys():  # noqa: SIM118
            found[key] = (
                [item for part in stream.items() for item in part] if stream.peek() == "[" else stream.value()
            )
    assert found == content
