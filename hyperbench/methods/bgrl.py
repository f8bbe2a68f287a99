"""BGRL: an online GCN predicts a slowly moving copy of itself, across two views and with no negatives."""

import copy

import torch
from torch import Tensor, nn

from hyperbench.nn.encoders import Gcn
from hyperbench.nn.layers import Linear, activate
from hyperbench.nn.losses import shifted_cosines
from hyperbench.nn.part import Part
from hyperbench.training.objective import VIEW_GRID, Objective, ViewConfig
from hyperbench.training.recipe import full_and_partitioned

DECAY = 0.99


class Bgrl(Objective):
    def build(self, width: int, inputs: int) -> None:
        self.target = copy.deepcopy(self.encoder).requires_grad_(False)
        self.hidden, self.output = Linear(width, width), Linear(width, width)
        self.slope = nn.Parameter(torch.tensor([0.25]))

    def loss(self, part: Part) -> Tensor:
        a, b = (part.graph_view(self.config.drop_features, self.config.drop) for _ in "ab")
        return 2 - self._agreement(a, b) - self._agreement(b, a)

    def _agreement(self, online: Part, target: Part) -> Tensor:
        guess = self.output(activate(self.hidden(self.encoder(online)), self.slope, spent=True))
        return shifted_cosines(guess, self.target(target), [0]).mean()

    def after_step(self) -> None:
        for slow, fast in zip(self.target.parameters(), self.encoder.parameters(), strict=True):
            slow.lerp_(fast.detach(), 1 - DECAY)


METHODS = full_and_partitioned("bgrl", "Bootstrapped graph latents", Gcn, Bgrl, ViewConfig, VIEW_GRID)
