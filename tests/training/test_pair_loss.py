import numpy as np
import pytest
import torch

import hyperbench
from hyperbench.nn.encoders import Hgnn, MeanPool
from hyperbench.training.loop import embed
from hyperbench.training.pair_loss import PairEnds, PairLoss, SupervisedConfig


@pytest.mark.parametrize("encoder", [Hgnn, MeanPool])
@pytest.mark.parametrize(("count", "overlap"), [(1, 0), (3, 0.5), (40, 0)])
def test_logits_are_dot_products_of_the_whole_embedding(toy, encoder, count, overlap):
    torch.manual_seed(0)
    inputs, parts = toy.features.shape[1], hyperbench.partitions(toy, count, overlap=overlap)
    objective, pairs = PairLoss(encoder(inputs, 16, 2, 0.5), SupervisedConfig(), inputs), toy.pairs("valid")
    logits = PairEnds(toy, pairs, objective.encoder).logits(parts)
    z = embed(objective, parts, np.empty((toy.hypergraph.num_nodes, 16), np.float32))
    left, right = (toy.nodes_of(ids).matrix() @ z for ids in (pairs.left, pairs.right))
    np.testing.assert_allclose(logits, (left * right).sum(1), rtol=1e-4, atol=1e-5)
