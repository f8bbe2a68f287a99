"""Improving partitions by moving one node at a time.

km1 is flat: a hyperedge notices only its last member to leave a partition. So the first rounds use a smooth
cost, 1 - q^n for n members in a partition (Kabiljo et al., Social Hash Partitioner, 2017); q = 0 is km1.
A hard cap alone would freeze a full partition. So it charges rent, and nodes that gain little there leave.
"""

import numpy as np
from numba import njit

from hyperbench.partition.level import AHEAD, Level, look_ahead
from hyperbench.support.jit import cached_njit
from hyperbench.support.prefetch import prefetch

SMOOTHING = (0.6, 0.5, 0.4, 0.25, 0.1, 0.0)
"""q in each round."""
RENT = 16.0
"""The price, in hyperedges, of a place for one node in a full partition."""
RAMP = 0.001
"""The rent falls by a factor of e with each such share of the partition that is free."""
WIDEST = 32
"""A hyperedge that touches more partitions than this is costly to read and says little, so it has no vote."""


def refine(level: Level, parts: np.ndarray, count: int, least: int, most: int) -> None:
    """Move nodes in `parts`, never taking a partition's weight below `least` or above `most`."""
    # Each hyperedge lists (partition, members there) in its own rows; a count of 0 ends the list early.
    spans = np.zeros((len(level.members), 2), np.int32)
    _fill(level, parts, spans, count)
    loads = np.bincount(parts, level.node_weights, count).astype(np.int64)
    for q in SMOOTHING:
        _move(level, parts, spans, loads, 1 - q ** np.arange(16.0), least, most)


@cached_njit(nogil=True)
def _fill(level: Level, parts: np.ndarray, spans: np.ndarray, count: int) -> None:
    rows = np.full(count, -1)
    for hyperedge in range(len(level.hyperedge_weights)):
        start = end = level.member_starts[hyperedge]
        for position in range(start, level.member_starts[hyperedge + 1]):
            if position + 2 * AHEAD < len(spans):
                prefetch(parts, level.members[position + 2 * AHEAD])
            part = parts[level.members[position]]
            if rows[part] < start:
                rows[part], spans[end, 0] = end, part
                end += 1
            spans[rows[part], 1] += 1


@cached_njit(nogil=True)
def _move(
    level: Level,
    parts: np.ndarray,
    spans: np.ndarray,
    loads: np.ndarray,
    pull: np.ndarray,
    least: int,
    most: int,
) -> None:
    """One round. `pull[n]` is what a hyperedge saves if a node joins n of its members instead of none."""
    starts, _, membership_starts, memberships, node_weights, weights = level
    scores, candidates = np.zeros(len(loads)), np.empty(len(loads) + 1, np.int32)
    ramp = max(0.25, most * RAMP)
    rents = RENT * np.exp((loads - most) / ramp)
    for node in range(len(parts)):
        own, weight, found = parts[node], node_weights[node], 0
        if loads[own] - weight < least:
            continue
        staying = 0.0
        for position in range(membership_starts[node], membership_starts[node + 1]):
            look_ahead(position, memberships, starts, weights, spans)
            hyperedge = memberships[position]
            start, stop = starts[hyperedge], starts[hyperedge + 1]
            if stop - start > WIDEST and spans[start + WIDEST, 1]:
                continue
            for row in range(start, stop):
                part, members = spans[row, 0], spans[row, 1]
                if members == 0:
                    break
                if part == own:
                    staying += weights[hyperedge] * pull[min(members - 1, len(pull) - 1)]
                else:
                    candidates[found] = part
                    found += scores[part] == 0
                    scores[part] += weights[hyperedge] * pull[min(members, len(pull) - 1)]
        anywhere = node % len(loads)  # A way out for a node whose neighbours are all in full partitions.
        candidates[found] = anywhere
        found += scores[anywhere] == 0 and anywhere != own
        growth = np.exp(min(weight / ramp, 50.0))
        best, best_score = own, staying - rents[own] * weight
        for part in candidates[:found]:
            score = scores[part] - rents[part] * growth * weight
            scores[part] = 0
            if score > best_score and loads[part] + weight <= most:
                best, best_score = part, score
        if best != own:
            for hyperedge in memberships[membership_starts[node] : membership_starts[node + 1]]:
                _shift(spans, starts[hyperedge], starts[hyperedge + 1], own, best)
            parts[node] = best
            loads[own] -= weight
            loads[best] += weight
            for part in (own, best):
                rents[part] = RENT * np.exp((loads[part] - most) / ramp)


@njit(inline="always")
def _shift(spans: np.ndarray, start: int, stop: int, source: int, target: int) -> None:
    """Record, in one hyperedge's list, that a member went from `source` to `target`."""
    old = new = -1
    end = start
    while end < stop and spans[end, 1]:
        if spans[end, 0] == source:
            old = end
        elif spans[end, 0] == target:
            new = end
        end += 1
    spans[old, 1] -= 1
    if new < 0:
        new = end if spans[old, 1] else old
        spans[new, 0] = target
    spans[new, 1] += 1
    if spans[old, 1] == 0:
        spans[old, 0], spans[old, 1] = spans[end - 1, 0], spans[end - 1, 1]
        spans[end - 1, 1] = 0
