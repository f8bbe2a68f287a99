"""torch's fused Adam, called as a function. Its optimiser classes import its compiler, which takes 0.7 s."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.adamw import adamw


class Adam:
    def __init__(self, parameters: Iterable[Tensor], weight_decay: float, *, decoupled: bool = False) -> None:
        self.parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self._update, self._decay = adamw if decoupled else adam, weight_decay
        self.state = [
            (torch.zeros_like(each), torch.zeros_like(each), each.new_zeros((), dtype=torch.float32))
            for each in self.parameters
        ]
        """For each parameter: the running means of its gradient and of the square, and its count of steps."""

    def load(self, state: list[tuple[Tensor, ...]]) -> None:
        for own, saved in zip(self.state, state, strict=True):
            for tensor, value in zip(own, saved, strict=True):
                tensor.copy_(value)

    @torch.no_grad()
    def step(self, lr: float) -> None:
        """Update the parameters that have a gradient, and clear it."""
        both = zip(self.parameters, self.state, strict=True)
        if rows := [(each, each.grad, *state) for each, state in both if each.grad is not None]:
            parameters, gradients, means, squares, steps = map(list, zip(*rows, strict=True))
            usual: dict = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False}
            self._update(
                parameters,
                gradients,
                means,
                squares,
                [],
                steps,
                fused=True,
                lr=lr,
                weight_decay=self._decay,
                **usual,
            )
        for parameter in self.parameters:
            parameter.grad = None
