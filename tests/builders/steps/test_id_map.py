import tempfile
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hyperbench.building.source import Job
from hyperbench_builders.steps.id_map import to_source
from hyperbench_builders.steps.workspace import stage_in
from tests.builders.raw import column, hyperedges


@pytest.mark.parametrize(
    "ids",
    [
        st.integers(-3, 3),
        st.sampled_from([0, 1, 2**31, 2**32 - 1]),
        st.sampled_from([0, 2**32, 2**63 - 1]),
        st.sampled_from(["007", "7", "NA", "é", "'", "a", "B"]),
    ],
)
@settings(max_examples=12)
@given(data=st.data())
def test_mapping_equals_dictionaries_in_sorted_order(ids, data):
    pairs = data.draw(st.lists(st.tuples(ids, ids), min_size=1))
    with tempfile.TemporaryDirectory() as folder, stage_in(Job((), Path(folder), 1 << 28)) as staging:
        table = pa.table(list(zip(*pairs, strict=True)), names=["node", "hyperedge"])
        staging.load("pairs", "Reading", lambda: [table])
        source = to_source(staging, incidences="SELECT * FROM pairs")
        assert hyperedges(source) == {key: {n for n, h in pairs if h == key} for _, key in pairs}
        assert column(source.nodes) == sorted({node for node, _ in pairs})
        assert column(source.hyperedges) == sorted({key for _, key in pairs})
        assert source.dropped.get("repeated incidence", 0) == len(pairs) - len(set(pairs))


def test_a_sort_larger_than_the_memory_limit_spills(tmp_path):
    with stage_in(Job((), tmp_path, 100 * 10**6)) as staging:
        nodes = "SELECT range * 7919 % 600000 AS node, repeat('x', 300) || range AS title FROM range(600000)"
        source = to_source(staging, incidences="SELECT 5 AS node, 1::BIGINT AS hyperedge", nodes=nodes)
    assert column(source.nodes) == list(range(600_000))
