"""The compiled loops that find a query's shortlist, by a walk and by its words, with bounded work."""

from math import log, sqrt
from typing import NamedTuple

import numpy as np

from hyperbench.methods.shared.tally import best, compiled
from hyperbench.support.prefetch import prefetch
from hyperbench.tasks.shortcuts.neighbour_kernels import Links

WORK = 2**14
"""The most incidences that one step reads. A walk's mass is 1, and goes nowhere in parts below 1 / WORK."""
SAMPLE = 256
"""The most nodes that stand for a hyperedge."""
HOPS = 3
"""The hyperedges that a walk passes through between a query and a candidate."""
FAINT = 1 / (16 * WORK)
"""A mass on a node that is as good as none."""
_PLACES = SAMPLE + (HOPS + 4) * WORK
_BY_WORDS = HOPS + 1
"""The column of `mass` after the walk's."""


class Words(NamedTuple):
    """Nodes x words with unit rows, as CSR and as CSC."""

    starts: np.ndarray
    words: np.ndarray
    weights: np.ndarray
    word_starts: np.ndarray
    nodes: np.ndarray
    node_weights: np.ndarray


class Reached(NamedTuple):
    """The nodes, or the hyperedges, that one query has reached. Place 0 stands for all others."""

    place: np.ndarray
    ids: np.ndarray
    mass: np.ndarray
    used: np.ndarray

    @classmethod
    def none(cls, width: int) -> "Reached":
        mass = np.zeros((_PLACES, HOPS + 2), np.float32)
        return cls(np.zeros(width, np.int32), np.zeros(_PLACES, np.int64), mass, np.ones(1, np.int64))


class Scratch(NamedTuple):
    """One thread's, all zero between queries."""

    nodes: Reached
    hyperedges: Reached
    shared: np.ndarray
    words: np.ndarray

    @classmethod
    def empty(cls, nodes: int, hyperedges: int, words: int) -> "Scratch":
        table = np.zeros((words, 2), np.float32)
        return cls(Reached.none(nodes), Reached.none(hyperedges), np.zeros(hyperedges, np.int32), table)


@compiled
def word_norms(graph: Links, words: Words, hyperedges: np.ndarray) -> np.ndarray:
    """The length of the sum of each one's nodes' words."""
    norms, table = np.zeros(len(hyperedges), np.float32), np.zeros(len(words.word_starts), np.float32)
    for row, hyperedge in enumerate(hyperedges):
        own, total = sample(graph, hyperedge), 0.0
        for node in own:
            for at in range(words.starts[node], words.starts[node + 1]):
                table[words.words[at]] += words.weights[at]
        for node in own:
            for at in range(words.starts[node], words.starts[node + 1]):
                total += table[words.words[at]] ** 2
                table[words.words[at]] = 0
        norms[row] = sqrt(total)
    return norms


@compiled
def walk_squares(graph: Links, queries: np.ndarray, scratch: Scratch) -> np.ndarray:
    """Queries x `HOPS`: the log of the mass that each one's walk would put on its twin, over `FAINT`."""
    out, bits = np.empty((len(queries), HOPS), np.float32), np.zeros(WORK + 2, np.uint64)
    for row, query in enumerate(queries):
        own = sample(graph, query)
        walk(graph, query, own, 1, scratch.nodes, scratch.hyperedges, bits)
        for hop, square in enumerate(meeting(graph, len(own), scratch.nodes, scratch.hyperedges)):
            out[row, hop] = log(square / FAINT)
        forget(scratch.nodes)
        forget(scratch.hyperedges)
    return out


@compiled
def sample(graph: Links, hyperedge: int) -> np.ndarray:
    start, stop = graph.link_starts[hyperedge], graph.link_starts[hyperedge + 1]
    return graph.links[start : stop : max(1, -((start - stop) // SAMPLE))]


@compiled
def place_of(reached: Reached, item: int) -> int:
    place = reached.place[item]
    if place == 0:
        place = reached.place[item] = reached.used[0]
        reached.ids[place] = item
        reached.used[0] += 1
    return place


@compiled
def forget(reached: Reached) -> None:
    for item in reached.ids[1 : reached.used[0]]:
        reached.place[item] = 0
    reached.mass[: reached.used[0]] = 0
    reached.used[0] = 1


@compiled
def _push(
    starts: np.ndarray, items: np.ndarray, source: Reached, old: int, target: Reached, new: int, first: int
) -> None:
    """Spread column `old` of the places from `first` on, evenly over their rows, into column `new`."""
    place, ids, mass, count = target.place, target.ids, target.mass, target.used[0]
    # Ids are shuffled, so each read misses the cache. A pass asks for all that the next one will read.
    places = first + np.flatnonzero(source.mass[first : source.used[0], old] * WORK >= 1)
    bounds, spreading = np.empty((len(places), 2), np.int64), 0
    for at in places:
        prefetch(starts, source.ids[at])
    for at in places:
        start, stop = starts[source.ids[at]], starts[source.ids[at] + 1]
        prefetch(items, start)
        places[spreading], bounds[spreading, 0], bounds[spreading, 1] = at, start, stop
        spreading += source.mass[at, old] / (stop - start) * WORK >= 1
    for row in range(spreading):
        for entry in range(bounds[row, 0], bounds[row, 1]):
            prefetch(place, items[entry])
    for row in range(spreading):
        part = source.mass[places[row], old] / (bounds[row, 1] - bounds[row, 0])
        for entry in range(bounds[row, 0], bounds[row, 1]):
            item = items[entry]
            fresh = place[item] == 0  # No branch, which could not be predicted.
            at = place[item] + fresh * count
            place[item], ids[count], count = at, item, count + fresh
            mass[at, new] += part
    target.used[0] = count


@compiled
def walk(
    graph: Links,
    query: int,
    own: np.ndarray,
    hops: int,
    nodes: Reached,
    hyperedges: Reached,
    bits: np.ndarray,
) -> None:
    """A random walk from the query that never returns to it. `bits` marks its nodes in each neighbour."""
    for index, node in enumerate(own):
        place_of(nodes, node)
        start, stop = graph.end_starts[node], graph.end_starts[node + 1]
        if stop - start <= WORK // len(own):
            for other in graph.ends[start:stop]:
                if other != query:
                    place = place_of(hyperedges, other)
                    hyperedges.mass[place, 0] += 1 / (stop - start - 1) / len(own)
                    bits[place] |= np.uint64(1) << np.uint64(index % 64)
    for hop in range(hops):
        _push(graph.link_starts, graph.links, hyperedges, hop, nodes, hop, 1)
        _push(graph.end_starts, graph.ends, nodes, hop, hyperedges, hop + 1, len(own) + 1)


@compiled
def meeting(graph: Links, own: int, nodes: Reached, hyperedges: Reached) -> tuple[float, float, float]:
    """Two walks that meet halfway make one of twice the length, so these normalise each hop to a cosine."""
    first = second = third = FAINT
    for hyperedge in hyperedges.ids[1 : hyperedges.used[0]]:
        prefetch(graph.link_starts, hyperedge)
    for place in range(1, hyperedges.used[0]):
        if hyperedges.mass[place, 0] or hyperedges.mass[place, 1]:
            size = graph.link_starts[hyperedges.ids[place] + 1] - graph.link_starts[hyperedges.ids[place]]
            first += hyperedges.mass[place, 0] ** 2 / size
            third += hyperedges.mass[place, 1] ** 2 / size
    for place in range(own + 1, nodes.used[0]):
        if nodes.mass[place, 0]:
            degree = graph.end_starts[nodes.ids[place] + 1] - graph.end_starts[nodes.ids[place]]
            second += nodes.mass[place, 0] ** 2 / degree
    return first, second, third


@compiled
def add_words(words: Words, own: np.ndarray, table: np.ndarray) -> np.ndarray:
    """The query's words. `table` gets each one's summed weight, and its rarity."""
    terms = np.empty(sum([words.starts[node + 1] - words.starts[node] for node in own]), np.int64)
    count = 0
    for node in own:
        for at in range(words.starts[node], words.starts[node + 1]):
            terms[count] = words.words[at]
            count += table[words.words[at], 0] == 0
            table[words.words[at], 0] += words.weights[at]
    for term in terms[:count]:
        table[term, 1] = sqrt(table[term, 0] / (words.word_starts[term + 1] - words.word_starts[term]))
    return terms[:count]


@compiled
def follow_words(
    graph: Links, words: Words, terms: np.ndarray, table: np.ndarray, nodes: Reached, hyperedges: Reached
) -> None:
    """The query's product with each hyperedge, over the words that weigh most for what they cost."""
    work, total = WORK // 4, 0.0
    worth = np.array([table[term, 0] * table[term, 1] for term in terms])
    for term in terms[np.argsort(-worth)]:
        start, stop = words.word_starts[term], words.word_starts[term + 1]
        if stop - start <= work:
            work -= stop - start
            for at in range(start, stop):
                nodes.mass[place_of(nodes, words.nodes[at]), _BY_WORDS] += (
                    table[term, 0] * words.node_weights[at]
                )
                total += table[term, 0] * words.node_weights[at]
    for place in range(1, nodes.used[0]):
        value, node = nodes.mass[place, _BY_WORDS], nodes.ids[place]
        if value > 0 and value * WORK >= total * (graph.end_starts[node + 1] - graph.end_starts[node]):
            for at in range(graph.end_starts[node], graph.end_starts[node + 1]):
                hyperedges.mass[place_of(hyperedges, graph.ends[at]), _BY_WORDS] += value


@compiled
def shortlist(
    graph: Links,
    query: int,
    neighbours: int,
    norms: np.ndarray,
    eligible: np.ndarray,
    by_words: int,
    scratch: Scratch,
    out: np.ndarray,
) -> int:
    """The best by the walk, then the best of the rest by words. None shares a node with the query."""
    ids, mass = scratch.hyperedges.ids, scratch.hyperedges.mass
    walked, worded = np.zeros((2, scratch.hyperedges.used[0]), np.float32)
    for place in range(neighbours + 1, len(walked)):
        other = ids[place]
        if eligible[other] and other != query:
            size = graph.link_starts[other + 1] - graph.link_starts[other]
            walked[place] = (mass[place, 1] + mass[place, 2] + mass[place, 3]) / sqrt(size * sqrt(size))
            worded[place] = mass[place, _BY_WORDS] / max(norms[other], 1e-9)
    nodes = graph.links[graph.link_starts[query] : graph.link_starts[query + 1]]
    for node in nodes if len(nodes) > SAMPLE else nodes[:0]:  # The neighbours that its sample missed.
        if graph.end_starts[node + 1] - graph.end_starts[node] <= SAMPLE:
            for other in graph.ends[graph.end_starts[node] : graph.end_starts[node + 1]]:
                walked[scratch.hyperedges.place[other]] = worded[scratch.hyperedges.place[other]] = 0
    chosen = best(walked, len(out) - by_words)
    worded[chosen] = 0
    count = 0
    for place in np.concatenate((chosen, best(worded, len(out) - len(chosen)))):
        theirs = graph.links[graph.link_starts[ids[place]] : graph.link_starts[ids[place] + 1]]
        if not _meet(nodes, theirs):  # In a hub, which was passed over.
            out[count], count = ids[place], count + 1
    return count


@compiled
def _meet(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether two ascending arrays share a value."""
    few, many = (one, other) if len(one) < len(other) else (other, one)
    return bool(np.any(many[np.minimum(np.searchsorted(many, few), len(many) - 1)] == few))
