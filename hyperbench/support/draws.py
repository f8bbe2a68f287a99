"""Random draws that are the same on every platform, thread count and NumPy version.

A draw is a hash of a stream's name and a counter, so chunks can be drawn in any order.
"""

import hashlib

import numpy as np


def stream_key(*name: object) -> np.uint64:
    """The 64-bit key of the stream with this name, such as `("cut", seed)`."""
    return np.uint64(int.from_bytes(hashlib.sha256("/".join(map(str, name)).encode()).digest()[:8], "little"))


def bits(counters: np.ndarray, *name: object) -> np.ndarray:
    """uint64 draws at `counters`: SplitMix64, a bijection, so distinct counters never tie."""
    state = counters.astype(np.uint64)
    state *= np.uint64(0x9E3779B97F4A7C15)
    state += stream_key(*name)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state ^= state >> np.uint64(shift)
        state *= np.uint64(factor)
    state ^= state >> np.uint64(31)
    return state


def below(bounds: np.ndarray | int, counters: np.ndarray, *name: object) -> np.ndarray:
    """int64 draws in [0, bounds)."""
    return (bits(counters, *name) % np.asarray(bounds).astype(np.uint64)).view(np.int64)


def uniform(counters: np.ndarray, *name: object) -> np.ndarray:
    """float64 draws in [0, 1)."""
    return (bits(counters, *name) >> np.uint64(11)) * 2.0**-53


def permutation(count: int, *name: object) -> np.ndarray:
    return np.argsort(bits(np.arange(count), *name))
