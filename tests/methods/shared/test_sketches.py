import numpy as np
import pytest
import torch

from hyperbench.hypergraph import Hypergraph
from hyperbench.methods.shared import sketches
from hyperbench.training.blockwise import gaussian


@pytest.mark.parametrize("hops", [1, 3])
def test_walks_match_the_dense_formula(hops):
    h = (np.random.default_rng(0).random((60, 25)) < 0.08).astype(float)
    h[:3], h[:, :2] = 0, 0
    h[1:3, 1] = 1  # Node 0 is isolated, hyperedge 0 is empty, and hyperedge 1 touches no other.
    steps = h.T / np.sqrt((h.sum(1) - 1).clip(1)) @ h * h.sum(0).clip(1) ** -0.35
    np.fill_diagonal(steps, 0)
    steps /= steps.sum(1, keepdims=True).clip(1e-9)
    total = 1e-3 * np.eye(25) + sum(np.linalg.matrix_power(steps, hop) for hop in range(1, hops + 1))
    columns = sketches.walks(Hypergraph.from_incidences(*h.nonzero(), *h.shape), hops, 0)(8)
    np.testing.assert_allclose(columns, h @ total @ gaussian("walks", 0)(25, 8).numpy(), atol=1e-5)


def test_modes_part_two_dense_groups_despite_many_small_components():
    random = np.random.default_rng(0)
    groups = [random.choice(100, 5, replace=False) + 100 * (i % 2) for i in range(200)]
    hyperedges = [*groups, [0, 100], *np.arange(200, 400).reshape(-1, 2)]
    owners = np.repeat(np.arange(len(hyperedges)), [len(each) for each in hyperedges])
    hypergraph = Hypergraph.from_incidences(np.concatenate(hyperedges), owners, 400, len(hyperedges))
    z = torch.nn.functional.normalize(torch.from_numpy(sketches.modes(hypergraph, 4, 20, 2, 0).finish()))
    first, second = (z[np.unique(groups[side::2])] for side in (0, 1))
    assert (first @ first.T).min() > 0.9 > 0.5 > (first @ second.T).max()
