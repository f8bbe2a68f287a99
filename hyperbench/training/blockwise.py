"""Filling arrays that have a row per node, and may be larger than memory, a block at a time."""

from collections.abc import Callable

import numpy as np
import torch

from hyperbench.hypergraph import Features, chunks
from hyperbench.support import draws
from hyperbench.support.scratch import allocate
from hyperbench.tasks.data import TaskData

COLUMN_BYTES = 2**30
"""Of one block of columns; propagating it takes about four such blocks."""
ROWS_AT_ONCE = 2**16
RANDOM_FEATURES = 128


def tensor(values: Features) -> torch.Tensor:
    """A dense float32 copy. torch converts float16 many times faster than NumPy does."""
    return torch.from_numpy(np.array(values) if isinstance(values, np.ndarray) else values.toarray()).float()


def fill(out: np.ndarray, make: Callable[[slice], torch.Tensor]) -> np.ndarray:
    """Set each chunk of rows to `make(rows)`."""
    for rows in chunks(len(out), ROWS_AT_ONCE):
        torch.from_numpy(out[rows]).copy_(make(rows))
    return out


def map_columns(
    source: Features, out: np.ndarray, change: Callable[[torch.Tensor], torch.Tensor]
) -> np.ndarray:
    """out = change(source), for a `change` that treats each column alone. `out` may be `source`."""
    at_once = int(np.clip(COLUMN_BYTES // (4 * len(out)) // 8 * 8, 8, 256))
    for columns in chunks(out.shape[1], at_once):
        torch.from_numpy(out)[:, columns] = change(tensor(source[:, columns]))
    return out


def fill_gaussian(out: np.ndarray, *name: object) -> np.ndarray:
    """Standard normal values from the stream called `name`."""
    generator = torch.Generator().manual_seed(int(draws.stream_key(*name)))
    return fill(out, lambda rows: torch.randn(out[rows].shape, generator=generator))


def features_or_noise(task: TaskData, seed: int) -> Features:
    """The task's features; seeded Gaussian columns if it has none."""
    if task.features is not None:
        return task.features
    return fill_gaussian(allocate((task.hypergraph.num_nodes, RANDOM_FEATURES)), "features", seed)
