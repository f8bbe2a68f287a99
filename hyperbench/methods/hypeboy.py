"""HypeBoy (Kim et al., 2024): reconstruct masked features, then fill in a hyperedge's missing member."""

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from hyperbench.hypergraph import Hypergraph
from hyperbench.nn.cpu.backend import beside
from hyperbench.nn.encoders import LinearUniGcnII
from hyperbench.nn.layers import Linear
from hyperbench.nn.losses import matching_loss, sample_rows
from hyperbench.nn.part import Part
from hyperbench.nn.sparse import Operator
from hyperbench.training.objective import Config, Objective
from hyperbench.training.recipe import trained

MASKED_ROWS, DROPPED_HYPEREDGES = 0.5, 0.2
"""Shares, while reconstructing."""


class HypeBoyConfig(Config):
    epochs: int = Field(500, ge=1, description="Passes over the partitions, with `warmup`.")
    dropout: float = Field(0.5, ge=0, lt=1, description="Of the input, and between the layers.")
    warmup: int = Field(300, ge=0, description="The first epochs, which reconstruct features.")
    drop_features: float = Field(0.4, ge=0, lt=1, description="Share of feature entries dropped.")
    drop: float = Field(0.9, ge=0, lt=1, description="Share of hyperedges dropped.")
    sample: int = Field(2048, ge=2, le=32768, description="Rows reconstructed, or members predicted, a step.")


class Filling(Objective):
    views = 1

    def build(self, width: int, inputs: int) -> None:
        self.decoder = Linear(width, inputs)
        self.member_head, self.rest_head = (
            nn.Sequential(Linear(width, width), nn.ReLU(), Linear(width, width)) for _ in "ab"
        )

    def loss(self, part: Part) -> Tensor | None:
        return self._reconstruct(part) if self.epoch < self.config.warmup else self._fill(part)

    def _reconstruct(self, part: Part) -> Tensor:
        count = len(part.nodes)
        masked = sample_rows(count, int(MASKED_ROWS * count))
        z = self.encoder(_thinned(part, DROPPED_HYPEREDGES).with_inputs(part.inputs.zero_rows(masked)))
        asked = masked[: self.config.sample]
        guess = self.decoder(z.index_select(0, beside(asked, z)))
        return 1 - functional.cosine_similarity(guess, part.inputs.rows(asked).to(z.device)).mean()

    def _fill(self, part: Part) -> Tensor | None:
        members = part.hypergraph.members
        owners = members.owners()
        entries = np.flatnonzero(members.lengths()[owners] > 1)
        if not len(entries):
            return None
        entries = entries[sample_rows(len(entries), self.config.sample)]
        # One query a node, so that the other queries' answers are true negatives.
        nodes, first = np.unique(members.indices[entries], return_index=True)
        inputs = part.inputs.drop(self.config.drop_features, rescale=False)
        z = self.encoder(_thinned(part, self.config.drop).with_inputs(inputs))
        member = z.index_select(0, beside(nodes, z))
        rows = members.take(owners[entries[first]])
        rest = Operator.scaled(rows, rows.transpose()) @ z - member
        return matching_loss(self.rest_head(rest), self.member_head(member), 1.0)


def _thinned(part: Part, rate: float) -> Part:
    """With whole hyperedges dropped."""
    members = part.hypergraph.members
    kept = np.flatnonzero(torch.rand(len(members)).numpy() >= rate)
    return part.with_hypergraph(Hypergraph.from_members(members.take(kept)))


METHODS = [
    trained(
        "hypeboy",
        "Generative pre-training by hyperedge filling (Kim et al., 2024).",
        LinearUniGcnII,
        Filling,
        HypeBoyConfig,
        {"epochs": (350, 400, 450, 500), "lr": (0.001, 0.0001)},
        instead="hypeboy",
    )
]
