"""torch's fused Adam without `torch.optim.Optimizer`, whose first use takes seconds of imports."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float, decoupled: bool) -> None:
        self.parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self.lr, self.weight_decay, self.decoupled = lr, weight_decay, decoupled
        self.state = [(torch.zeros_like(p), torch.zeros_like(p), p.new_zeros(())) for p in self.parameters]
        """For each parameter, the two moments and the number of steps."""

    @torch.no_grad()
    def step(self) -> None:
        """Update the parameters that have a gradient, and clear it."""
        due = [
            (p, p.grad.contiguous(), *state)
            for p, state in zip(self.parameters, self.state, strict=True)
            if p.grad is not None
        ]
        if not due:
            return
        parameters, gradients, means, squares, steps = map(list, zip(*due, strict=True))
        adam(
            parameters,
            gradients,
            means,
            squares,
            [],
            steps,
            fused=True,
            decoupled_weight_decay=self.decoupled,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self.lr,
            weight_decay=self.weight_decay,
            eps=1e-8,
            maximize=False,
        )
        for parameter in parameters:
            parameter.grad = None
