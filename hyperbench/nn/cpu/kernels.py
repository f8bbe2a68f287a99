"""Fused CPU loops over float32 rows.

Work is divided into fixed blocks of rows, and sums across rows are returned per block.
"""

from typing import Any

import numpy as np
from numba import prange

from hyperbench.nn.cpu.compiler import inline, parallel
from hyperbench.nn.cpu.lanes import AVX512, if_positive, load, store, total, zeros
from hyperbench.support.prefetch import prefetch_byte

Array = np.ndarray
BLOCK = 128
CACHED = 2**18
"""Values in a matrix small enough to stay in a core's cache, where prefetching only costs time."""
_AHEAD = 8
_WIDE = 128 if AVX512 else 64
"""Columns summed at a time: eight vector registers."""
LINE, _NARROW_AHEAD = 16, 48
"""Narrow rows are summed a cache line at a time, as masked loads are slow, and asked for much earlier."""
_wide, narrow = zeros(_WIDE), zeros(LINE)
_ZERO, _ONE = np.float32(0), np.float32(1)


@inline
def _fetch(x: Array, indices: Array, entry: int, start: int) -> Any:
    """Lanes of the row that an entry names. Also asks for a later entry's, which hides the cache miss."""
    if x.size > CACHED:
        coming = indices[min(entry + _AHEAD, len(indices) - 1)] * x.strides[0] + 4 * start
        for offset in range(0, 4 * min(x.shape[1] - start, _WIDE), 64):
            prefetch_byte(x, coming + offset)
    return load(x, indices[entry], start, _wide())


@inline
def blocks(count: int) -> int:
    return (count + BLOCK - 1) // BLOCK


@inline
def span(block: int, count: int) -> range:
    return range(block * BLOCK, min((block + 1) * BLOCK, count))


@inline
def _prelu(value: Any, slope: float) -> Any:
    return if_positive(value, value, slope * value)


def chance(counter: Any, key: Any) -> Any:
    """A uniform 32-bit hash, in operations that vectorise. It also takes arrays."""
    state = np.uint32(np.uint32(counter) * np.uint32(0x9E3779B1) + np.uint32(key))
    state = np.uint32(np.uint32(state ^ (state >> np.uint32(16))) * np.uint32(0x85EBCA6B))
    state = np.uint32(np.uint32(state ^ (state >> np.uint32(13))) * np.uint32(0xC2B2AE35))
    return np.uint32(state ^ (state >> np.uint32(16)))


_chance = inline(chance)


@parallel
def gather(indptr: Array, indices: Array, weights: Array, x: Array, out: Array) -> None:
    """out = CSR @ x. Its blocks hold equally many entries, since a few rows can have most of them."""
    share = np.intp(indptr[-1]) // BLOCK + 1
    starts = indptr[:-1]
    for block in prange(BLOCK):
        first = np.intp(block) * share
        for i in range(np.searchsorted(starts, first), np.searchsorted(starts, first + share)):
            if x.shape[1] < _WIDE and x.shape[1] % LINE == 0:
                for start in range(0, x.shape[1], LINE):
                    line = narrow()
                    for entry in range(indptr[i], indptr[i + 1]):
                        coming = indices[min(entry + _NARROW_AHEAD, len(indices) - 1)]
                        prefetch_byte(x, coming * x.strides[0] + 4 * start)
                        line += weights[entry] * load(x, indices[entry], start, line)
                    store(out, i, start, line)
                continue
            for start in range(0, x.shape[1], _WIDE):
                sums = _wide()
                for entry in range(indptr[i], indptr[i + 1]):
                    sums += weights[entry] * _fetch(x, indices, entry, start)
                store(out, i, start, sums)


@parallel
def entry_dots(indptr: Array, indices: Array, a: Array, b: Array, out: Array) -> None:
    """For each entry (i, j), a[i] . b[j]."""
    for block in prange(blocks(len(a))):
        for i in span(block, len(a)):
            for entry in range(indptr[i], indptr[i + 1]):
                sums = _wide()
                for start in range(0, a.shape[1], _WIDE):
                    sums += load(a, i, start, sums) * _fetch(b, indices, entry, start)
                out[entry] = total(sums)


@inline
def _share(starts: Array, row: int, extra: int) -> np.float32:
    return _ONE / np.float32(starts[row + 1] - starts[row] + extra)


@parallel
def pool(
    member_starts: Array,
    members: Array,
    starts: Array,
    memberships: Array,
    h: Array,
    bias: Array,
    slope: float,
    q: Array,
    out: Array,
) -> None:
    """q = PReLU(the mean of `h` over a hyperedge's members + bias), kept before its PReLU.

    out = for each node, the mean of its hyperedges' rows of q and of PReLU(its own row of `h` + bias).
    The row of an empty hyperedge is never touched.
    """
    for block in prange(blocks(len(q))):
        for start in range(0, h.shape[1], _WIDE):
            shift = load(bias, 0, start, _wide())
            for hyperedge in span(block, len(q)):
                if member_starts[hyperedge] < member_starts[hyperedge + 1]:
                    sums = _wide()
                    for entry in range(member_starts[hyperedge], member_starts[hyperedge + 1]):
                        sums += _fetch(h, members, entry, start)
                    store(q, hyperedge, start, sums * _share(member_starts, hyperedge, 0) + shift)
    for block in prange(blocks(len(h))):
        for start in range(0, h.shape[1], _WIDE):
            shift = load(bias, 0, start, _wide())
            for node in span(block, len(h)):
                sums = _prelu(load(h, node, start, shift) + shift, slope)
                for entry in range(starts[node], starts[node + 1]):
                    sums += _prelu(_fetch(q, memberships, entry, start), slope)
                store(out, node, start, sums * _share(starts, node, 1))


@inline
def _add(array: Array, row: int, start: int, lanes: Any) -> None:
    store(array, row, start, load(array, row, start, lanes) + lanes)


@parallel
def unpool(
    member_starts: Array,
    members: Array,
    starts: Array,
    memberships: Array,
    grad: Array,
    h: Array,
    bias: Array,
    slope: float,
    q: Array,
    sums: Array,
) -> None:
    """`pool` backwards: overwrite `q` and then `h` with their gradients.

    A block's two rows of `sums` receive the gradient of the bias, and of the slope by column.
    """
    for block in prange(blocks(len(q))):
        for start in range(0, q.shape[1], _WIDE):
            of_bias = of_slope = _wide()
            for hyperedge in span(block, len(q)):
                if member_starts[hyperedge] < member_starts[hyperedge + 1]:
                    given, value = _wide(), load(q, hyperedge, start, of_bias)
                    for entry in range(member_starts[hyperedge], member_starts[hyperedge + 1]):
                        given += _share(starts, members[entry], 1) * _fetch(grad, members, entry, start)
                    of_slope += if_positive(value, 0, given * value)
                    given = if_positive(value, given, given * slope)
                    of_bias += given
                    store(q, hyperedge, start, given * _share(member_starts, hyperedge, 0))
            _add(sums[block], 0, start, of_bias)
            _add(sums[block], 1, start, of_slope)
    for block in prange(blocks(len(h))):
        for start in range(0, h.shape[1], _WIDE):
            shift, of_bias, of_slope = load(bias, 0, start, _wide()), _wide(), _wide()
            for node in span(block, len(h)):
                given = _share(starts, node, 1) * load(grad, node, start, shift)
                value = load(h, node, start, shift) + shift
                of_slope += if_positive(value, 0, given * value)
                given = if_positive(value, given, given * slope)
                of_bias += given
                for entry in range(starts[node], starts[node + 1]):
                    given += _fetch(q, memberships, entry, start)
                store(h, node, start, given)
            _add(sums[block], 0, start, of_bias)
            _add(sums[block], 1, start, of_slope)


@parallel
def activate(x: Array, slope: Array, rate: float, key: int) -> None:
    """x = dropout(PReLU(x))."""
    width, cutoff, scale = x.shape[1], np.uint32(rate * 2.0**32), np.float32(1 / (1 - rate))
    for block in prange(blocks(len(x))):
        start = block * BLOCK
        values, leak = x[start : start + BLOCK].ravel(), slope[0]
        for k in range(len(values)):
            kept = scale if _chance(start * width + k, key) >= cutoff else _ZERO
            values[k] *= kept if values[k] > 0 else kept * leak


@parallel
def unactivate(x: Array, grad: Array, slope: Array, rate: float, key: int, sums: Array, out: Array) -> None:
    """`activate` backwards, at the input `x`; `sums` receives the slope's gradient."""
    width, cutoff, scale = x.shape[1], np.uint32(rate * 2.0**32), np.float32(1 / (1 - rate))
    for block in prange(blocks(len(x))):
        start, stop = block * BLOCK, (block + 1) * BLOCK
        inputs, given, result = x[start:stop].ravel(), grad[start:stop].ravel(), out[start:stop].ravel()
        leak, of_slope = slope[0], _ZERO
        for k in range(len(inputs)):
            kept = given[k] * (scale if _chance(start * width + k, key) >= cutoff else _ZERO)
            of_slope += kept * (_ZERO if inputs[k] > 0 else inputs[k])
            result[k] = kept * (_ONE if inputs[k] > 0 else leak)
        sums[block] = of_slope


@inline
def _dot(a: Array, i: int, b: Array, j: int) -> float:
    sums = _wide()
    for start in range(0, a.shape[1], _WIDE):
        sums += load(a, i, start, sums) * load(b, j, start, sums)
    return total(sums)


@parallel
def shifted_dots(a: Array, b: Array, shifts: Array, squares: Array, out: Array) -> None:
    """out[s, i] = a[i] . b[i + shifts[s]], cyclically; `squares` gets the squared norms of both."""
    for block in prange(blocks(len(a))):
        for i in span(block, len(a)):
            squares[0, i], squares[1, i] = _dot(a, i, a, i), _dot(b, i, b, i)
            for s in range(len(shifts)):
                out[s, i] = _dot(a, i, b, (i + shifts[s]) % len(a))


@parallel
def shifted_sums(a: Array, b: Array, shifts: Array, own: Array, weights: Array, out: Array) -> None:
    """out[i] = own[i] a[i] + the sum over s of weights[s, i] b[i + shifts[s]], cyclically."""
    for block in prange(blocks(len(a))):
        for i in span(block, len(a)):
            for start in range(0, a.shape[1], _WIDE):
                sums = own[i] * load(a, i, start, _wide())
                for s in range(len(shifts)):
                    sums += weights[s, i] * load(b, (i + shifts[s]) % len(a), start, sums)
                store(out, i, start, sums)
