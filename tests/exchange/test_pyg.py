from types import SimpleNamespace

import numpy as np
import scipy.sparse as sp
import torch
from torch_geometric.data.hypergraph_data import HyperGraphData
from torch_geometric.nn import HypergraphConv

from hyperbench.exchange.pyg import to_pyg
from hyperbench.hypergraph import Hypergraph


def test_a_pyg_layer_runs_on_a_task(toy):
    data = toy.to_pyg()
    assert isinstance(data, HyperGraphData)
    assert data.validate()
    assert data.y is None
    assert np.array_equal(data.x, toy.features)
    assert np.array_equal(data.edge_index, toy.hypergraph.hyperedge_index())
    assert HypergraphConv(data.num_features, 4)(data.x, data.edge_index).shape == (
        toy.hypergraph.num_nodes,
        4,
    )


def test_an_isolated_last_node_counts_when_nodes_and_hyperedges_are_as_many():
    hypergraph = Hypergraph.from_incidences([0, 1, 1], [0, 1, 2], 3, 3)
    bare = to_pyg(SimpleNamespace(hypergraph=hypergraph, features=None))
    assert (bare.num_nodes, bare.num_edges, bare.x) == (3, 3, None)
    sparse = to_pyg(
        SimpleNamespace(hypergraph=hypergraph, features=sp.csr_array(np.eye(3, dtype=np.float32)))
    )
    assert torch.equal(sparse.x, torch.eye(3))
