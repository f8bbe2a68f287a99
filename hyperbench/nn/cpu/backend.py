"""The bridge between tensors and the fused kernels."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from hyperbench.nn.cpu import kernels

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -2, -3, -4
THREAD_HEAP = 64 << 20
"""Bytes in each of the heaps that glibc gives to threads other than the first."""


def fused(x: Tensor) -> bool:
    """Whether the kernels take `x`. Other devices and dtypes go through plain torch."""
    return x.is_cpu and x.dtype == torch.float32


def array(x: Tensor) -> np.ndarray:
    return x.contiguous().numpy(force=True)


def beside(values: np.ndarray, other: Tensor) -> Tensor:
    """`values` on the device of `other`: floats in its dtype, integers as int64."""
    return torch.from_numpy(values).to(other.device, other.dtype if values.dtype.kind == "f" else torch.int64)


def block_sums(rows: int, *shape: int) -> np.ndarray:
    """Where a kernel leaves each block's part of a sum over `rows` rows."""
    return np.zeros((-(-rows // kernels.BLOCK), *shape), np.float32)


def draw_key() -> int:
    """A key for a kernel's hash, from torch's generator, so that one seed governs everything."""
    return int(torch.randint(2**31, ()))


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Have glibc keep freed buffers for the next step, not unmap them and fault them in again."""
    if platform.system() != "Linux" or platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, -1)
    libc.mallopt(_M_TOP_PAD, THREAD_HEAP)
    try:
        yield
    finally:
        # Where glibc's own adaptive thresholds end up in a process that handles large arrays.
        libc.mallopt(_M_MMAP_MAX, 65536)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 64 << 20)
        libc.mallopt(_M_TOP_PAD, 128 << 10)
        libc.malloc_trim(0)
