"""A linear layer with its activation, forward and backward, as fused CPU loops.

BLAS would multiply as fast, but leaves bias, activation and their gradients as further passes over memory.
Here each block of rows is finished while it is in cache, and the next block loads during its products.
A row's result does not depend on its place, as it does with BLAS, so equal rows stay equal.
"""

from typing import Any

import numpy as np
from numba import prange

from hyperbench.nn.cpu.compiler import inline, parallel, serial
from hyperbench.nn.cpu.kernels import Array
from hyperbench.nn.cpu.lanes import AVX512, if_positive, load, store, zeros
from hyperbench.support.prefetch import prefetch_byte

PLAIN, PRELU, ELU = range(3)
NOTHING = np.empty((0, 0), np.float32)
_BLOCK = 48
_TILE = 64 if AVX512 else 16
"""Columns of a tile. With its six rows, the sums take up to three quarters of the vector registers."""
_tile = zeros(_TILE)


@serial
def aligned(rows: int, columns: int) -> Array:
    """Zeros that start on a cache line; a vector that spans two lines takes twice as long to load."""
    spare = np.zeros(rows * columns + 16, np.float32)
    skip = -np.intp(spare.ctypes.data) % 64 // 4
    return spare[skip : skip + rows * columns].reshape(rows, columns)


@serial
def _multiply(a: Array, b: Array, out: Array, add: bool, coming: Array, also: Array) -> None:
    """out = a @ b, or += with `add`; `a` may be transposed. Meanwhile prefetch `coming` and `also`."""
    last, zero = len(a) - 1, _tile()
    turns = max(-(-len(a) // 6) * -(-b.shape[1] // _TILE) * len(b), 1)
    turn, pace, other_pace = 0, -(-coming.nbytes // turns), -(-also.nbytes // turns)
    for start in range(0, b.shape[1], _TILE):
        for i0 in range(0, len(a), 6):
            # Past the end, the last row is computed again.
            i1, i2, i3 = min(i0 + 1, last), min(i0 + 2, last), min(i0 + 3, last)
            i4, i5 = min(i0 + 4, last), min(i0 + 5, last)
            r0, r1, r2, r3, r4, r5 = a[i0], a[i1], a[i2], a[i3], a[i4], a[i5]
            s0 = s1 = s2 = s3 = s4 = s5 = zero
            for k in range(len(b)):
                prefetch_byte(coming, (turn + k) * pace)
                prefetch_byte(also, (turn + k) * other_pace)
                row = load(b, k, start, zero)
                s0, s1, s2 = s0 + r0[k] * row, s1 + r1[k] * row, s2 + r2[k] * row
                s3, s4, s5 = s3 + r3[k] * row, s4 + r4[k] * row, s5 + r5[k] * row
            turn += len(b)
            for i, sums in ((i0, s0), (i0 + 1, s1), (i0 + 2, s2), (i0 + 3, s3), (i0 + 4, s4), (i0 + 5, s5)):
                if i <= last:
                    store(out, i, start, sums + load(out, i, start, zero) if add else sums)


@inline
def _expm1(x: Any) -> Any:
    """Of x <= 0: a series at x / 64, then six doublings."""
    small = if_positive(-18 - x, -18, x) * (1 / 64)
    out = small * (1 + small * (1 / 2 + small * (1 / 6 + small * (1 / 24 + small * (1 / 120)))))
    for _ in range(6):
        out = out * (out + 2)
    return out


@serial
def _activate(y: Array, bias: Array, kind: int, slope: float) -> None:
    for start in range(0, y.shape[1], _TILE):
        shift = load(bias, 0, start, _tile())
        for i in range(len(y)):
            value = load(y, i, start, shift) + shift
            store(y, i, start, if_positive(value, value, _expm1(value) if kind == ELU else slope * value))


@serial
def _unactivate(grad: Array, y: Array, kind: int, slope: float, sums: Array, out: Array) -> None:
    """`sums` gains the bias's gradient in its first row, and the slope's, times the slope, in its second."""
    for start in range(0, y.shape[1], _TILE):
        of_bias, of_slope = load(sums, 0, start, _tile()), load(sums, 1, start, _tile())
        for i in range(len(y)):
            given = load(grad, i, start, of_bias)
            if kind != PLAIN:
                value = load(y, i, start, given)
                of_slope += if_positive(value, 0, given * value)
                given = if_positive(value, given, given * (value + 1) if kind == ELU else given * slope)
            of_bias += given
            store(out, i, start, given)
        store(sums, 0, start, of_bias)
        store(sums, 1, start, of_slope)


@serial
def forward_rows(x: Array, transposed: Array, bias: Array, kind: int, slope: float, y: Array) -> None:
    """y = activation(x @ transposed + bias). `NOTHING` as the bias also leaves out the activation."""
    for first in range(0, len(x), _BLOCK):
        rows, coming = slice(first, first + _BLOCK), slice(first + _BLOCK, first + 2 * _BLOCK)
        _multiply(x[rows], transposed, y[rows], False, x[coming], y[coming])
        if len(bias):
            _activate(y[rows], bias, kind, slope)


@serial
def backward_rows(
    grad: Array, x: Array, weight: Array, y: Array, kind: int, slope: float, sums: Array, of_x: Array
) -> None:
    """`sums` gains the two rows of `_unactivate`, and below them the gradient of `weight.T`.

    `of_x` may be `NOTHING`.
    """
    block = aligned(_BLOCK, len(weight))
    for first in range(0, len(x), _BLOCK):
        rows, coming = slice(first, first + _BLOCK), slice(first + _BLOCK, first + 2 * _BLOCK)
        inner = block[: len(x[rows])]
        _unactivate(grad[rows], y[rows], kind, slope, sums, inner)
        _multiply(x[rows].T, inner, sums[2:], True, grad[coming], x[coming])
        if len(of_x):
            _multiply(inner, weight, of_x[rows], False, y[coming], of_x[coming])


@inline
def _share(worker: int, workers: int, count: int) -> slice:
    return slice(count * np.intp(worker) // workers, count * (np.intp(worker) + 1) // workers)


@parallel
def forward(
    x: Array, transposed: Array, bias: Array, kind: int, slope: float, y: Array, workers: int
) -> None:
    for worker in prange(workers):
        rows = _share(worker, workers, len(x))
        forward_rows(x[rows], transposed, bias, kind, slope, y[rows])


@parallel
def backward(
    grad: Array, x: Array, weight: Array, y: Array, kind: int, slope: float, sums: Array, of_x: Array
) -> None:
    """Each worker adds to its own `sums`."""
    for worker in prange(len(sums)):
        rows = _share(worker, len(sums), len(x))
        backward_rows(grad[rows], x[rows], weight, y[rows], kind, slope, sums[worker], of_x[rows])
