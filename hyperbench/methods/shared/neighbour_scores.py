"""Exact products of two ends' vectors of neighbours, for one query at a time.

A neighbour of an end is another end that shares a link with it: hyperedges that share a node, or nodes that
share a hyperedge.
"""

import threading
from math import sqrt

import numpy as np

from hyperbench.hypergraph import Rows
from hyperbench.methods.shared.tally import as_links, compiled, tally
from hyperbench.tasks.shortcuts.neighbour_kernels import Links

_HUB = 64
"""A link of more ends than this is read once for the neighbours that have it, and not once for each."""


class NeighbourScores:
    """Counts of common neighbours, or the cosine of vectors of sqrt(links shared with k / links of k).

    Threads may share it. Each then holds 16 bytes for an end, whatever the hubs.
    """

    def __init__(self, links: Rows, ends: Rows, *, weighted: bool) -> None:
        self._graph, self._weighted, self._local = as_links(links, ends), weighted, threading.local()
        if weighted:
            matrix, lengths = links.matrix(np.float64), links.lengths()
            self._norms = np.sqrt((matrix @ (matrix.T @ (1 / lengths.clip(1))) - 1).clip(1e-30))

    def __call__(self, query: int, *, disjoint: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The other ends that score above zero, in no order, and their float32 scores.

        `disjoint` leaves out those that share a link with the query.
        """
        if not hasattr(self._local, "scratch"):
            size = len(self._graph.link_starts)
            self._local.scratch = np.zeros(size, np.int32), np.zeros(size), np.empty(size, np.int32)
        ids, scores = _products(self._graph, int(query), self._weighted, disjoint, *self._local.scratch)
        if self._weighted:
            scores /= self._norms[ids] * self._norms[query]
        return ids, scores.astype(np.float32)


@compiled
def _products(
    graph: Links,
    query: int,
    weighted: bool,
    disjoint: bool,
    shared: np.ndarray,
    sums: np.ndarray,
    found: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """For each end c, the sum over the query's neighbours k of weight(k) x f(links that k and c share).

    `shared` counts the ends of a stack of links, which holds each neighbour's in turn. When a link is popped,
    its ends gain its step in f, times the weight of all the neighbours that had it there. Neighbours are
    sorted by their hubs, which go in first and so stay for many.
    """
    own = graph.links[graph.link_starts[query] : graph.link_starts[query + 1]]
    neighbours = found[: tally(graph, query, own, len(shared), shared, found)].copy()
    lengths = graph.link_starts[neighbours + 1] - graph.link_starts[neighbours]
    weights = np.sqrt(shared[neighbours].astype(np.float64)) / lengths if weighted else np.ones(len(lengths))
    shared[neighbours] = 0
    room = lengths.max() + 2 if len(lengths) else 2
    stack, held, links = np.empty(room, np.int64), np.zeros(room), np.empty(room, np.int64)
    keys = np.empty(len(neighbours), np.int64)
    for at, neighbour in enumerate(neighbours):
        hubs = _hubs_first(graph, neighbour, links)
        keys[at] = ((links[0] + 1) << 32 if hubs else 0) + (links[1] + 1 if hubs > 1 else 0)

    order, depth, count = np.argsort(keys, kind="mergesort"), 0, 0
    for turn in range(len(order) + 1):
        length = same = 0
        if turn < len(order):
            length = lengths[order[turn]]
            _hubs_first(graph, neighbours[order[turn]], links)
        while same < min(depth, length) and stack[same] == links[same]:
            same += 1
        for level in range(depth, same, -1):
            weight, held[level] = held[level], 0
            held[level - 1] += weight
            for at in range(graph.end_starts[stack[level - 1]], graph.end_starts[stack[level - 1] + 1]):
                end = graph.ends[at]
                shared[end] -= 1
                if weighted or shared[end] == 0:
                    found[count] = end
                    count += sums[end] == 0
                    sums[end] += weight * (sqrt(shared[end] + 1.0) - sqrt(shared[end] + 0.0))
        for level in range(same, length):
            stack[level] = links[level]
            for at in range(graph.end_starts[links[level]], graph.end_starts[links[level] + 1]):
                shared[graph.ends[at]] += 1
        depth = length
        if turn < len(order):
            held[depth] += weights[order[turn]]

    for at, neighbour in enumerate(neighbours):  # No end is its own neighbour.
        itself = weights[at] * (sqrt(lengths[at] + 0.0) if weighted else 1)
        rest = sums[neighbour] - itself
        sums[neighbour] = 0 if disjoint or rest < 1e-10 * itself else rest
    sums[query] = 0
    ids = found[:count][sums[found[:count]] > 0]
    scores = sums[ids]
    sums[ids] = 0
    return ids, scores


@compiled
def _hubs_first(graph: Links, end: int, out: np.ndarray) -> int:
    """Write the end's links, starting with its hubs from the largest down. Returns how many are hubs."""
    hubs, last = 0, graph.link_starts[end + 1] - graph.link_starts[end] - 1
    for at in range(graph.link_starts[end], graph.link_starts[end + 1]):
        link = graph.links[at]
        if graph.end_starts[link + 1] - graph.end_starts[link] > _HUB:
            out[hubs], hubs = link, hubs + 1
        else:
            out[last], last = link, last - 1
    if hubs > 1:
        some = out[:hubs]
        some[:] = some[np.argsort(graph.end_starts[some] - graph.end_starts[some + 1], kind="mergesort")]
    return hubs
