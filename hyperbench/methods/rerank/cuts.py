"""Fresh cuts of a hypergraph, whose answers are known because we made them."""

import numpy as np

from hyperbench.hypergraph import Hypergraph, Rows, index_dtype
from hyperbench.support import draws

_NOISE = 0.3
"""A node's own draw, beside 1 for each of its hyperedges."""


def recut(
    hypergraph: Hypergraph,
    pairs: np.ndarray,
    singles: np.ndarray,
    smallest: int,
    natural: float,
    *name: object,
) -> tuple[Hypergraph, np.ndarray]:
    """Join each of the `pairs`, then cut them and the `singles` at random, into halves of `smallest` or more.

    Returns the new hypergraph and the halves, cuts x 2, in a random order. Other hyperedges stay as they are.
    """
    members, count = hypergraph.members, hypergraph.num_hyperedges
    sources, cuts = np.concatenate([pairs.ravel(), singles]), np.arange(len(pairs) + len(singles))
    taken = members.take(sources)
    owners = np.concatenate([cuts[: len(pairs)].repeat(2), cuts[len(pairs) :]]).repeat(taken.lengths())
    sizes = np.bincount(owners, minlength=len(cuts))
    first_sizes = smallest + draws.below(sizes - 2 * smallest + 1, cuts, *name, "sizes")
    lots = _centred(np.arange(len(owners)), *name, "members")
    if natural:
        chosen = draws.uniform(cuts, *name, "natural") < natural
        lopsided = smallest * ((sizes // 2 + 1) / smallest) ** draws.uniform(cuts, *name, "lopsided")
        first_sizes[chosen] = lopsided.astype(np.int64).clip(smallest, sizes // 2)[chosen]
        lots = np.where(chosen[owners], _leanings(hypergraph, taken, sources, lots, *name), lots)
    order = np.lexsort((lots, owners))
    second = np.arange(len(owners)) >= np.repeat(np.cumsum(sizes) - sizes + first_sizes, sizes)
    fresh = Hypergraph.from_incidences(
        taken.indices[order], 2 * owners + second, members.width, 2 * len(cuts)
    )

    kept = np.ones(count, np.bool_)
    kept[sources] = False
    lengths = np.concatenate([members.lengths()[kept], fresh.sizes()])
    nodes = np.concatenate([members.indices[kept.repeat(members.lengths())], fresh.members.indices])
    starts = np.concatenate([[0], lengths.cumsum()]).astype(index_dtype(len(nodes)))
    halves = count - len(sources) + np.arange(2 * len(cuts)).reshape(-1, 2)
    swapped = draws.below(2, cuts, *name, "side") > 0
    halves[swapped] = halves[swapped, ::-1]
    return Hypergraph.from_members(Rows(starts, nodes, members.width)), halves[
        draws.permutation(len(cuts), *name)
    ]


def _leanings(
    hypergraph: Hypergraph, taken: Rows, sources: np.ndarray, noise: np.ndarray, *name: object
) -> np.ndarray:
    """For each entry, a sum of draws for its node's other hyperedges. Nodes that share those lie close."""
    nodes, places = np.unique(taken.indices, return_inverse=True)
    memberships = hypergraph.memberships.take(nodes)
    sums = np.bincount(memberships.owners(), _centred(memberships.indices, *name, "leaning"), len(nodes))
    others = sums[places] - _centred(sources, *name, "leaning").repeat(taken.lengths())
    return (others + _NOISE * noise) / np.sqrt(memberships.lengths()[places] - 1 + _NOISE**2)


def _centred(counters: np.ndarray, *name: object) -> np.ndarray:
    return draws.uniform(counters, *name) - 0.5
