"""Working arrays: in memory when small, and in a mapped file when not."""

import math
import tempfile
from typing import BinaryIO

import numpy as np
from numpy.typing import DTypeLike

from hyperbench.support.files import require_space
from hyperbench.support.places import own

IN_MEMORY = 2**30
"""Bytes."""


def allocate(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> np.ndarray:
    """Zeros. The file has no name, so it is gone with the array, even after a kill."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size <= IN_MEMORY:
        return np.zeros(shape, dtype)
    with nameless_file(size) as file:
        return np.asarray(np.memmap(file, dtype, "w+", shape=shape))


def nameless_file(size: int = 0) -> BinaryIO:
    """In the cache, since the system's temporary folder may itself be memory."""
    folder = own("")
    require_space(folder, size, "a working array")
    return tempfile.TemporaryFile(dir=folder)
