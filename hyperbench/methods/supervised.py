"""The supervised baselines: each encoder under the pair loss."""

from dataclasses import replace

from hyperbench.nn.attention import AllSet, Gat
from hyperbench.nn.encoders import Gcn, Hgnn, MeanPool, Mlp, UniGcnII
from hyperbench.training.pair_loss import GRID, PairLoss, SupervisedConfig
from hyperbench.training.recipe import full_and_partitioned, trained

_LEARNING = (PairLoss, SupervisedConfig, GRID)
METHODS = [
    replace(
        trained("mlp", "A perceptron on the features alone.", Mlp, *_LEARNING, instead="mlp"),
        needs_features=True,
    ),
    *full_and_partitioned(
        "gcn", "Graph convolution on the clique expansion (Kipf and Welling)", Gcn, *_LEARNING
    ),
    *full_and_partitioned(
        "gat", "Graph attention on the clique expansion (Veličković et al.)", Gat, *_LEARNING
    ),
    *full_and_partitioned("hgnn", "Hypergraph convolution (Feng et al.)", Hgnn, *_LEARNING),
    *full_and_partitioned(
        "unigcnii", "Hypergraph convolution with initial residuals (Huang and Yang)", UniGcnII, *_LEARNING
    ),
    *full_and_partitioned("meanpool", "PCL's encoder, supervised", MeanPool, *_LEARNING),
    *full_and_partitioned(
        "allset", "Set attention between nodes and hyperedges (Chien et al.)", AllSet, *_LEARNING
    ),
]
