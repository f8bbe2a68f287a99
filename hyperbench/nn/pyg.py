"""A task or a part as PyG's `HyperGraphData`."""

import numpy as np
import torch

from hyperbench.errors import HyperbenchError
from hyperbench.tasks.data import TaskData

try:
    from torch_geometric.data.hypergraph_data import HyperGraphData
except ModuleNotFoundError:
    raise HyperbenchError("This needs PyG. Install it with: pip install torch_geometric") from None


class TaskGraph(HyperGraphData):
    """PyG finds both counts by a Python loop, and loses isolated nodes when the two are equal."""

    @property
    def num_nodes(self) -> int | None:
        return self._store.num_nodes

    @property
    def num_edges(self) -> int:
        return int(self.edge_index[1].max()) + 1 if self.edge_index.numel() else 0


def to_pyg(task: TaskData) -> HyperGraphData:
    """`edge_index` (int64, 2 x incidences) and `x` (dense float32, or None), in memory. No labels."""
    features, x = task.features, None
    if features is not None:
        dense = features.astype(np.float32) if isinstance(features, np.ndarray) else features.toarray()
        x = torch.from_numpy(dense)
    edge_index = torch.from_numpy(task.hypergraph.hyperedge_index())
    return TaskGraph(x=x, edge_index=edge_index, num_nodes=task.hypergraph.num_nodes)


def part_to_pyg(
    x: torch.Tensor, edge_index: torch.Tensor, nodes: np.ndarray, hyperedges: np.ndarray, num_own: int
) -> HyperGraphData:
    """`edge_index` ends with a singleton hyperedge for each node, whose `e_id` is -1."""
    padded = np.concatenate([hyperedges, np.full(len(nodes), -1)])
    n_id, e_id = (torch.tensor(ids, dtype=torch.int64, device=x.device) for ids in (nodes, padded))
    own = torch.arange(len(nodes), device=x.device) < num_own
    return TaskGraph(x=x, edge_index=edge_index, n_id=n_id, e_id=e_id, own_mask=own, num_nodes=len(nodes))
