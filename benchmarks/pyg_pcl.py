"""The baseline: PCL the plain PyG way, by message passing with gather and scatter.

    python benchmarks/pyg_pcl.py DATASET TASK OUT.npy [--epochs N] [--seed N]

It has the same model, loss, optimiser and partitions as `pcl` with `published=true`, in float32.
"""

import argparse

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import mask_feature

import hyperbench
from hyperbench.partition.api import partition

WIDTH, DROP, TEMPERATURE = 128, 0.3, 0.5


class Conv(MessagePassing):
    def __init__(self, inputs: int, activation: nn.Module) -> None:
        super().__init__(aggr="mean")
        self.to_hyperedges = nn.Linear(inputs, WIDTH, bias=False)
        self.to_nodes = nn.Linear(WIDTH, WIDTH, bias=False)
        self.hyperedge_bias, self.node_bias = (
            nn.Parameter(torch.zeros(WIDTH)),
            nn.Parameter(torch.zeros(WIDTH)),
        )
        self.activation = activation
        nn.init.xavier_uniform_(self.to_hyperedges.weight)
        nn.init.xavier_uniform_(self.to_nodes.weight)

    def forward(self, x: torch.Tensor, index: torch.Tensor, num_hyperedges: int) -> torch.Tensor:
        size = (len(x), num_hyperedges)
        q = self.activation(self.propagate(index, x=self.to_hyperedges(x), size=size) + self.hyperedge_bias)
        out = self.propagate(index.flip(0), x=self.to_nodes(q), size=size[::-1])
        return self.activation(out + self.node_bias)


class Pcl(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        activation = nn.PReLU()
        self.convs = nn.ModuleList([Conv(inputs, activation), Conv(WIDTH, activation)])
        self.head = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ELU(), nn.Linear(WIDTH, WIDTH))

    def forward(self, x: torch.Tensor, index: torch.Tensor, num_hyperedges: int) -> torch.Tensor:
        nodes = torch.arange(len(x), device=x.device)
        index = torch.cat([index, torch.stack([nodes, nodes + num_hyperedges])], 1)
        for conv in self.convs:
            x = conv(x, index, num_hyperedges + len(nodes))
        return x

    def loss(self, x: torch.Tensor, index: torch.Tensor, num_hyperedges: int) -> torch.Tensor:
        views = []
        for _ in range(2):
            kept = torch.rand(index.shape[1], device=x.device) >= DROP
            views.append(
                F.normalize(self.head(self(mask_feature(x, DROP)[0], index[:, kept], num_hyperedges)))
            )
        a, b = views
        positive, loss = (a * b).sum(1), 0
        for anchor, other in ((a, b), (b, a)):
            negative = (anchor * other[torch.randperm(len(x), device=x.device)]).sum(1)
            loss = loss - (torch.stack([positive, negative]) / TEMPERATURE).log_softmax(0)[0].mean()
        return loss


def split(incidence, features, assignment: np.ndarray, device: str = "cpu") -> list:
    """For each partition: its nodes, then the model's arguments."""
    batches = []
    for index in range(assignment.max() + 1):
        nodes = np.flatnonzero(assignment == index)
        entries = incidence[nodes].tocoo()
        hyperedges, local = np.unique(entries.col, return_inverse=True)
        x = features[nodes] if isinstance(features, np.ndarray) else features[nodes].toarray()
        tensors = torch.tensor(x, dtype=torch.float32), torch.tensor(np.stack([entries.row, local]))
        batches.append((nodes, (*(tensor.to(device) for tensor in tensors), len(hyperedges))))
    return batches


def make(inputs: int, device: str = "cpu") -> tuple[Pcl, torch.optim.Optimizer]:
    model = Pcl(inputs).to(device)
    return model, torch.optim.Adam(model.parameters(), lr=0.001, weight_decay=1e-6)


def epoch(model: Pcl, optimiser: torch.optim.Optimizer, batches: list) -> None:
    for index in torch.randperm(len(batches)):
        optimiser.zero_grad()
        model.loss(*batches[index][1]).backward()
        optimiser.step()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("dataset", "task", "out"):
        parser.add_argument(name)
    parser.add_argument("--epochs", type=int, default=25)
    parser.add_argument("--partitions", type=int, default=4)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.manual_seed(args.seed)
    task = hyperbench.load(args.dataset, task=args.task)
    count = task.hypergraph.num_nodes
    features = torch.randn(count, WIDTH).numpy() if task.features is None else task.features
    batches = split(task.hypergraph.incidence(), features, partition(task, args.partitions))
    model, optimiser = make(features.shape[1])
    for _ in range(args.epochs):
        epoch(model, optimiser, batches)
    out = np.empty((count, WIDTH), np.float32)
    with torch.no_grad():
        for nodes, arguments in batches:
            out[nodes] = model(*arguments).numpy()
    np.save(args.out, out)


if __name__ == "__main__":
    main()
