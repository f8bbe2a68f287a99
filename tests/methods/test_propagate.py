import numpy as np
import pytest

import hyperbench
from hyperbench.training import blockwise, tiles


def test_each_section_has_its_share_of_a_cosine_and_a_node_in_no_hyperedge_has_no_walks():
    task = hyperbench.load("toy", task="disambiguation")
    z = np.asarray(hyperbench.train(task, "propagate", feature_share=0.75))
    assert z.shape[1] == 384 + task.features.shape[1]
    assert not task.hypergraph.degrees().all()
    np.testing.assert_allclose((z[:, :384] ** 2).sum(1), 0.25 * (task.hypergraph.degrees() > 0), atol=1e-5)
    np.testing.assert_allclose((z[:, 384:] ** 2).sum(1), 0.75, atol=1e-5)


@pytest.mark.parametrize("share", [0.5, 1])
def test_narrow_tiles_in_a_float16_file_give_the_same_as_wide_ones_in_memory(share, monkeypatch, tmp_path):
    task = hyperbench.load("toy", task="clustering")
    expected = hyperbench.train(task, "propagate", feature_share=share)
    monkeypatch.setattr(tiles, "BLOCK_BYTES", 0)
    monkeypatch.setattr(blockwise, "ROWS_AT_ONCE", 320)
    monkeypatch.setattr("hyperbench.support.scratch.IN_MEMORY", 0)
    hyperbench.train(task, "propagate", feature_share=share, out=tmp_path / "z.npy", dtype="float16")
    z = np.load(tmp_path / "z.npy").astype(np.float32)
    np.testing.assert_allclose(z @ z[:200].T, expected @ expected[:200].T, atol=0.003)
