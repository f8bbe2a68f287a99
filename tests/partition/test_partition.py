import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hyperbench.datasets.api import open_dataset
from hyperbench.errors import HyperbenchError
from hyperbench.hypergraph import Hypergraph
from hyperbench.partition import api, multilevel
from hyperbench.partition.api import partition, partition_hypergraph
from hyperbench.partition.balance import settle, size_bounds
from hyperbench.partition.coarsening import coarsen
from hyperbench.partition.level import Level
from hyperbench.partition.quality import km1
from hyperbench.partition.refinement import refine


def of(hyperedges, num_nodes):
    nodes = np.array([node for members in hyperedges for node in members], int)
    owners = np.repeat(np.arange(len(hyperedges)), [len(members) for members in hyperedges])
    return Hypergraph.from_incidences(nodes, owners, num_nodes, len(hyperedges))


def planted(blocks=4, size=300, noise=40):
    """Triples inside blocks of shuffled nodes, and `noise` pairs from anywhere."""
    random = np.random.default_rng(0)
    ids = random.permutation(blocks * size).reshape(blocks, size)
    inside = [random.choice(block, 3) for block in ids for _ in range(2 * size)]
    return of(inside + list(random.integers(0, ids.size, (noise, 2))), ids.size)


def level_of(graph):
    weights = (np.ones(count, np.int32) for count in (graph.num_nodes, graph.num_hyperedges))
    return Level.of(graph.members, graph.memberships, *weights)


def plain_km1(starts, members, weights, parts):
    rows = np.split(parts[members], starts[1:-1])
    return sum(int(weight) * max(len(set(row)) - 1, 0) for row, weight in zip(rows, weights, strict=False))


def assert_balanced(parts, count):
    sizes, mean = np.bincount(parts, minlength=count), len(parts) / count
    assert parts.dtype == np.int32 and len(sizes) == count
    assert max(1, mean // 2) <= sizes.min() and sizes.max() <= 1.03 * np.ceil(mean)


@pytest.fixture(params=["direct", "coarsened"])
def way(request, monkeypatch):
    if request.param == "coarsened":
        monkeypatch.setattr(multilevel, "DIRECT_INCIDENCES", 0)


small = st.lists(st.lists(st.integers(0, 29), max_size=12), min_size=1, max_size=40).map(lambda e: of(e, 30))


def test_finds_planted_blocks(way):
    graph = planted()
    parts = partition_hypergraph(graph, 4)
    assert_balanced(parts, 4)
    assert km1(graph, parts) <= 40


AWKWARD = {
    "no hyperedges": [],
    "singletons": [[node] for node in range(600)],
    "one hyperedge": [range(600)],
    "a hub": [[0, node] for node in range(1, 600)],
    "mostly isolated": [[node, node + 1] for node in range(220)],
    "components": [[node, node + 1] for node in range(0, 600, 2)],
    "repeats": [[0, 1]] * 500 + [range(300)],
}


@pytest.mark.parametrize("shape", AWKWARD)
def test_awkward_shapes(way, shape):
    assert_balanced(partition_hypergraph(of(AWKWARD[shape], 600), 3), 3)


@settings(max_examples=15)
@given(small, st.integers(1, 30))
def test_any_count_is_balanced(graph, count):
    assert_balanced(partition_hypergraph(graph, count), count)


@given(st.lists(st.integers(-1, 6), min_size=7, max_size=200))
def test_settling_holds_the_bounds_and_then_rests(values):
    degrees = np.arange(len(values))
    parts = settle(np.array(values, np.int32), degrees, 7)
    assert_balanced(parts, 7)
    assert np.array_equal(settle(parts.copy(), degrees, 7), parts)


@given(small, st.integers(1, 8))
def test_a_coarse_cut_is_the_same_as_the_fine_one(graph, cap):
    coarse, clusters = coarsen(level_of(graph), cap)
    assert np.array_equal(coarse.node_weights, np.bincount(clusters)) and coarse.node_weights.max() <= cap
    parts = np.arange(len(coarse.node_weights)) % 3
    cut = plain_km1(coarse.member_starts, coarse.members, coarse.hyperedge_weights, parts)
    assert cut == km1(graph, parts[clusters])


def test_a_hubs_leaves_are_coarsened():
    coarse, _ = coarsen(level_of(of(AWKWARD["a hub"], 600)), 10)
    assert len(coarse.node_weights) <= 61


def test_refinement_repairs_a_damaged_partitioning():
    graph = planted()
    parts = partition_hypergraph(graph, 4)
    parts[:200] = np.roll(parts[:200], 1)
    assert km1(graph, parts) > 500
    refine(level_of(graph), parts, 4, *size_bounds(graph.num_nodes, 4))
    assert km1(graph, parts) <= 50 and np.bincount(parts).max() <= 309


def test_a_sample_fits_its_budget_and_keeps_the_weight():
    members = planted().members
    weights = np.full(len(members), 100)
    rows, sampled = multilevel.sample(members, weights, 2000)
    assert 1990 < len(rows.indices) <= 2000
    assert sampled.sum() == pytest.approx(weights.sum(), rel=0.1)


@pytest.mark.parametrize("count", [0, -1, 31, 2.5, "4"])
def test_refuses_a_bad_count(count):
    with pytest.raises(HyperbenchError, match="from 1 to 30"):
        partition_hypergraph(of([[0, 1]], 30), count)


def python(code, *arguments, **environment):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.check_output(command, text=True, env=os.environ | environment).split()


def test_threads_and_earlier_calls_change_nothing(tmp_path, monkeypatch):
    graph = planted(noise=600)
    np.save(tmp_path / "index.npy", graph.hyperedge_index())
    code = """
import sys, numpy as np
from hyperbench.hypergraph import Hypergraph
from hyperbench.partition import multilevel
index = np.load(sys.argv[1])
graph = Hypergraph.from_incidences(*index, *map(int, sys.argv[2:]))
for multilevel.DIRECT_INCIDENCES in (0, 10**9):
    print("".join(map(str, multilevel.divide(graph, 3))))
"""
    direct = partition_hypergraph(graph, 3)
    monkeypatch.setattr(multilevel, "DIRECT_INCIDENCES", 0)
    here = ["".join(map(str, parts)) for parts in (partition_hypergraph(graph, 3), direct)]
    arguments = (tmp_path / "index.npy", graph.num_nodes, graph.num_hyperedges)
    for threads in {"1", "2"} - {os.environ.get("OMP_NUM_THREADS")}:
        assert python(code, *arguments, OMP_NUM_THREADS=threads) == here


def test_the_cache_is_filled_once_and_mends_itself(toy, empty_home, monkeypatch):
    calls = []
    monkeypatch.setattr(api, "partition_hypergraph", lambda *a: calls.append(a) or partition_hypergraph(*a))
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(partition, [toy] * 2, [3] * 2)
    assert len(calls) == 1 and np.array_equal(first, second)
    (file,) = filter(Path.is_file, empty_home.rglob("*"))
    file.write_bytes(file.read_bytes()[:200])
    assert np.array_equal(partition(toy, 3), first) and len(calls) == 2
    content = bytearray(file.read_bytes())
    content[content.index(first.tobytes()) + 4 * np.argmin(first)] ^= (
        1  # One node moves, and all is in range.
    )
    file.write_bytes(content)
    assert np.array_equal(partition(toy, 3), first) and len(calls) == 3


def test_small_inputs_and_cache_hits_stay_light(tmp_path):
    code = """
import sys, hyperbench
from hyperbench.partition.api import partition
partition(hyperbench.load(sys.argv[1], "clustering"), 2)
print(*{"numba", "mtkahypar", "torch"} & set(sys.modules))
"""
    archive = open_dataset("toy").path
    assert python(code, archive, HYPERBENCH_HOME=str(tmp_path)) == ["mtkahypar"]
    assert python(code, archive, HYPERBENCH_HOME=str(tmp_path)) == []
