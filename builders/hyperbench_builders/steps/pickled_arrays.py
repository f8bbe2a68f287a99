"""From arrays that a pickle held, and so may be anything, to a `Source`."""

from typing import Any

import numpy as np

from hyperbench.building.source import Source
from hyperbench.errors import HyperbenchError
from hyperbench.hypergraph import Features, Hypergraph


def ids(value: Any, name: str, *, least: int = 0, below: int = 2**31, ndim: int = 1) -> np.ndarray:
    """`value` as an array of integers in the given range."""
    try:
        array = np.asarray(value)
    except (TypeError, ValueError):
        array = np.asarray(None)
    if array.ndim != ndim or array.dtype.kind not in "iu" or not array.size:
        raise HyperbenchError(f"{name} must hold integers, in {ndim} dimension(s). Give the published file.")
    for extreme in (int(array.min()), int(array.max())):
        if not least <= extreme < below:
            raise HyperbenchError(
                f"{name} holds {extreme:,}, outside {least} to {below - 1:,}. Give the files of one dataset."
            )
    return array


def source_of(hypergraph: Hypergraph, listed: int, labels: np.ndarray | None, features: Features) -> Source:
    """Classes are numbered densely, and named after their values. `listed` incidences were read."""
    repeats = listed - hypergraph.num_incidences
    dropped = {"repeated incidence": repeats} if repeats else {}
    if labels is None or labels.max() < 0:
        return Source(hypergraph, features=features, dropped=dropped)
    classes = np.unique(labels[labels >= 0])
    dense = np.where(labels < 0, -1, np.searchsorted(classes, labels)).astype(np.int32)
    return Source(hypergraph, dense, list(map(str, classes)), features, dropped=dropped)
