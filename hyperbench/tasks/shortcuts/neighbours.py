"""Statistics of the surroundings of pairs, for matching and for the shortcuts.

The two tasks mirror each other. An *end* is one side of a pair, and its *links* are a hyperedge's nodes or a
node's hyperedges. Two ends are neighbours if they share a link.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from hyperbench.hypergraph import Hypergraph, Rows, chunks
from hyperbench.support.hardware import thread_count
from hyperbench.tasks.shortcuts.neighbour_kernels import UNIT, Links, compare, describe
from hyperbench.tasks.spec import TaskSpec

SAMPLING_BUDGET = 1 << 26
"""Visits to neighbours that one call spends on estimates, once exact counts cost too much."""
_FEWEST_VISITS = 512
"""Whatever the budget, each end still gets this many."""
_WORKERS = min(8, thread_count())


@dataclass(frozen=True, eq=False)
class Surroundings:
    """The first three have a value per pair. The others are 2 x pairs: the smaller, then the larger."""

    overlap: np.ndarray
    """Links of both ends."""
    common: np.ndarray
    """Neighbours of both ends, other than the two."""
    diffusion: np.ndarray
    """The cosine of the two ends' one-hop random walks; neighbours with many links count less."""
    neighbours: np.ndarray
    links: np.ndarray
    """A hyperedge's size or a node's degree."""
    load_sum: np.ndarray
    """A link's load is the number of ends it has: a member's degree, or the size of a node's hyperedge."""
    load_min: np.ndarray
    load_max: np.ndarray
    privacy: np.ndarray
    """The mean of 1 / load."""
    cohesion: np.ndarray
    """How many neighbours have both of two links, on average."""
    closest: np.ndarray
    """The largest share of the links that one neighbour has too."""
    company: np.ndarray
    """A neighbour's half-octave of links, on average over the visits to neighbours."""
    contained: np.ndarray
    """The share of those visits that reach a neighbour with no link elsewhere."""

    def take(self, rows: np.ndarray | slice) -> "Surroundings":
        return Surroundings(*(values[..., rows] for values in vars(self).values()))

    def union(self) -> np.ndarray:
        """Neighbours of either end, other than the two; at least 1."""
        either = self.neighbours.sum(axis=0, dtype=np.int64) - self.common - 2 * (self.overlap > 0)
        return np.maximum(either, np.maximum(self.common, 1))


class DistinctEnds:
    """The distinct ends of some pairs: pair i joins `ids[first[i]]` and `ids[second[i]]`."""

    def __init__(self, spec: TaskSpec, hypergraph: Hypergraph, left: np.ndarray, right: np.ndarray) -> None:
        links, ends = spec.links(hypergraph)
        used = np.zeros(len(links), np.bool_)
        used[left] = used[right] = True
        ids = np.flatnonzero(used)
        place = np.empty(len(links), links.indices.dtype)
        place[ids] = np.arange(len(ids))
        self.links, self.ends, self.ids, self.first, self.second = links, ends, ids, place[left], place[right]
        parts = chunks(max(len(ids), 1), 1 << 20)
        self.loads = np.concatenate([_loads(links, ends, ids[part]) for part in parts], axis=1)

    def compared(self, budget: int) -> np.ndarray:
        """3 x pairs: the overlap, the common neighbours and the product of the two ends' walks.

        Pairs are grouped by their heavier end, so a hub's neighbours are marked once.
        """
        visits, first, second, count = self.loads[0], self.first, self.second, len(self.first)
        swap = visits[first] < visits[second]
        heavy, light = np.where(swap, second, first), np.where(swap, first, second)
        cutoffs = _cutoffs(visits, heavy, light, len(self.links), budget)
        order = np.sort(heavy.astype(np.int64) * count + np.arange(count)) % max(count, 1)

        def arguments(part: slice) -> tuple[np.ndarray, ...]:
            one, other = heavy[order[part]], light[order[part]]
            return self.ids[one], self.ids[other], cutoffs[one]

        result = np.empty((3, count), np.int64)
        result[:, order] = _in_threads(compare, self.links, self.ends, count, arguments)
        return result


def surroundings(
    spec: TaskSpec, hypergraph: Hypergraph, left: np.ndarray, right: np.ndarray, budget: int
) -> Surroundings:
    """Neighbour counts are exact if they take at most `budget` visits; if not, hubs get estimates."""
    pairs = DistinctEnds(spec, hypergraph, left, right)
    overlap, common, products = pairs.compared(budget)
    links, ends, ids, loads = pairs.links, pairs.ends, pairs.ids, pairs.loads
    everyone = np.arange(len(ids))
    cutoffs = _cutoffs(loads[0], everyone, everyone, len(links), budget)
    neighbours, squares, couples, most, total, octaves, inside = _in_threads(
        describe, links, ends, len(ids), lambda part: (ids[part], cutoffs[part])
    )
    norms = np.sqrt(np.maximum(squares, 1))  # IEEE 754 fixes every bit of a root, a product and a quotient.
    diffusion = products / (norms[pairs.first] * norms[pairs.second])
    lengths = links.lengths(ids).astype(np.int64)
    integer = np.promote_types(links.indptr.dtype, ends.indptr.dtype)
    counts = [values.astype(integer) for values in (neighbours, lengths, *loads[:3])]
    means = [
        (values / np.maximum(among, 1)).astype(np.float32)
        for values, among in [
            (loads[3], UNIT * lengths),
            (couples, lengths * (lengths - 1)),
            (most, lengths),
            (octaves, total),
            (inside, total),
        ]
    ]

    def both(values: np.ndarray) -> np.ndarray:
        one, other = values[pairs.first], values[pairs.second]
        return np.stack([np.minimum(one, other), np.maximum(one, other)])

    return Surroundings(overlap, common, diffusion, *map(both, counts + means))


def _loads(links: Rows, ends: Rows, ids: np.ndarray) -> np.ndarray:
    """4 x ids: the sum, least and greatest of each end's loads, and the sum of `UNIT` over them; or 0."""
    rows = links.take(ids)
    loads, linked = ends.lengths(rows.indices).astype(np.int64), rows.lengths() > 0
    result = np.zeros((4, len(ids)), np.int64)
    reductions = (np.add, loads), (np.minimum, loads), (np.maximum, loads), (np.add, UNIT // loads)
    for row, (reduction, values) in zip(result, reductions, strict=True):
        row[linked] = reduction.reduceat(values, rows.indptr[:-1][linked])
    return result


def _cutoffs(visits: np.ndarray, heavy: np.ndarray, light: np.ndarray, width: int, budget: int) -> np.ndarray:
    """For each end, the id below which its neighbours are visited.

    Ids are shuffled and rows ascend, so those neighbours are a uniform sample, and cheap to reach.
    """
    stride = len(heavy) // 10_000 + 1
    larger, smaller = np.maximum(visits[heavy[::stride]], 1), visits[light[::stride]]
    allowed = 1 << 24
    while allowed > _FEWEST_VISITS:
        scanned = stride * (smaller * np.minimum(larger, allowed) // larger).sum()
        if scanned <= budget and scanned + np.minimum(visits, allowed).sum() <= budget:
            break
        allowed, budget = allowed // 2, min(budget, SAMPLING_BUDGET)
    return np.clip(width * allowed // np.maximum(visits, 1), 1, width)


def _in_threads(
    kernel: Callable[..., np.ndarray],
    links: Rows,
    ends: Rows,
    count: int,
    arguments: Callable[[slice], tuple[np.ndarray, ...]],
) -> np.ndarray:
    """The `count` columns that `kernel` gives, made part by part."""
    # One signature, hence one compilation, serves mapped and fresh arrays alike.
    arrays = [array.view() for array in (links.indptr, links.indices, ends.indptr, ends.indices)]
    for array in arrays:
        array.flags.writeable = False

    def run(part: slice) -> np.ndarray:
        table = np.zeros((1 << len(links).bit_length(), 4), np.int32)  # Only hubs touch much of these.
        visited = np.empty((len(ends.indices), 2), np.int32)
        return kernel(Links(*arrays), *arguments(part), table, visited)

    with ThreadPoolExecutor(_WORKERS) as pool:
        parts = chunks(max(count, 1), min(max(-(-count // _WORKERS), 1 << 12), 1 << 21))
        return np.concatenate(list(pool.map(run, parts)), axis=1)
