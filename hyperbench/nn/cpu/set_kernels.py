"""Fused CPU loops for the row-wise parts of set attention: the heads' factors, and layer normalisation."""

import numpy as np
from numba import prange

from hyperbench.nn.cpu.compiler import inline, parallel
from hyperbench.nn.cpu.kernels import LINE, Array, blocks, narrow, span
from hyperbench.nn.cpu.lanes import load, store, total

EPSILON = 1e-5
"""Added to a variance, as torch does."""


@parallel
def scale_heads(x: Array, factors: Array, shift: Array, out: Array) -> None:
    """A row of `x` for each node and head: out = x times its factor, plus the head's row of `shift`."""
    heads = len(shift)
    for block in prange(blocks(len(factors))):
        for i in span(block, len(factors)):
            for head in range(heads):
                for start in range(0, x.shape[1], LINE):
                    value = load(x, i * heads + head, start, narrow()) * factors[i, head]
                    store(out, i * heads + head, start, value + load(shift, head, start, value))


@parallel
def unscale_heads(x: Array, factors: Array, grad: Array, of_factors: Array, sums: Array, of_x: Array) -> None:
    """`scale_heads` backwards; `sums` receives the shift's gradient."""
    heads = factors.shape[1]
    for block in prange(blocks(len(factors))):
        of_shift = sums[block]
        for i in span(block, len(factors)):
            for head in range(heads):
                dot, row = narrow(), i * heads + head
                for start in range(0, x.shape[1], LINE):
                    given = load(grad, row, start, dot)
                    dot += given * load(x, row, start, dot)
                    store(of_x, row, start, given * factors[i, head])
                    store(of_shift, head, start, load(of_shift, head, start, dot) + given)
                of_factors[i, head] = total(dot)


@inline
def _standardise(x: Array, other: Array, i: int, out: Array) -> np.float32:
    """Row i of x + other, with mean 0 and variance 1. Returns the factor that gave that variance."""
    mean, variance, share = np.float32(0), np.float32(0), np.float32(1 / len(out))
    for k in range(len(out)):
        out[k] = x[i, k] + other[i, k] if len(other) else x[i, k]
        mean += out[k]
    for k in range(len(out)):
        out[k] -= mean * share
        variance += out[k] * out[k]
    factor = np.float32(1) / np.sqrt(variance * share + np.float32(EPSILON))
    for k in range(len(out)):
        out[k] *= factor
    return factor


@parallel
def normalise(x: Array, other: Array, weight: Array, bias: Array, out: Array) -> None:
    """out = LayerNorm(x + other), where `other` may have no rows."""
    for block in prange(blocks(len(x))):
        row = np.empty(len(weight), np.float32)
        for i in span(block, len(x)):
            _standardise(x, other, i, row)
            for k in range(len(row)):
                out[i, k] = row[k] * weight[k] + bias[k]


@parallel
def unnormalise(x: Array, other: Array, weight: Array, grad: Array, sums: Array, out: Array) -> None:
    """`normalise` backwards. A block's rows of `sums` receive the weight's gradient and the bias's."""
    share = np.float32(1 / len(weight))
    for block in prange(blocks(len(x))):
        row = np.empty(len(weight), np.float32)
        for i in span(block, len(x)):
            factor, mean, along = _standardise(x, other, i, row), np.float32(0), np.float32(0)
            for k in range(len(row)):
                mean += grad[i, k] * weight[k]
                along += grad[i, k] * weight[k] * row[k]
            for k in range(len(row)):
                sums[block, 0, k] += grad[i, k] * row[k]
                sums[block, 1, k] += grad[i, k]
            for k in range(len(row)):
                out[i, k] = factor * (grad[i, k] * weight[k] - share * (mean + along * row[k]))
