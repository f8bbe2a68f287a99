"""The compiled loops behind `neighbours`, whose words they use. Their integers go into digests."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from hyperbench.support.jit import cached_njit
from hyperbench.support.prefetch import prefetch

UNIT = 1 << 12
"""The fixed-point 1 of a walk's weights."""
_END, _GROUP, _PAIR, _WEIGHT = range(4)
"""A slot of the table: an end, the last group and pair that reached it, and the group's weight there."""
_SHARED = _PAIR
"""With no pairs, that column counts the links that the end shares with the group."""
_EARLY = 24
"""The links of an end that are asked for ahead of time."""


class Links(NamedTuple):
    link_starts: np.ndarray
    links: np.ndarray
    end_starts: np.ndarray
    ends: np.ndarray


@cached_njit(nogil=True)
def compare(
    graph: Links,
    heavy: np.ndarray,
    light: np.ndarray,
    cutoffs: np.ndarray,
    table: np.ndarray,
    visited: np.ndarray,
) -> np.ndarray:
    """3 x pairs: the overlap, common neighbours and product of walks. Pairs with one heavy end are a group.

    A group's neighbours go into the start of the hash `table`, which so stays in cache.
    """
    link_starts, links, width = graph.link_starts, graph.links, len(graph.link_starts) - 1
    result = np.empty((3, len(heavy)), np.int64)
    group = mask = count = 0
    for pair in range(len(heavy)):
        one, other, cutoff = heavy[pair], light[pair], cutoffs[pair]
        _look_ahead(graph, light, pair)
        if pair == 0 or one != heavy[pair - 1]:
            _look_ahead(graph, heavy, pair)
            group, count = group + 1, _visit(graph, one, cutoff, visited)
            mask = _mask(table, count)
            for at in range(count):
                _enter(table, mask, group, visited[at, 0], visited[at, 1])
        common = shared = product = 0
        for at in range(_visit(graph, other, cutoff, visited)):
            end = visited[at, 0]
            slot = _find(table, mask, group, end)
            if table[slot, _GROUP] == group:
                prefetch(link_starts, end)
                common += (table[slot, _PAIR] != pair + 1) & (end != one) & (end != other)
                table[slot, _PAIR], visited[shared, 0], visited[shared, 1] = pair + 1, slot, visited[at, 1]
                shared += 1
        for at in range(shared):
            slot = visited[at, 0]
            end = table[slot, _END]
            product += table[slot, _WEIGHT] // (link_starts[end + 1] - link_starts[end]) * visited[at, 1]
        result[0, pair] = _overlap(
            links, link_starts[one], link_starts[one + 1], link_starts[other], link_starts[other + 1]
        )
        result[1, pair] = common * width // cutoff
        result[2, pair] = product * (width // cutoff)
    return result


@cached_njit(nogil=True)
def describe(
    graph: Links, origins: np.ndarray, cutoffs: np.ndarray, table: np.ndarray, visited: np.ndarray
) -> np.ndarray:
    """7 x origins: the neighbours and the square of the walk; then, of the links shared with a neighbour,
    the ordered couples, the most, the total, the total by the neighbour's half-octave of links, and the total
    where it has no other link.
    """
    link_starts, width = graph.link_starts, len(graph.link_starts) - 1
    result = np.empty((7, len(origins)), np.int64)
    for index in range(len(origins)):
        origin, cutoff, group, found = origins[index], cutoffs[index], index + 1, 0
        _look_ahead(graph, origins, index)
        count = _visit(graph, origin, cutoff, visited)
        mask = _mask(table, count)
        for at in range(count):
            slot, new = _enter(table, mask, group, visited[at, 0], visited[at, 1])
            prefetch(link_starts, visited[at, 0])
            table[slot, _SHARED] = 1 if new else table[slot, _SHARED] + 1
            visited[found, 0] = slot
            found += new
        neighbours = square = couples = most = total = octaves = inside = 0
        for slot in visited[:found, 0]:
            end, shared, weight = table[slot, _END], table[slot, _SHARED], table[slot, _WEIGHT]
            links = link_starts[end + 1] - link_starts[end]
            square += weight // links * weight
            if end != origin:
                neighbours += 1
                couples += shared * (shared - 1)
                most = max(most, shared)
                total += shared
                octaves += shared * math.frexp(float(links) * links)[1]
                inside += shared * (shared == links)
        scale = width // cutoff
        result[0, index], result[1, index] = neighbours * width // cutoff, square * scale
        result[2:, index] = couples * scale, most, total, octaves, inside
    return result


@njit(inline="always")
def _look_ahead(graph: Links, coming: np.ndarray, at: int) -> None:
    """Prefetch for the next four ends, each one step further along the way to its neighbours."""
    if at + 4 < len(coming):
        link_starts, links, end_starts, ends = graph
        prefetch(link_starts, coming[at + 4])
        prefetch(links, link_starts[coming[at + 3]])
        first = link_starts[coming[at + 2]]
        for position in range(first, min(link_starts[coming[at + 2] + 1], first + _EARLY)):
            prefetch(end_starts, links[position])
        first = link_starts[coming[at + 1]]
        for position in range(first, min(link_starts[coming[at + 1] + 1], first + _EARLY)):
            prefetch(ends, end_starts[links[position]])


@njit(inline="always")
def _visit(graph: Links, origin: int, cutoff: int, visited: np.ndarray) -> int:
    """List the ends below `cutoff` on each link of `origin`, each with the link's weight, and count them."""
    link_starts, links, end_starts, ends = graph
    count = 0
    for position in range(link_starts[origin], link_starts[origin + 1]):
        start, stop = end_starts[links[position]], end_starts[links[position] + 1]
        weight = UNIT // (stop - start) + 1
        for at in range(start, stop):
            if ends[at] >= cutoff:
                break
            visited[count, 0], visited[count, 1] = ends[at], weight
            count += 1
    return count


@njit(inline="always")
def _mask(table: np.ndarray, count: int) -> int:
    mask = 0
    while mask < min(8 * count, len(table) - 1):
        mask = 2 * mask + 1
    return mask


@njit(inline="always")
def _enter(table: np.ndarray, mask: int, group: int, end: int, weight: int) -> tuple[int, bool]:
    """Add to the group's weight at `end`. Returns its slot, and whether that is new."""
    slot = _find(table, mask, group, end)
    known = table[slot, _GROUP] == group
    table[slot, _WEIGHT] = table[slot, _WEIGHT] * known + weight
    table[slot, _END], table[slot, _GROUP] = end, group
    return slot, not known


@njit(inline="always")
def _find(table: np.ndarray, mask: int, group: int, end: int) -> int:
    """The group's slot for `end`, or the free one that it would get."""
    slot = end * 40503 & mask
    while (table[slot, _GROUP] == group) & (table[slot, _END] != end):
        slot = (slot + 1) & mask
    return slot


@njit(inline="always")
def _overlap(links: np.ndarray, first: int, last: int, start: int, stop: int) -> int:
    """How many of `links[start:stop]` are in `links[first:last]`, which ascends."""
    overlap = 0
    for position in range(start, stop):
        low, high = first, last
        while low < high:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if links[middle] < links[position] else (low, middle)
        overlap += low < last and links[low] == links[position]
    return overlap
