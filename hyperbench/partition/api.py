"""Dividing a hypergraph's nodes into balanced partitions that cut few hyperedges."""

from numbers import Integral
from pathlib import Path

import numpy as np

from hyperbench.errors import HyperbenchError
from hyperbench.hypergraph import Hypergraph
from hyperbench.support.derived import derived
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

    def write(path: Path) -> None:
        with progress(f"Partitioning {task.dataset} into {count}", None):
            np.save(path, partition_hypergraph(hypergraph, count))

    name = f"{task.view}-{count}-v{VERSION}"
    return derived(f"partitions/{task.digest}", name, f"the partitions of {task.dataset}", write).copy()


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
