"""Filling arrays that have a row per node, and may be larger than memory, a block at a time."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from hyperbench.hypergraph import Features, chunks
from hyperbench.support import draws

ROWS_AT_ONCE = 2**16


def tensor(values: Features) -> torch.Tensor:
    """A dense float32 copy. torch converts float16 many times faster than NumPy does."""
    return torch.from_numpy(np.array(values) if isinstance(values, np.ndarray) else values.toarray()).float()


def fill(out: np.ndarray, make: Callable[[slice], torch.Tensor]) -> np.ndarray:
    """Set each chunk of rows to `make(rows)`."""
    for rows in chunks(len(out), ROWS_AT_ONCE):
        torch.from_numpy(out[rows]).copy_(make(rows))
    return out


def gaussian(*name: object) -> Callable[..., torch.Tensor]:
    """A function from a shape to the next standard normal values of the stream called `name`."""
    return partial(torch.randn, generator=torch.Generator().manual_seed(int(draws.stream_key(*name))))


def fill_gaussian(out: np.ndarray, *name: object) -> np.ndarray:
    draw = gaussian(*name)
    return fill(out, lambda rows: draw(out[rows].shape))
