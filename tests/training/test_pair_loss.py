import numpy as np
import pytest
import torch
from sklearn.preprocessing import normalize

import hyperbench
from hyperbench.nn.encoders import Hgnn, MeanPool
from hyperbench.training.loop import embed
from hyperbench.training.pair_loss import PairEnds, PairLoss, SupervisedConfig


@pytest.mark.parametrize("encoder", [Hgnn, MeanPool])
@pytest.mark.parametrize(("count", "overlap"), [(1, 0), (3, 0.5), (40, 0)])
@pytest.mark.parametrize("scorer", ["dot", "cosine"])
def test_scores_are_those_of_the_whole_embedding(toy, encoder, count, overlap, scorer):
    torch.manual_seed(0)
    inputs, parts = toy.features.shape[1], hyperbench.partitions(toy, count, overlap=overlap)
    objective, pairs = PairLoss(encoder(inputs, 16, 2, 0.5), SupervisedConfig(), inputs), toy.pairs("valid")
    scores = PairEnds(toy, pairs, objective.encoder).scores(parts, scorer)
    z = embed(objective, parts, np.empty((toy.hypergraph.num_nodes, 16), np.float32))
    left, right = (toy.nodes_of(ids).matrix() @ z for ids in (pairs.left, pairs.right))
    left, right = (normalize(end) if scorer == "cosine" else end for end in (left, right))
    np.testing.assert_allclose(scores, (left * right).sum(1), rtol=1e-4, atol=1e-5)
