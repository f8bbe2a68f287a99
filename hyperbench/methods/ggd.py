"""GGD: a GCN tells real features from row-shuffled ones."""

from dataclasses import replace

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from hyperbench.nn.encoders import PreluGcn
from hyperbench.nn.layers import Linear
from hyperbench.nn.part import Part
from hyperbench.nn.views import normalised_adjacency
from hyperbench.training.objective import VIEW_GRID, Config, Objective
from hyperbench.training.recipe import full_and_partitioned

POWER = 5


class GgdConfig(Config):
    drop_features: float = Field(0.3, ge=0, lt=1, description="Share of feature columns zeroed.")


class Discrimination(Objective):
    def build(self, width: int, inputs: int) -> None:
        self.head = Linear(width, width)

    def loss(self, part: Part) -> Tensor:
        real = part.inputs.mask_columns(self.config.drop_features)
        shuffled = replace(real, order=torch.randperm(len(part.nodes)))
        # The sum of a projection's coordinates is one dot product with its summed weights.
        weight, bias = self.head.weight.sum(0), self.head.bias.sum()
        yes, no = (self.encoder(part.with_inputs(inputs)) @ weight + bias for inputs in (real, shuffled))
        return (functional.softplus(-yes).mean() + functional.softplus(no).mean()) / 2

    def embed(self, part: Part) -> Tensor:
        """h + A^5 h."""
        spread = h = self.encoder(part)
        for _ in range(POWER):
            spread = part.derived(normalised_adjacency, of_graph=True) @ spread
        return h + spread


_GRID = {key: values for key, values in VIEW_GRID.items() if key in GgdConfig.model_fields}
METHODS = full_and_partitioned(
    "ggd", "Graph group discrimination (Zheng et al.)", PreluGcn, Discrimination, GgdConfig, _GRID
)
