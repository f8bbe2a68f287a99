"""BGRL: an online GCN predicts a slowly moving copy of itself, across two views and with no negatives."""

import copy
import math

import torch
from torch import Tensor, nn

from hyperbench.nn.encoders import PreluGcn
from hyperbench.nn.layers import Linear, activate
from hyperbench.nn.losses import shifted_cosines
from hyperbench.nn.part import Part
from hyperbench.training.objective import VIEW_GRID, Objective, ViewConfig
from hyperbench.training.recipe import full_and_partitioned

DECAY = 0.99
"""Of the moving average at the start. It rises to 1 along a cosine."""
WARMUP = 0.1
"""The share of the epochs over which the learning rate rises. It then falls along a cosine."""


def _falling(progress: float) -> float:
    return (1 + math.cos(math.pi * progress)) / 2


class Bgrl(Objective):
    anneals = True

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

    def pace(self) -> float:
        progress = (self.epoch + 0.5) / self.config.epochs
        return progress / WARMUP if progress < WARMUP else _falling((progress - WARMUP) / (1 - WARMUP))

    def after_step(self) -> None:
        share = (1 - DECAY) * _falling(self.epoch / self.config.epochs)
        for slow, fast in zip(self.target.parameters(), self.encoder.parameters(), strict=True):
            slow.lerp_(fast.detach(), share)


METHODS = full_and_partitioned(
    "bgrl", "Bootstrapped graph latents (Thakoor et al.)", PreluGcn, Bgrl, ViewConfig, VIEW_GRID
)
