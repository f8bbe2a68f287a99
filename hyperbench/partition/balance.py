"""The bounds on a partition's size, and the last step that holds them."""

import numpy as np

IMBALANCE = 0.03


def size_bounds(num_nodes: int, count: int) -> tuple[int, int]:
    """The fewest and the most nodes that a partition may have."""
    return max(1, num_nodes // (2 * count)), int((1 + IMBALANCE) * -(-num_nodes // count))


def settle(parts: np.ndarray, degrees: np.ndarray, count: int) -> np.ndarray:
    """Place the nodes marked -1, and move nodes of low degree until every size is within bounds. In place."""
    least, most = size_bounds(len(parts), count)
    sizes = np.bincount(parts + 1, minlength=count + 1)[1:]
    targets = _level(sizes.clip(least, most), len(parts))
    for part in np.flatnonzero(sizes > targets):
        nodes = np.flatnonzero(parts == part)
        parts[nodes[np.argsort(degrees[nodes], kind="stable")[: sizes[part] - targets[part]]]] = -1
    parts[parts < 0] = np.repeat(np.arange(count, dtype=np.int32), np.maximum(targets - sizes, 0))
    return parts


def _level(sizes: np.ndarray, total: int) -> np.ndarray:
    """Raise the smallest sizes, or lower the largest, until they add up to `total`."""
    if sizes.sum() > total:
        return -_level(-sizes, -total)
    order = np.argsort(sizes, kind="stable")
    ascending, spare = sizes[order], total - sizes.sum()
    below = np.cumsum(ascending)
    raised = int(np.searchsorted(ascending * np.arange(1, len(sizes) + 1) - below, spare, side="right"))
    level, extra = divmod(below[raised - 1] + spare, raised)
    sizes[order[:raised]] = level + (np.arange(raised) < extra)
    return sizes
