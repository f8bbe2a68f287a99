"""Contrastive losses between two views of the same rows."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hyperbench.nn.cpu import kernels
from hyperbench.nn.cpu.backend import array, fused
from hyperbench.nn.linear import linear

_SMALLEST_SQUARE = 1e-16


def shifted_cosines(a: Tensor, b: Tensor, shifts: list[int]) -> Tensor:
    """shifts x rows: the cosine of a[i] and b[i + shift], cyclically."""
    if fused(a):
        dots, squares = _ShiftedDots.apply(a, b, shifts)
    else:
        dots = torch.stack([(a * b.roll(-shift, 0)).sum(1) for shift in shifts])
        squares = torch.stack([a.square().sum(1), b.square().sum(1)])
    scales = squares.clamp_min(_SMALLEST_SQUARE).rsqrt()
    return dots * scales[0] * torch.stack([scales[1].roll(-shift) for shift in shifts])


def _by_partner(values: Tensor, shifts: list[int]) -> Tensor:
    """Values that were indexed by the row of `a`, indexed by the row of `b`."""
    return torch.stack([row.roll(shift) for row, shift in zip(values, shifts, strict=True)])


class _ShiftedDots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, shifts: list[int]) -> tuple[Tensor, Tensor]:
        dots, squares = a.new_empty(len(shifts), len(a)), a.new_empty(2, len(a))
        kernels.shifted_dots(array(a), array(b), np.array(shifts), squares.numpy(), dots.numpy())
        ctx.save_for_backward(a, b)
        ctx.shifts = shifts
        return dots, squares

    @staticmethod
    def backward(ctx: Any, of_dots: Tensor, of_squares: Tensor) -> tuple[Tensor, Tensor, None]:
        a, b = map(array, ctx.saved_tensors)
        of_a, of_b = of_dots.new_empty(a.shape), of_dots.new_empty(b.shape)
        shifts, own = np.array(ctx.shifts), array(2 * of_squares)
        kernels.shifted_sums(a, b, shifts, own[0], array(of_dots), of_a.numpy())
        kernels.shifted_sums(b, a, -shifts, own[1], array(_by_partner(of_dots, ctx.shifts)), of_b.numpy())
        return of_a, of_b, None


def info_nce(a: Tensor, b: Tensor, negatives: int, temperature: float) -> Tensor:
    """InfoNCE on cosines against a few other rows, summed over both directions.

    Row i's negatives lie at random cyclic shifts from it. Ids are shuffled, so each is a uniform draw from
    the other rows, and all are read in order.
    """
    shifts = [0, *torch.randint(1, len(a), (negatives,)).tolist()]
    logits = shifted_cosines(a, b, shifts) / temperature
    return -(logits.log_softmax(0)[0] + _by_partner(logits, shifts).log_softmax(0)[0]).mean()


def matching_loss(a: Tensor, b: Tensor, temperature: float) -> Tensor:
    """InfoNCE on cosines in which a[i] must pick b[i] from all rows of `b`."""
    logits = linear(functional.normalize(a) / temperature, functional.normalize(b))
    return functional.cross_entropy(logits, torch.arange(len(a), device=a.device))


def sample_rows(count: int, most: int) -> np.ndarray:
    """Up to `most` distinct numbers below `count`, from torch's generator."""
    return torch.randperm(count)[:most].numpy()
