import numpy as np
import pytest
import torch

from hyperbench.hypergraph import Hypergraph
from hyperbench.training import blockwise, structure, tiles


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(blockwise, "ROWS_AT_ONCE", 70)
    monkeypatch.setattr(tiles, "BLOCK_BYTES", 0)


@pytest.fixture
def hypergraph():
    return Hypergraph.from_incidences(*(np.random.default_rng(0).random((200, 90)) < 0.03).nonzero(), 200, 90)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_rows_and_columns_are_those_of_one_array(hypergraph, dtype):
    x, memory = torch.arange(200.0 * 41).view(200, 41) % 997, np.zeros((200, 41), dtype)
    tiled = tiles.Tiles(memory, hypergraph, 20, 21)
    assert tiled.sections == [[slice(0, 16), slice(16, 20)], [slice(20, 36), slice(36, 41)]]
    tiled.set_rows(lambda rows: x[rows])
    assert torch.equal(tiled.columns(slice(20, 36)), x[:, 20:36])
    tiled.map_columns(lambda block: block.flip(0), tiled.sections[1])
    assert tiled.finish(torch.neg) is memory
    assert np.array_equal(memory, -torch.cat([x[:, :20], x[:, 20:].flip(0)], 1))


def test_a_round_of_cleora_averages_normalises_and_whitens(hypergraph):
    before, after = (structure.cleora(hypergraph, np.zeros((200, 20), "f"), rounds, 0) for rounds in (1, 2))
    h = np.hstack([hypergraph.incidence().toarray(), np.eye(200)])
    x = h / h.sum(0).clip(1) @ h.T @ before
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    left, _, right = np.linalg.svd(x - x.mean(0), full_matrices=False)
    np.testing.assert_allclose(after, 200**0.5 * left @ right, atol=1e-3)
