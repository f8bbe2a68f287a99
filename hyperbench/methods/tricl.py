"""TriCL (Lee and Shin, 2023): contrast of nodes, of hyperedges and of memberships, on samples of each."""

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from hyperbench.nn.cpu.backend import beside
from hyperbench.nn.encoders import MeanPool
from hyperbench.nn.layers import ProjectionHead, activate, glorot
from hyperbench.nn.losses import matching_loss, sample_rows
from hyperbench.nn.part import Part
from hyperbench.nn.sparse import Operator
from hyperbench.training.objective import Objective, ViewConfig, with_defaults
from hyperbench.training.recipe import trained


class TriclConfig(ViewConfig):
    sample: int = Field(2048, ge=2, le=32768, description="Incidences whose two ends a step contrasts.")
    node_temperature: float = Field(0.8, gt=0, description="Of the node contrast.")
    group_temperature: float = Field(0.2, gt=0, description="Of the hyperedge contrast.")
    membership_temperature: float = Field(1.0, gt=0, description="Of the membership contrast.")
    group_weight: float = Field(1 / 16, ge=0, description="Of the hyperedge contrast.")
    membership_weight: float = Field(1 / 4, ge=0, description="Of the membership contrast.")


class TriContrast(Objective):
    """Hyperedges that either view emptied are left out."""

    decoupled_decay = True
    encoder: MeanPool

    def build(self, width: int, inputs: int) -> None:
        self.node_head, self.group_head = ProjectionHead(width), ProjectionHead(width)
        self.bilinear = glorot(width, width, bias=False)

    def loss(self, part: Part) -> Tensor | None:
        config, members = self.config, part.hypergraph.members
        views = [part.view(config.drop_features, config.drop) for _ in "ab"]
        alive = (views[0].hypergraph.sizes() > 0) & (views[1].hypergraph.sizes() > 0)
        if not alive.any():
            return None
        owners = members.owners()
        entries, groups = (
            ids[sample_rows(len(ids), config.sample)] for ids in map(np.flatnonzero, (alive[owners], alive))
        )
        nodes = sample_rows(len(part.nodes), config.sample)
        # Each view yields the sampled nodes and hyperedges, then the two ends of the sampled incidences.
        node_ids = np.concatenate([nodes, members.indices[entries]])
        group_ids = np.concatenate([groups, owners[entries]])
        (z1, y1), (z2, y2) = (self._project(view, node_ids, group_ids) for view in views)
        n, g = len(nodes), len(groups)
        return (
            _both_ways(z1[:n], z2[:n], config.node_temperature)
            + config.group_weight * _both_ways(y1[:g], y2[:g], config.group_temperature)
            + config.membership_weight * (self._membership(z1, y2, n, g) + self._membership(z2, y1, n, g)) / 2
        )

    def _project(self, view: Part, nodes: np.ndarray, groups: np.ndarray) -> tuple[Tensor, Tensor]:
        z, h = self.encoder.states(view)
        rows = view.hypergraph.members.take(groups)
        y = activate(Operator.mean(rows, rows.transpose()) @ h + self.encoder.biases[-1], self.encoder.slope)
        return self.node_head(z.index_select(0, beside(nodes, z))), self.group_head(y)

    def _membership(self, z: Tensor, y: Tensor, n: int, g: int) -> Tensor:
        """Each incidence against a random hyperedge and a random node: the first `g` and `n` rows."""
        z = self.bilinear(z)
        node, group = z[n:], y[g:]
        other_node = z.index_select(0, torch.randint(n, (len(node),)).to(z.device))
        other_group = y.index_select(0, torch.randint(g, (len(node),)).to(z.device))
        true, *false = (
            (a * b).sum(1).sigmoid() / self.config.membership_temperature
            for a, b in ((node, group), (node, other_group), (other_node, group))
        )
        return functional.softplus(torch.stack(false) - true).sum(0).mean()


def _both_ways(a: Tensor, b: Tensor, temperature: float) -> Tensor:
    return (matching_loss(a, b, temperature) + matching_loss(b, a, temperature)) / 2


METHODS = [
    trained(
        "tricl",
        "Contrast of nodes, hyperedges and memberships (Lee and Shin, 2023).",
        MeanPool,
        TriContrast,
        with_defaults(
            TriclConfig,
            layers=1,
            width=256,
            drop_features=0.2,
            drop=0.2,
            lr=0.005,
            weight_decay=1e-5,
            epochs=500,
        ),
        {"epochs": (50, 100, 200, 500), "lr": (0.005, 0.001)},
        instead="tricl",
    )
]
