"""Working arrays: in memory when small, and in a mapped file when not."""

import math
import tempfile

import numpy as np
from numpy.typing import DTypeLike

from hyperbench.support.files import home, require_space

IN_MEMORY = 2**30
"""Bytes."""


def allocate(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> np.ndarray:
    """Zeros. The file has no name, so it is gone with the array, even after a kill."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size <= IN_MEMORY:
        return np.zeros(shape, dtype)
    home().mkdir(parents=True, exist_ok=True)  # The system's temporary folder may itself be memory.
    require_space(home(), size, "a working array")
    with tempfile.TemporaryFile(dir=home()) as file:
        return np.asarray(np.memmap(file, dtype, "w+", shape=shape))
