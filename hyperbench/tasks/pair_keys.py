"""What both tasks' samplers share. All of it is integer arithmetic on counter-based draws.

An unordered pair of ids is held as one int64 key, `smaller * width + larger`.
"""

from collections.abc import Iterator

import numpy as np

from hyperbench.archive.reader import Pairs
from hyperbench.hypergraph import Rows, index_dtype
from hyperbench.support import draws


class Unsupported(Exception):
    """The data cannot support a task or a protocol. The message goes into the manifest."""


def pair_keys(left: np.ndarray, right: np.ndarray, width: int) -> np.ndarray:
    return np.minimum(left, right).astype(np.int64) * width + np.maximum(left, right)


def distinct(keys: np.ndarray) -> np.ndarray:
    """Ascending and free of repeats; several times faster than `np.unique`, which hashes."""
    ordered = np.sort(keys)
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])


def shuffled(values: np.ndarray, *name: object) -> np.ndarray:
    return values[draws.permutation(len(values), *name)]


def without_repeats(
    counters: np.ndarray, bounds: np.ndarray | int, groups: np.ndarray | int, *name: object
) -> np.ndarray:
    """Map `counters` through a random permutation of `range(bounds)`, one permutation for each group.

    It is a Feistel network with cycle walking, so a few draws from a huge range cost only those draws.
    """
    bounds, groups = (np.broadcast_to(array, counters.shape).astype(np.int64) for array in (bounds, groups))
    half = np.searchsorted(4 ** np.arange(32, dtype=np.int64), bounds)
    values, pending = counters.astype(np.int64), np.arange(len(counters))
    while len(pending):
        shift, tweak = half[pending], groups[pending] << 32
        mask = (1 << shift) - 1
        high, low = values[pending] >> shift, values[pending] & mask
        for turn in range(4):
            high, low = low, high ^ (draws.bits(low | tweak, *name, turn).view(np.int64) & mask)
        values[pending] = high << shift | low
        pending = pending[values[pending] >= bounds[pending]]
    return values


def collect(proposals: Iterator[np.ndarray], count: int, *name: object) -> np.ndarray:
    """`count` distinct keys from successive batches of `proposals`, or all there are if they run out."""
    keys = np.empty(0, np.int64)
    for batch in proposals:
        keys = distinct(np.concatenate([keys, batch]))
        if len(keys) >= count:
            break
    return subset(keys, count, *name)


def subset(values: np.ndarray, count: int, *name: object) -> np.ndarray:
    """At most `count` of `values`, at random and in their order."""
    if len(values) <= count:
        return values
    lots = draws.bits(np.arange(len(values)), *name, "subset")
    return values[lots < np.partition(lots, count)[count]]


def step(rows: Rows, current: np.ndarray, counters: np.ndarray, *name: object) -> np.ndarray:
    """One step of a random walk: a random entry of each current row. No row may be empty."""
    starts = rows.indptr[current]
    return rows.indices[starts + draws.below(rows.indptr[current + 1] - starts, counters, *name)]


def as_pairs(positives: np.ndarray, negatives: np.ndarray, width: int, *name: object) -> Pairs:
    """Keys to pairs: as many positives as negatives, with rows and the two sides of a row shuffled."""
    count = min(len(positives), len(negatives))
    keys = np.concatenate([subset(positives, count, *name), subset(negatives, count, *name)])
    # Chance alone would let row position score on a small split, so it gets the most even of several orders.
    orders = (draws.permutation(len(keys), *name, "rows", turn) for turn in range(8 if count < 10_000 else 1))
    order = min(orders, key=lambda order: abs(int(np.arange(len(order)) @ np.where(order < count, 1, -1))))
    low, high = (side.astype(index_dtype(width)) for side in np.divmod(keys[order], width))
    swap = draws.below(2, np.arange(len(keys)), *name, "sides") == 1
    return Pairs(np.where(swap, high, low), np.where(swap, low, high), (order < count).astype(np.int8))
