"""The slowest methods the plain PyG way, by message passing with gather and scatter.

Each has the model, loss and optimiser of ours with `published=true`. They run in our loop, on our partitions,
and `allset` keeps our ranking loss, so only what PyG would do differently is timed.
"""

import copy
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.nn import GCNConv, MessagePassing
from torch_geometric.utils import dropout_edge, mask_feature, softmax

from hyperbench.methods.bgrl import Bgrl
from hyperbench.methods.registry import get_method
from hyperbench.nn.encoders import Encoder
from hyperbench.nn.views import with_singletons
from hyperbench.training.objective import Objective

HEADS = 4


def glorot(inputs: int, outputs: int, bias: bool = True) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias)
    nn.init.xavier_uniform_(layer.weight)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


def head(width: int, activation: nn.Module) -> nn.Module:
    return nn.Sequential(nn.Linear(width, width), activation, nn.Linear(width, width))


def incidences(hypergraph) -> Tensor:
    return torch.from_numpy(hypergraph.hyperedge_index())


def looped_incidences(hypergraph) -> Tensor:
    return incidences(with_singletons(hypergraph))


def edges(graph) -> Tensor:
    return torch.from_numpy(np.stack([graph.owners(), graph.indices], dtype=np.int64))


class Attention(MessagePassing):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__(aggr="add", node_dim=0)
        self.keys, self.values = glorot(inputs, width), glorot(inputs, width)
        self.seed = nn.Parameter(nn.init.xavier_uniform_(torch.empty(HEADS, width // HEADS)))
        self.mlp, self.first, self.second = head(width, nn.ReLU()), nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, x: Tensor, index: Tensor, count: int) -> Tensor:
        keys, values = (layer(x).view(-1, *self.seed.shape) for layer in (self.keys, self.values))
        sums = self.propagate(index, x=values, score=(keys * self.seed).sum(2), size=(len(x), count))
        y = self.first((sums + self.seed).flatten(1))
        return self.second(y + self.mlp(y).relu())

    def message(self, x_j: Tensor, score_j: Tensor, index: Tensor, size_i: int) -> Tensor:
        return x_j * softmax(F.leaky_relu(score_j, 0.2), index, num_nodes=size_i)[:, :, None]


class AllSet(Encoder):
    def build(self, inputs: int, width: int, layers: int) -> None:
        self.steps = nn.ModuleList(Attention(width if i else inputs, width) for i in range(2 * layers))

    def forward(self, part) -> Tensor:
        x, index = part.x, part.derived(looped_incidences)
        routes = (index, part.hypergraph.num_hyperedges + len(x)), (index.flip(0), len(x))
        for i, step in enumerate(self.steps):
            x = step(F.dropout(x.relu(), self.dropout, self.training) if i else x, *routes[i % 2])
        return x


class MeanPool(Encoder):
    """One layer, as TriCL has on DBLP."""

    def build(self, inputs: int, width: int, layers: int) -> None:
        self.there, self.back = glorot(inputs, width, False), glorot(width, width, False)
        self.biases, self.activation, self.mean = nn.Parameter(torch.zeros(2, width)), nn.PReLU(), Mean()

    def states(self, x: Tensor, index: Tensor, count: int) -> tuple[Tensor, Tensor]:
        nodes = torch.arange(len(x))
        index, size = torch.cat([index, torch.stack([nodes, nodes + count])], 1), (len(x), count + len(x))
        q = self.activation(self.mean(self.there(x), index, size) + self.biases[0])
        return self.activation(self.mean(self.back(q), index.flip(0), size[::-1]) + self.biases[1]), q

    def forward(self, part) -> Tensor:
        return self.states(part.x, part.derived(incidences), part.hypergraph.num_hyperedges)[0]


class Mean(MessagePassing):
    def __init__(self) -> None:
        super().__init__(aggr="mean")

    def forward(self, x: Tensor, index: Tensor, size: tuple[int, int]) -> Tensor:
        return self.propagate(index, x=x, size=size)


class Tricl(Objective):
    decoupled_decay = True

    def build(self, width: int, inputs: int) -> None:
        self.heads = nn.ModuleList(head(width, nn.ELU()) for _ in "ab")
        self.bilinear = glorot(width, width, False)

    def loss(self, part) -> Tensor:
        config, index, count = self.config, part.derived(incidences), part.hypergraph.num_hyperedges
        kept = [index[:, torch.rand(index.shape[1]) >= config.drop] for _ in "ab"]
        alive = torch.stack([some[1].bincount(minlength=count) > 0 for some in kept]).all(0)
        nodes, groups, entries = (
            ids[torch.randperm(len(ids))[: config.sample]]
            for ids in (torch.arange(len(part.nodes)), alive.nonzero()[:, 0], alive[index[1]].nonzero()[:, 0])
        )
        views = []
        for some in kept:
            z, y = self.encoder.states(mask_feature(part.x, config.drop_features)[0], some, count)
            z, y = z[torch.cat([nodes, index[0, entries]])], y[torch.cat([groups, index[1, entries]])]
            views.append((self.heads[0](z), self.heads[1](y)))
        (z1, y1), (z2, y2) = views
        n, g = len(nodes), len(groups)
        return (
            contrast(z1[:n], z2[:n], config.node_temperature)
            + config.group_weight * contrast(y1[:g], y2[:g], config.group_temperature)
            + config.membership_weight * (self.membership(z1, y2, n, g) + self.membership(z2, y1, n, g)) / 2
        )

    def membership(self, z: Tensor, y: Tensor, n: int, g: int) -> Tensor:
        z, shape = self.bilinear(z), (len(z) - n,)
        pairs = (z[n:], y[g:]), (z[n:], y[torch.randint(g, shape)]), (z[torch.randint(n, shape)], y[g:])
        true, *false = ((a * b).sum(1).sigmoid() / self.config.membership_temperature for a, b in pairs)
        return F.softplus(torch.stack(false) - true).sum(0).mean()


def contrast(a: Tensor, b: Tensor, temperature: float) -> Tensor:
    logits, own = F.normalize(a) @ F.normalize(b).T / temperature, torch.arange(len(a))
    return (F.cross_entropy(logits, own) + F.cross_entropy(logits.T, own)) / 2


class Gcn(Encoder):
    def build(self, inputs: int, width: int, layers: int) -> None:
        self.convs = nn.ModuleList(GCNConv(width if i else inputs, width) for i in range(layers))
        self.activations = nn.ModuleList(nn.PReLU() for _ in range(layers))

    def encode(self, x: Tensor, index: Tensor) -> Tensor:
        for conv, activation in zip(self.convs, self.activations, strict=True):
            x = activation(conv(x, index))
        return x

    def forward(self, part) -> Tensor:
        return self.encode(part.x, part.derived(edges, of_graph=True))


class Bootstrap(Bgrl):
    def build(self, width: int, inputs: int) -> None:
        self.target = copy.deepcopy(self.encoder).requires_grad_(False)
        self.predictor = head(width, nn.PReLU())

    def loss(self, part) -> Tensor:
        config, index = self.config, part.derived(edges, of_graph=True)
        a, b = (
            (
                mask_feature(part.x, config.drop_features)[0],
                dropout_edge(index, config.drop, force_undirected=True)[0],
            )
            for _ in "ab"
        )
        return 2 - sum(
            F.cosine_similarity(
                self.predictor(self.encoder.encode(*online)), self.target.encode(*other)
            ).mean()
            for online, other in ((a, b), (b, a))
        )


PARTS = {
    "allset": {"encoder": AllSet},
    "allset-part": {"encoder": AllSet},
    "tricl": {"encoder": MeanPool, "objective": Tricl},
    "bgrl": {"encoder": Gcn, "objective": Bootstrap},
}


def in_pyg(name: str):
    ours = get_method(name)
    return replace(ours, compute=replace(ours.compute, **PARTS[name]))
