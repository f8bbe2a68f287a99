"""A perceptron that learns to pick the answer out of a shortlist."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hyperbench.support import draws

_WIDTHS, _STEPS, _BATCH, _LR, _DECAY = (64, 32, 1), 600, 64, 0.01, 0.05


@dataclass(frozen=True, eq=False)
class Network:
    centre: np.ndarray
    scale: np.ndarray
    layers: list[tuple[Tensor, Tensor]]

    @classmethod
    def fit(cls, inputs: np.ndarray, offsets: np.ndarray, answers: np.ndarray, *name: object) -> "Network":
        """Minimise cross-entropy over each row of `offsets`, with the network's output added to its start.

        `inputs` is queries x candidates x evidence. An offset of -inf marks padding; `answers` are columns.
        """
        generator = torch.Generator().manual_seed(int(draws.stream_key(*name)))
        listed = np.nonzero(np.isfinite(offsets[:, : inputs.shape[1]]))
        sample = inputs[listed[0][::7], listed[1][::7]] if len(listed[0]) else inputs[0]
        layers = [
            (torch.randn(after, before, generator=generator) / (3 * before) ** 0.5, torch.zeros(after))
            for before, after in pairwise((inputs.shape[2], *_WIDTHS))
        ]
        spread = sample.std(axis=0, dtype=np.float64)
        scale = np.where(spread > 1e-6, 1 / (spread + 1e-3), 0).astype(np.float32)
        network = cls(sample.mean(axis=0), scale, layers)
        weights = [tensor.requires_grad_() for layer in layers for tensor in layer]
        x, base, target = network._standard(inputs), torch.from_numpy(offsets), torch.from_numpy(answers)
        optimiser = torch.optim.AdamW(weights, _LR, weight_decay=_DECAY)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _LR, _STEPS, pct_start=0.1)
        with torch.enable_grad():
            for batch in torch.randint(len(x), (_STEPS, _BATCH), generator=generator):
                scores = functional.pad(network._forward(x[batch]), (0, base.shape[1] - x.shape[1]))
                optimiser.zero_grad()
                functional.cross_entropy(scores + base[batch], target[batch]).backward()
                optimiser.step()
                schedule.step()
        return network

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            return self._forward(self._standard(inputs)).numpy()

    def _standard(self, inputs: np.ndarray) -> Tensor:
        return torch.from_numpy(inputs - self.centre).mul_(torch.from_numpy(self.scale))

    def _forward(self, x: Tensor) -> Tensor:
        for layer in self.layers[:-1]:
            x = functional.silu(functional.linear(x, *layer))
        return functional.linear(x, *self.layers[-1])[..., 0]
