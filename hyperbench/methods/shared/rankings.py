"""`Rankings` from a function that scores the candidates of some queries."""

from collections.abc import Callable, Iterable

import numpy as np
import scipy.sparse as sp

from hyperbench.evaluation.submission import Rankings
from hyperbench.hypergraph import index_dtype
from hyperbench.support.scratch import allocate
from hyperbench.tasks.data import TaskData
from hyperbench.tasks.search import Search

Listing = tuple[np.ndarray, np.ndarray]
"""For one query: ascending positions among the candidates, and their scores."""


def rankings(task: TaskData, listings: Callable[[Search], Iterable[Listing]], keep: int) -> Rankings:
    """`listings` gives one for each query of a split, in order, of at most `keep` candidates."""
    return Rankings(*(_matrix(task.search(split), listings, keep) for split in ("test", "valid")))


def _matrix(search: Search, listings: Callable[[Search], Iterable[Listing]], keep: int) -> sp.csr_array:
    room = len(search.queries) * min(keep, len(search.candidates))
    dtype = index_dtype(max(room, len(search.candidates)))
    starts, columns, scores = [0], allocate((room,), dtype), allocate((room,))
    for some, values in listings(search):
        starts.append(starts[-1] + len(some))
        columns[starts[-2] : starts[-1]], scores[starts[-2] : starts[-1]] = some, values
    return sp.csr_array((scores[: starts[-1]], columns[: starts[-1]], np.array(starts, dtype)), search.shape)
