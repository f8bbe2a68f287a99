"""Contrastive losses between two views of the same rows."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hyperbench.nn.cpu.backend import fused
from hyperbench.nn.cpu.operations import ShiftedDots, by_partner
from hyperbench.nn.layers import linear

_SMALLEST_SQUARE = 1e-16


def shifted_cosines(a: Tensor, b: Tensor, shifts: list[int]) -> Tensor:
    """shifts x rows: the cosine of a[i] and b[i + shift], cyclically."""
    if fused(a):
        dots, squares = ShiftedDots.apply(a, b, shifts)
    else:
        dots = torch.stack([(a * b.roll(-shift, 0)).sum(1) for shift in shifts])
        squares = torch.stack([a.square().sum(1), b.square().sum(1)])
    scales = squares.clamp_min(_SMALLEST_SQUARE).rsqrt()
    return dots * scales[0] * torch.stack([scales[1].roll(-shift) for shift in shifts])


def info_nce(a: Tensor, b: Tensor, negatives: int, temperature: float) -> Tensor:
    """InfoNCE on cosines against a few other rows, summed over both directions.

    Row i's negatives lie at random cyclic shifts from it. Ids are shuffled, so each is a uniform draw from
    the other rows, and all are read in order.
    """
    shifts = [0, *torch.randint(1, len(a), (negatives,)).tolist()]
    logits = shifted_cosines(a, b, shifts) / temperature
    return -(logits.log_softmax(0)[0] + by_partner(logits, shifts).log_softmax(0)[0]).mean()


def matching_loss(a: Tensor, b: Tensor, temperature: float) -> Tensor:
    """InfoNCE on cosines in which a[i] must pick b[i] from all rows of `b`."""
    logits = linear(functional.normalize(a) / temperature, functional.normalize(b))
    return functional.cross_entropy(logits, torch.arange(len(a), device=a.device))


def sample_rows(count: int, most: int) -> np.ndarray:
    """Up to `most` distinct numbers below `count`, from torch's generator."""
    return torch.randperm(count)[:most].numpy()
