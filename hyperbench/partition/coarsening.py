"""Shrinking a hypergraph: size-capped label propagation, then one node for each cluster."""

import numpy as np

from hyperbench.hypergraph import Rows
from hyperbench.partition.level import AHEAD, Level, look_ahead
from hyperbench.support import draws
from hyperbench.support.jit import cached_njit
from hyperbench.support.prefetch import prefetch

ROUNDS = 3
WINDOW = 8
"""The members that a node looks at in one hyperedge, which keeps large hyperedges linear."""


def coarsen(level: Level, cap: int) -> tuple[Level, np.ndarray]:
    """A coarser level whose nodes weigh at most `cap`, and the coarse node of each node."""
    clusters = _clusters(level, cap)
    node_weights = np.bincount(clusters, level.node_weights).astype(np.int32)
    starts, members = np.zeros_like(level.member_starts), np.empty_like(level.members)
    weights = np.zeros_like(level.hyperedge_weights)
    table = np.full(2 << len(weights).bit_length(), -1, starts.dtype)
    marks = np.full((len(node_weights), 2), -1, np.int64)
    marks[:, 0] = draws.bits(np.arange(len(marks)), "coarsen").view(np.int64)
    count = _contract(level, clusters, marks, table, starts, members, weights)
    del table, marks
    rows = Rows(starts[: count + 1], members[: starts[count]], len(node_weights))
    return Level.of(rows, rows.transpose(), node_weights, weights[:count]), clusters


def _clusters(level: Level, cap: int) -> np.ndarray:
    """Consecutive cluster ids."""
    count = len(level.node_weights)
    clusters, favourites = np.arange(count, dtype=np.int32), np.full(count, count, np.int32)
    loads = level.node_weights.copy()
    for round_ in range(ROUNDS):
        _propagate(level, clusters, loads, favourites, cap, round_)
    _group_leftovers(level.node_weights, clusters, loads, favourites, cap)
    used = np.zeros(count, np.bool_)
    used[clusters] = True
    return (np.cumsum(used, dtype=np.int32) - 1)[clusters]


@cached_njit(nogil=True)
def _propagate(
    level: Level, clusters: np.ndarray, loads: np.ndarray, favourites: np.ndarray, cap: int, round_: int
) -> None:
    """Each node in turn joins the cluster with room that its hyperedges tie it to most, a tie in a
    hyperedge counting weight / (size - 1). `favourites` gets the best cluster, with room or not."""
    starts, members, membership_starts, memberships, node_weights, weights = level
    limit = 4096
    neighbours, ties = np.empty(limit + WINDOW, np.int32), np.empty(limit + WINDOW, np.float32)
    keys, ratings = np.full(8 * limit, -1, np.int32), np.zeros(8 * limit, np.float32)
    for node in range(len(clusters)):
        found = 0
        for position in range(membership_starts[node], membership_starts[node + 1]):
            look_ahead(position, memberships, starts, weights, members)
            hyperedge = memberships[position]
            start, size = starts[hyperedge], starts[hyperedge + 1] - starts[hyperedge]
            if size > WINDOW:
                start += (node * 40503 + round_ * WINDOW) % (size - WINDOW + 1)
            tie = weights[hyperedge] / max(size - 1, 1)
            for other in members[start : start + min(size, WINDOW)]:
                if other != node:
                    prefetch(clusters, other)
                    neighbours[found], ties[found] = other, tie
                    found += 1
            if found >= limit:
                break
        mask = 63
        while mask < 3 * found:
            mask = 2 * mask + 1
        distinct = 0
        for index in range(found):
            cluster = clusters[neighbours[index]]
            slot = (cluster * 2654435761 >> 12) & mask
            while keys[slot] != cluster and keys[slot] >= 0:
                slot = (slot + 1) & mask
            if keys[slot] < 0:
                prefetch(loads, cluster)
                keys[slot], neighbours[distinct] = cluster, slot
                distinct += 1
            ratings[slot] += ties[index]
        own = best = clusters[node]
        loads[own] -= node_weights[node]
        best_rating = top_rating = 0.0
        for slot in neighbours[:distinct]:
            cluster, rating = keys[slot], ratings[slot]
            keys[slot], ratings[slot] = -1, 0
            if rating > top_rating:
                favourites[node], top_rating = cluster, rating
            better = rating > best_rating or (rating == best_rating and cluster == own)
            if better and loads[cluster] + node_weights[node] <= cap:
                best, best_rating = cluster, rating
        clusters[node] = best
        loads[best] += node_weights[node]


@cached_njit(nogil=True)
def _group_leftovers(
    node_weights: np.ndarray, clusters: np.ndarray, loads: np.ndarray, favourites: np.ndarray, cap: int
) -> None:
    """Join lone nodes that share a favourite, or have none: a hub's leaves, and finished components."""
    groups = np.full(len(clusters) + 1, -1, np.int32)
    for node in range(len(clusters)):
        weight, group = node_weights[node], groups[favourites[node]]
        if loads[clusters[node]] != weight:
            continue
        if group >= 0 and loads[group] + weight <= cap:
            loads[clusters[node]] -= weight
            loads[group] += weight
            clusters[node] = group
        else:
            groups[favourites[node]] = clusters[node]


@cached_njit(nogil=True)
def _contract(
    level: Level,
    clusters: np.ndarray,
    marks: np.ndarray,
    table: np.ndarray,
    starts: np.ndarray,
    members: np.ndarray,
    weights: np.ndarray,
) -> int:
    """Fill the coarse hyperedges and count them. Those inside one cluster go, and equal ones add up.

    A cluster's `marks` are its hash and the last hyperedge that held it.
    """
    count = 0
    for hyperedge in range(len(weights)):
        end, signature = starts[count], 0
        for position in range(level.member_starts[hyperedge], level.member_starts[hyperedge + 1]):
            if position + 2 * AHEAD < len(members):
                prefetch(clusters, level.members[position + 2 * AHEAD])
                prefetch(marks, clusters[level.members[position + AHEAD]])
            cluster = clusters[level.members[position]]
            if marks[cluster, 1] != hyperedge:
                marks[cluster, 1], members[end] = hyperedge, cluster
                signature ^= marks[cluster, 0]
                end += 1
        size = end - starts[count]
        if size < 2:
            continue
        slot = signature & (len(table) - 1)
        while table[slot] >= 0:
            position, stop = starts[table[slot]], starts[table[slot] + 1]
            if stop - position == size:
                while position < stop and marks[members[position], 1] == hyperedge:
                    position += 1
                if position == stop:
                    break
            slot = (slot + 1) & (len(table) - 1)
        if table[slot] < 0:
            table[slot] = count
            count += 1
            starts[count] = end
        weights[table[slot]] += level.hyperedge_weights[hyperedge]
    return count
