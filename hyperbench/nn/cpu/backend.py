"""The bridge between tensors and the fused kernels: the switch, and the buffers that they write."""

import math
import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
import torch
from torch import Tensor

from hyperbench.nn.cpu.layer_kernels import aligned

_spare: ContextVar[dict[int, list[np.ndarray]] | None] = ContextVar("spare", default=None)
"""Buffers that no tensor uses, by the bit length of their size."""


def fused(x: Tensor) -> bool:
    """Whether the kernels take `x`. Other devices and dtypes go through plain torch."""
    return x.is_cpu and x.dtype == torch.float32 and os.environ.get("HYPERBENCH_KERNELS") != "0"


def array(x: Tensor) -> np.ndarray:
    return x.contiguous().numpy(force=True)


def beside(values: np.ndarray, other: Tensor) -> Tensor:
    """`values` on the device of `other`: floats in its dtype, integers as int64."""
    return torch.from_numpy(np.require(values, requirements="W")).to(
        other.device, other.dtype if values.dtype.kind == "f" else torch.int64
    )


def draw_key() -> int:
    """A key for a kernel's hash, from torch's generator, so that one seed governs everything."""
    return int(torch.randint(2**31, ()))


@contextmanager
def reusing_buffers() -> Iterator[None]:
    """Have `empty` keep dead tensors' memory. The allocator would unmap it, to be faulted in at each step."""
    token = _spare.set({})
    try:
        yield
    finally:
        _spare.reset(token)


def empty(*shape: int) -> Tensor:
    """Uninitialised float32, for a kernel's output."""
    count, kept = math.prod(shape), _spare.get()
    if kept is None:
        return torch.empty(shape, dtype=torch.float32)
    spare = kept.setdefault(count.bit_length(), [])
    buffer = spare.pop() if spare else aligned.py_func(1, 2 ** count.bit_length())  # NumPy's zeros are lazy.
    values = buffer[0, :count].reshape(shape)
    weakref.finalize(values, spare.append, buffer)  # The tensor's storage holds `values` while it lives.
    return torch.from_numpy(values)
