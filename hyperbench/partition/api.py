"""Dividing a hypergraph's nodes into balanced partitions that cut few hyperedges."""

from contextlib import suppress
from numbers import Integral
from pathlib import Path

import numpy as np

from hyperbench.errors import HyperbenchError
from hyperbench.hypergraph import Hypergraph
from hyperbench.support.claims import claim
from hyperbench.support.places import caches, own
from hyperbench.support.progress import progress
from hyperbench.tasks.observed import Observed

VERSION = 4
"""Part of the cache key. Raise it with any change that moves a node."""
_USUAL = ((10_000, 2), (100_000, 4), (500_000, 32), (5_000_000, 128))
"""Partitions below each number of nodes, and 256 above: the paper's counts on the paper's datasets."""


def usual_count(num_nodes: int) -> int:
    return next((count for limit, count in _USUAL if num_nodes < limit), 256)


def partition(task: Observed, count: int) -> np.ndarray:
    """int32 partition of each node of the task's hypergraph, computed once and then read from the cache."""
    hypergraph = task.hypergraph
    _require_count(count, hypergraph.num_nodes)
    if count == 1:
        return partition_hypergraph(hypergraph, count)
    folder, name = f"partitions/{task.digest}", f"{task.view}-{count}-v{VERSION}"
    paths = [cache / folder / f"{name}.npz" for cache in caches(folder)]
    if (parts := _read(paths, hypergraph.num_nodes, count)) is not None:
        return parts
    with claim(own(folder) / name, f"the partitions of {task.dataset}") as turn:
        if (parts := _read(paths, hypergraph.num_nodes, count)) is None:
            with progress(f"Partitioning {task.dataset} into {count}", None):
                parts = partition_hypergraph(hypergraph, count)
            with suppress(OSError):  # A full disk costs only the next run's time.
                np.savez(turn.folder / "parts.npz", parts=parts)
                (turn.folder / "parts.npz").replace(paths[0])
    return parts


def partition_hypergraph(hypergraph: Hypergraph, count: int) -> np.ndarray:
    """int32 partition of each node, minimising km1; the same on any number of threads.

    No partition is empty, below half the mean size, or more than 3% above the mean rounded up.
    """
    _require_count(count, hypergraph.num_nodes)
    if count == 1:
        return np.zeros(hypergraph.num_nodes, np.int32)
    from hyperbench.partition.multilevel import divide

    return divide(hypergraph, int(count))


def _require_count(count: int, num_nodes: int) -> None:
    if not isinstance(count, Integral) or not 1 <= count <= num_nodes:
        raise HyperbenchError(
            f"Cannot divide {num_nodes:,} nodes into {count!r} partitions. "
            f"Choose a whole number from 1 to {num_nodes:,}."
        )


def _read(paths: list[Path], num_nodes: int, count: int) -> np.ndarray | None:
    """The first cached copy that is whole. An .npz has a checksum, and damage shows as nearly any error."""
    for path in paths:
        with suppress(Exception), path.open("rb") as file:
            parts = np.load(file)["parts"]
            if (parts.shape, parts.dtype, parts.min(), parts.max()) == ((num_nodes,), np.int32, 0, count - 1):
                return parts
    return None
