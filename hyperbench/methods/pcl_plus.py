"""`pcl-plus`: refine `propagate`'s embedding, one partition at a time, on a label-free imitation of the task.

The inputs already carry context from outside the partition and the encoder looks at one node at a time, so
the cut costs nothing at inference.
"""

from dataclasses import replace
from typing import Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from hyperbench.hypergraph import Rows
from hyperbench.methods.propagate import BUDGETS, FOR_CLUSTERING, PropagateConfig, propagate
from hyperbench.nn.cpu.backend import draw_key
from hyperbench.nn.encoders import Encoder
from hyperbench.nn.layers import Linear
from hyperbench.nn.losses import matching_loss, sample_rows
from hyperbench.nn.part import Part
from hyperbench.nn.sparse import Operator
from hyperbench.support.scratch import allocate
from hyperbench.tasks.pair_keys import step
from hyperbench.training.method import Run
from hyperbench.training.objective import Config, Objective
from hyperbench.training.recipe import trained

_BANK = 256


class PlusConfig(Config, PropagateConfig):
    epochs: int = Field(4, ge=1, description="Passes over the partitions.")
    lr: float = Field(0.003, gt=0, description="Adam's learning rate.")
    match: Literal["halves", "walks"] = Field("halves", description="What makes a positive pair.")
    sample: int = Field(512, ge=2, le=32768, description="Positive pairs in a step.")
    smallest: int = Field(4, ge=2, description="Nodes that a hyperedge needs to be cut.")
    walk_hops: int = Field(16, ge=1, description="Of a positive pair's walk.")
    temperature: float = Field(0.2, gt=0, description="Of InfoNCE.")


class Residual(Encoder):
    """x + MLP(x) on the last `width` columns, which keep their length. It starts as the identity.

    Those are the features' columns. The sketch before them would give away which hyperedge a half is from.
    """

    def build(self, inputs: int, width: int, layers: int) -> None:
        self.width, self.refined = inputs, min(inputs, width)
        self.hidden = nn.ModuleList(
            Linear(width if depth else self.refined, width) for depth in range(layers - 1)
        )
        self.output = Linear(width if self.hidden else self.refined, self.refined, bias=False)
        nn.init.zeros_(self.output.weight)

    def refine(self, x: Tensor) -> Tensor:
        """The refined columns alone."""
        h = x = x[:, -self.refined :]
        for layer in self.hidden:
            h = self.activate(layer(h))
        return functional.normalize(x + self.output(h)) * x.norm(dim=1, keepdim=True)

    def forward(self, part: Part) -> Tensor:
        x = part.x
        return torch.cat([x[:, : -self.refined], self.refine(x)], 1)


class Matching(Objective):
    views = 1
    encoder: Residual
    bank: Tensor

    def build(self, width: int, inputs: int) -> None:
        self.register_buffer("bank", torch.zeros(_BANK, inputs))

    def loss(self, part: Part) -> Tensor | None:
        return self._halves(part) if self.config.match == "halves" else self._walks(part)

    def _halves(self, part: Part) -> Tensor | None:
        """Cut hyperedges in two at random; each half must pick its sibling from the other halves."""
        members = part.hypergraph.members
        large = np.flatnonzero(members.lengths() >= self.config.smallest)
        if len(large) < 2:
            return None
        rows = members.take(large[sample_rows(len(large), self.config.sample)])
        owners = rows.owners()
        shuffled = rows.indices[np.lexsort((torch.rand(len(owners)).numpy(), owners))]
        nodes, local = np.unique(shuffled, return_inverse=True)
        bounds = np.sort(np.concatenate([rows.indptr, rows.indptr[:-1] + rows.lengths() // 2]))
        halves = Rows(bounds, local.astype(bounds.dtype), len(nodes))
        z = Operator.scaled(halves, halves.transpose()) @ self.encoder.refine(part.inputs.rows(nodes))
        return matching_loss(z[::2], z[1::2], self.config.temperature)

    def _walks(self, part: Part) -> Tensor | None:
        """A node must pick the end of its random walk over nodes remembered from recent partitions."""
        hypergraph, key = part.hypergraph, draw_key()
        linked = np.flatnonzero(hypergraph.degrees())
        if not len(linked):
            return None
        ends = starts = linked[sample_rows(len(linked), self.config.sample)]
        for hop in range(self.config.walk_hops):
            for side, rows in enumerate((hypergraph.memberships, hypergraph.members)):
                ends = step(rows, ends, starts, key, hop, side)
        fresh = part.inputs.rows(sample_rows(len(part.nodes), _BANK // 8))
        self.bank = torch.cat([fresh, self.bank])[:_BANK]
        x = torch.cat([part.inputs.rows(starts), part.inputs.rows(ends), self.bank])
        a, b, others = functional.normalize(self.encoder.refine(x)).split([len(starts), len(ends), _BANK])
        logits = torch.cat([(a * b).sum(1, keepdim=True), a @ others.T], 1) / self.config.temperature
        return -logits.log_softmax(1)[:, 0].mean()


def propagated(run: Run) -> np.ndarray:
    return propagate(run, lambda width: allocate((run.task.hypergraph.num_nodes, width)))


_FOR_CLUSTERING = {"match": "walks", "temperature": 1, "sample": 1024, "epochs": 20, "lr": 0.001}
_METHOD = trained(
    "pcl-plus",
    "Ours: propagated features, refined on partitions by label-free matching.",
    Residual,
    Matching,
    PlusConfig,
    {"epochs": (4, 8, 16, 24, 40)},
    by_task={"clustering": FOR_CLUSTERING | _FOR_CLUSTERING},
    inputs=propagated,
)
_OWN_BUDGETS = {"disambiguation": 5, "clustering": 6}
"""The configurations of its input count too."""
METHODS = [replace(_METHOD, budgets={task: BUDGETS[task] + own for task, own in _OWN_BUDGETS.items()})]
