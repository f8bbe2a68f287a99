"""`pcl-plus`: refine `propagate`'s embedding, one partition at a time, by matching the halves of hyperedges.

The inputs already carry context from outside the partition and the encoder looks at one node at a time, so the
cut costs nothing at inference. What a partition supplies is near misses: its hyperedges are neighbours.
"""

from functools import partial

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from hyperbench.hypergraph import Rows
from hyperbench.methods.propagate import PropagateConfig, propagate
from hyperbench.nn.aggregation import Operator
from hyperbench.nn.contrast import matching_loss, sample_rows
from hyperbench.nn.dense import Inputs, Linear
from hyperbench.nn.encoders import Encoder
from hyperbench.nn.part import Part
from hyperbench.training.method import Run
from hyperbench.training.objective import Config, Objective
from hyperbench.training.recipe import trained
from hyperbench.training.storage import allocate


class PlusConfig(Config, PropagateConfig):
    epochs: int = Field(25, ge=1, description="Passes over the partitions.")
    sample: int = Field(1024, ge=2, le=32768, description="Hyperedges cut in a step.")
    temperature: float = Field(0.2, gt=0, description="Of InfoNCE.")


class Residual(Encoder):
    """x + MLP(x), which starts as the identity."""

    def build(self, inputs: int, width: int, layers: int) -> None:
        self.width = inputs
        self.hidden = nn.ModuleList(Linear(width if depth else inputs, width) for depth in range(layers - 1))
        self.output = Linear(width if self.hidden else inputs, inputs, bias=False)
        nn.init.zeros_(self.output.weight)

    def forward(self, part: Part) -> Tensor:
        h = x = part.x
        for layer in self.hidden:
            h = self.activate(layer(h))
        return x + self.output(h)


class MatchHalves(Objective):
    """Cut sampled hyperedges in two at random; each half must pick its sibling from all the others."""

    views = 1

    def loss(self, part: Part) -> Tensor | None:
        members = part.hypergraph.members
        large = np.flatnonzero(members.lengths() > 1)
        if len(large) < 2:
            return None
        rows = members.take(large[sample_rows(len(large), self.config.sample)])
        owners = rows.owners()
        shuffled = rows.indices[np.lexsort((torch.rand(len(owners)).numpy(), owners))]
        nodes, local = np.unique(shuffled, return_inverse=True)
        bounds = np.sort(np.concatenate([rows.indptr, rows.indptr[:-1] + rows.lengths() // 2]))
        halves = Rows(bounds, local.astype(bounds.dtype), len(nodes))
        z = Operator.scaled(halves, halves.transpose()) @ self.encoder(
            part.with_inputs(Inputs(part.inputs.rows(nodes)))
        )
        return matching_loss(z[::2], z[1::2], self.config.temperature)


def propagated(run: Run) -> np.ndarray:
    return propagate(run, partial(allocate, run.task.hypergraph.num_nodes))


METHODS = [
    trained(
        "pcl-plus",
        "Ours: propagated features, refined on partitions by matching halves of hyperedges.",
        Residual,
        MatchHalves,
        PlusConfig,
        {"epochs": (5, 10, 25, 50), "temperature": (0.1, 0.2, 0.5)},
        inputs=propagated,
    )
]
