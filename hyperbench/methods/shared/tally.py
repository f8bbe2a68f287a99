"""What the compiled loops over ends and links share: counting an end's neighbours, and keeping the best."""

import numpy as np
from numba.extending import register_jitable

from hyperbench.hypergraph import Rows
from hyperbench.support.jit import cached_njit
from hyperbench.tasks.shortcuts.neighbour_kernels import Links

compiled = cached_njit(nogil=True, error_model="numpy")


def frozen(array: np.ndarray) -> np.ndarray:
    """A read-only view, so that mapped and computed arrays take the same compiled code."""
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view


def as_links(links: Rows, ends: Rows) -> Links:
    """From each end's links and each link's ends."""
    return Links(*map(frozen, (links.indptr, links.indices, ends.indptr, ends.indices)))


@compiled
def tally(
    graph: Links, end: int, links: np.ndarray, longest: int, shared: np.ndarray, found: np.ndarray
) -> int:
    """List in `found` the neighbours of `end` through `links`, and add to `shared` how many each has.

    Links of more than `longest` ends are passed over. The caller sets `shared` back to zero.
    """
    count = 0
    for link in links:
        start, stop = graph.end_starts[link], graph.end_starts[link + 1]
        if stop - start <= longest:
            for at in range(start, stop):
                other = graph.ends[at]
                if other != end:
                    found[count] = other
                    count += shared[other] == 0
                    shared[other] += 1
    return count


@register_jitable
def best(scores: np.ndarray, keep: int) -> np.ndarray:
    """The positions of the positive scores above the (keep + 1)th highest, so that no id breaks a tie."""
    positive = np.flatnonzero(scores > 0)
    if len(positive) <= keep:
        return positive
    values = scores[positive]
    return positive[values > np.partition(values, len(values) - keep - 1)[len(values) - keep - 1]]
