import hashlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperbench.building.source import Job
from hyperbench.errors import HyperbenchError
from hyperbench.tasks.protocols import PAIR_PROTOCOLS
from hyperbench_builders.sources import synthetic


def generate(folder, **options):
    return synthetic.read(Job((), folder, 10**9), synthetic.SyntheticOptions.parse(options))


@given(st.integers(100, 900), st.integers(1, 300), st.floats(0, 1), st.integers(0, 99))
def test_counts_are_exact_and_members_distinct(tmp_path_factory, nodes, hyperedges, density, seed):
    incidences = hyperedges + int(density * (hyperedges * (nodes // 8) // 2 - hyperedges))
    options = {"nodes": nodes, "hyperedges": hyperedges, "incidences": incidences, "seed": seed}
    hypergraph = generate(tmp_path_factory.getbasetemp(), features=0, **options).hypergraph
    assert (hypergraph.num_nodes, hypergraph.num_hyperedges) == (nodes, hyperedges)
    assert len(set(map(tuple, hypergraph.hyperedge_index().T))) == incidences
    assert hypergraph.members.matrix().has_sorted_indices
    assert hypergraph.sizes().min() >= 1


def test_tails_are_heavy_and_classes_and_communities_show(tmp_path):
    source = generate(tmp_path, nodes=20_000)
    hypergraph, labels = source.hypergraph, source.labels
    assert hypergraph.num_incidences == 80_000
    assert min(hypergraph.sizes().max(), hypergraph.degrees().max()) > 25 * 4
    assert (source.features.dtype, source.features.shape) == (np.float16, (20_000, 128))

    nodes, owners = hypergraph.members.indices, hypergraph.members.owners()
    together = owners[1:] == owners[:-1]
    left, right = nodes[:-1][together], nodes[1:][together]
    assert 0.6 < np.mean(labels[left] == labels[right]) < 0.95
    assert np.mean(left // synthetic.COMMUNITY == right // synthetic.COMMUNITY) > 0.3

    features = source.features.astype(np.float32)
    means = np.stack([features[::2][labels[::2] == label].mean(0) for label in range(20)])
    distances = (means**2).sum(1) - 2 * features[1::2] @ means.T
    assert 0.4 < np.mean(distances.argmin(1) == labels[1::2]) < 0.99


def test_content_depends_on_the_seed_and_not_on_chunks(tmp_path, monkeypatch):
    def fingerprint(seed):
        source = generate(tmp_path, nodes=3000, features=5, seed=seed)
        arrays = (source.hypergraph.hyperedge_index(), source.labels, source.features)
        return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).digest()

    first = fingerprint(0)
    monkeypatch.setattr(synthetic, "_CHUNK", 500)
    assert fingerprint(0) == first != fingerprint(1)


@pytest.mark.parametrize("options", [{"incidences": 5}, {"incidences": 10**8}, {"classes": 5000}])
def test_impossible_shapes_are_refused(tmp_path, options):
    with pytest.raises(HyperbenchError, match="Bad setting"):
        generate(tmp_path, **options)


def test_toy_has_every_protocol_and_says_that_it_is_synthetic(toy, cli):
    assert toy.protocols == tuple(PAIR_PROTOCOLS)
    assert "toy@1 (synthetic)" in cli("info", "toy").stdout
    assert 0.5 < toy.evaluate(toy.features, head="cosine").to_dict()["protocols"]["hard"]["ap"] < 0.95
