from types import SimpleNamespace

import numpy as np
import scipy.sparse as sp
import torch
from torch_geometric.data.hypergraph_data import HyperGraphData
from torch_geometric.loader import DataLoader
from torch_geometric.nn import HypergraphConv

import hyperbench
from hyperbench.hypergraph import Hypergraph
from hyperbench.nn.pyg import to_pyg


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


def test_parts_batch_with_both_rows_offset(toy):
    parts = hyperbench.partitions(toy, 3, overlap=0.2)
    nodes = hyperedges = 0
    columns = []
    for part in parts:
        columns.append(part.hyperedge_index + torch.tensor([[nodes], [hyperedges]]))
        nodes, hyperedges = nodes + len(part.nodes), hyperedges + len(part.hyperedges) + len(part.nodes)
    layer = HypergraphConv(toy.features.shape[1], 4)
    for dataset in (parts, [part.to_pyg() for part in parts]):
        (batch,) = DataLoader(dataset, batch_size=3)
        assert torch.equal(batch.edge_index, torch.cat(columns, dim=1))
        assert (batch.num_nodes, batch.num_edges) == (nodes, hyperedges)
        apart = torch.cat([layer(part.x, part.hyperedge_index) for part in parts])
        assert torch.allclose(layer(batch.x, batch.edge_index), apart, atol=1e-5)
        assert torch.equal(batch.to_data_list()[2].edge_index, parts[2].hyperedge_index)

    assert np.array_equal(batch.x, toy.features[batch.n_id])
    assert sorted(batch.n_id[batch.own_mask].tolist()) == list(range(toy.hypergraph.num_nodes))
    node, hyperedge = batch.n_id[batch.edge_index[0]], batch.e_id[batch.edge_index[1]]
    real = batch.own_mask[batch.edge_index[0]] & (hyperedge >= 0)
    found = torch.stack([node[real], hyperedge[real]])
    assert sorted(found.T.tolist()) == sorted(toy.hypergraph.hyperedge_index().T.tolist())


def test_a_loader_s_worker_can_batch_parts(toy):
    loader = DataLoader(hyperbench.partitions(toy, 3), batch_size=2, shuffle=True, num_workers=1)
    batches = list(loader)
    assert [batch.num_graphs for batch in batches] == [2, 1]
    assert sum(batch.num_nodes for batch in batches) == toy.hypergraph.num_nodes
