"""Fused CPU loops over float32 rows.

Work is divided into fixed blocks of rows, and sums across rows are returned per block, so that no result
depends on the number of threads.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import torch
from numba import njit, prange

from hyperbench.prefetching import prefetch

Array = np.ndarray
BLOCK = 128
_AHEAD = 8
_CACHED = 2**21
"""Values in a matrix small enough to stay in cache, where prefetching only costs time."""
_ZERO, _ONE = np.float32(0), np.float32(1)

# Reordering sums lets them vectorise. NaN and infinity keep their meaning, so divergence still shows.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy", "nogil": True}
_inline = njit(inline="always", **_OPTIONS)


def _parallel(function: Callable[..., None]) -> Callable[..., None]:
    """Compile a loop that runs on as many threads as torch is set to use."""
    kernel = njit(parallel=True, cache=True, **_OPTIONS)(function)

    def launch(*arguments: Any) -> None:
        threads = torch.get_num_threads()
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
        # The two can share one OpenMP pool, and numba resizes it when it first starts.
        if torch.get_num_threads() != threads:
            torch.set_num_threads(threads)
        kernel(*arguments)

    return launch


@_inline
def _row(x: Array, indices: Array, entry: int) -> Array:
    """The row of `x` that an entry names. Also asks for a later entry's row, which hides the cache miss."""
    if x.size > _CACHED:
        coming = x[indices[min(entry + _AHEAD, len(indices) - 1)]]
        for k in range(0, len(coming), 16):  # A cache line of float32.
            prefetch(coming, k)
    return x[indices[entry]]


@_inline
def _blocks(count: int) -> int:
    return (count + BLOCK - 1) // BLOCK


@_inline
def _span(block: int, count: int) -> range:
    return range(block * BLOCK, min((block + 1) * BLOCK, count))


@_inline
def _add(total: Array, weight: np.float32, row: Array) -> None:
    for k in range(len(total)):
        total[k] += weight * row[k]


@_inline
def _clear(total: Array) -> None:
    for k in range(len(total)):
        total[k] = _ZERO


@_inline
def _dot(a: Array, b: Array) -> np.float32:
    total = _ZERO
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@_inline
def _add_prelu(total: Array, weight: np.float32, row: Array, bias: Array, slope: np.float32) -> None:
    for k in range(len(total)):
        value = row[k] + bias[k]
        total[k] += weight * (value if value > 0 else slope * value)


@_inline
def _through_prelu(grad: Array, row: Array, bias: Array, slope: np.float32, sums: Array) -> None:
    """Take `grad` back through PReLU(row + bias) in place; add to the bias's and the slope's gradients."""
    width = len(grad)
    of_slope = _ZERO
    for k in range(width):
        value = row[k] + bias[k]
        of_slope += grad[k] * (_ZERO if value > 0 else value)
        grad[k] *= _ONE if value > 0 else slope
    _add(sums[:width], _ONE, grad)
    sums[width] += of_slope


@_inline
def _chance(counter: int, key: int) -> np.uint32:
    """A uniform 32-bit hash, in operations that vectorise."""
    state = np.uint32(np.uint32(counter) * np.uint32(0x9E3779B1) + np.uint32(key))
    state = np.uint32(np.uint32(state ^ (state >> np.uint32(16))) * np.uint32(0x85EBCA6B))
    state = np.uint32(np.uint32(state ^ (state >> np.uint32(13))) * np.uint32(0xC2B2AE35))
    return np.uint32(state ^ (state >> np.uint32(16)))


@_parallel
def gather(indptr: Array, indices: Array, weights: Array, x: Array, out: Array) -> None:
    """out = CSR @ x. Its blocks hold equally many entries, since a few rows can have most of them."""
    share = np.intp(indptr[-1]) // BLOCK + 1
    starts = indptr[:-1]
    for block in prange(BLOCK):
        first = np.intp(block) * share
        for i in range(np.searchsorted(starts, first), np.searchsorted(starts, first + share)):
            total = out[i]
            _clear(total)
            rest = indptr[i + 1] - (indptr[i + 1] - indptr[i]) % 4
            for entry in range(indptr[i], rest, 4):  # Four at a time saves loads and stores of `total`.
                a, b = _row(x, indices, entry), _row(x, indices, entry + 1)
                c, d = _row(x, indices, entry + 2), _row(x, indices, entry + 3)
                p, q, r, s = weights[entry], weights[entry + 1], weights[entry + 2], weights[entry + 3]
                for k in range(len(total)):
                    total[k] += p * a[k] + q * b[k] + r * c[k] + s * d[k]
            for entry in range(rest, indptr[i + 1]):
                _add(total, weights[entry], _row(x, indices, entry))


@_parallel
def entry_dots(indptr: Array, indices: Array, a: Array, b: Array, out: Array) -> None:
    """For each entry (i, j), a[i] . b[j]."""
    for block in prange(_blocks(len(a))):
        for i in _span(block, len(a)):
            for entry in range(indptr[i], indptr[i + 1]):
                out[entry] = _dot(a[i], _row(b, indices, entry))


@_parallel
def pool(indptr: Array, indices: Array, q: Array, h: Array, bias: Array, slope: Array, out: Array) -> None:
    """For each node, the mean of PReLU(. + bias) over its own row of `h` and its hyperedges' rows of `q`."""
    for block in prange(_blocks(len(out))):
        for node in _span(block, len(out)):
            total = out[node]
            share = _ONE / np.float32(indptr[node + 1] - indptr[node] + 1)
            _clear(total)
            _add_prelu(total, share, h[node], bias, slope[0])
            for entry in range(indptr[node], indptr[node + 1]):
                _add_prelu(total, share, _row(q, indices, entry), bias, slope[0])


@_parallel
def unpool_hyperedges(
    indptr: Array,
    indices: Array,
    shares: Array,
    grad: Array,
    q: Array,
    bias: Array,
    slope: Array,
    sums: Array,
) -> None:
    """`pool` backwards, over the members: overwrite `q` with its gradient."""
    for block in prange(_blocks(len(q))):
        total = np.empty(q.shape[1], np.float32)
        for hyperedge in _span(block, len(q)):
            _clear(total)
            for entry in range(indptr[hyperedge], indptr[hyperedge + 1]):
                _add(total, shares[indices[entry]], _row(grad, indices, entry))
            state = q[hyperedge]
            _through_prelu(total, state, bias, slope[0], sums[block])
            _clear(state)
            _add(state, _ONE / np.float32(max(indptr[hyperedge + 1] - indptr[hyperedge], 1)), total)


@_parallel
def unpool_nodes(
    indptr: Array,
    indices: Array,
    grad: Array,
    grad_q: Array,
    h: Array,
    bias: Array,
    slope: Array,
    sums: Array,
) -> None:
    """`pool` backwards, over the memberships: overwrite `h` with its gradient."""
    for block in prange(_blocks(len(h))):
        total = np.empty(h.shape[1], np.float32)
        for node in _span(block, len(h)):
            _clear(total)
            _add(total, _ONE / np.float32(indptr[node + 1] - indptr[node] + 1), grad[node])
            _through_prelu(total, h[node], bias, slope[0], sums[block])
            for entry in range(indptr[node], indptr[node + 1]):
                _add(total, _ONE, _row(grad_q, indices, entry))
            for k in range(len(total)):
                h[node, k] = total[k]


@_parallel
def activate(x: Array, slope: Array, rate: float, key: int) -> None:
    """x = dropout(PReLU(x))."""
    width, cutoff, scale = x.shape[1], np.uint32(rate * 2.0**32), np.float32(1 / (1 - rate))
    for block in prange(_blocks(len(x))):
        start = block * BLOCK
        values, leak = x[start : start + BLOCK].ravel(), slope[0]
        for k in range(len(values)):
            kept = scale if _chance(start * width + k, key) >= cutoff else _ZERO
            values[k] *= kept if values[k] > 0 else kept * leak


@_parallel
def unactivate(x: Array, grad: Array, slope: Array, rate: float, key: int, sums: Array, out: Array) -> None:
    """`activate` backwards, at the input `x`; `sums` receives the slope's gradient."""
    width, cutoff, scale = x.shape[1], np.uint32(rate * 2.0**32), np.float32(1 / (1 - rate))
    for block in prange(_blocks(len(x))):
        start, stop = block * BLOCK, (block + 1) * BLOCK
        inputs, given, result = x[start:stop].ravel(), grad[start:stop].ravel(), out[start:stop].ravel()
        leak, of_slope = slope[0], _ZERO
        for k in range(len(inputs)):
            kept = given[k] * (scale if _chance(start * width + k, key) >= cutoff else _ZERO)
            of_slope += kept * (_ZERO if inputs[k] > 0 else inputs[k])
            result[k] = kept * (_ONE if inputs[k] > 0 else leak)
        sums[block] = of_slope


@_parallel
def shifted_dots(a: Array, b: Array, shifts: Array, squares: Array, out: Array) -> None:
    """out[s, i] = a[i] . b[i + shifts[s]], cyclically; `squares` gets the squared norms of both."""
    for block in prange(_blocks(len(a))):
        for i in _span(block, len(a)):
            squares[0, i], squares[1, i] = _dot(a[i], a[i]), _dot(b[i], b[i])
            for s in range(len(shifts)):
                out[s, i] = _dot(a[i], b[(i + shifts[s]) % len(a)])


@_parallel
def shifted_sums(a: Array, b: Array, shifts: Array, own: Array, weights: Array, out: Array) -> None:
    """out[i] = own[i] a[i] + the sum over s of weights[s, i] b[i + shifts[s]], cyclically."""
    for block in prange(_blocks(len(a))):
        for i in _span(block, len(a)):
            _clear(out[i])
            _add(out[i], own[i], a[i])
            for s in range(len(shifts)):
                _add(out[i], weights[s, i], b[(i + shifts[s]) % len(a)])


@njit(cache=True, nogil=True)
def thin(
    indptr: Array, indices: Array, rate: float, key: int, flip: bool, mirror: bool
) -> tuple[Array, Array]:
    """Drop entries at `rate`; return the new `indptr` and the positions kept.

    An entry's fate is a hash of (row, column). `flip` swaps the two, so a transpose loses the same entries;
    `mirror` sorts them, so a symmetric matrix stays symmetric.
    """
    cutoff = np.uint32(rate * 2.0**32)
    starts, kept = np.zeros_like(indptr), np.empty(len(indices), indptr.dtype)
    count = 0
    for i in range(len(indptr) - 1):
        for entry in range(indptr[i], indptr[i + 1]):
            j = np.intp(indices[entry])
            first, second = (j, i) if flip or (mirror and j < i) else (i, j)
            kept[count] = entry
            count += _chance(second, _chance(first, key)) >= cutoff
        starts[i + 1] = count
    return starts, kept[:count]
