"""The compiled loops that describe each pair of a query and a candidate, with bounded work.

Counts go through a root or a logarithm, so that a network meets them on a scale near 1.
"""

from math import lgamma, log, log1p, sqrt

import numpy as np

from hyperbench.methods.rerank.shortlist import (
    FAINT,
    HOPS,
    WORK,
    Reached,
    Scratch,
    Words,
    add_words,
    follow_words,
    forget,
    meeting,
    place_of,
    sample,
    shortlist,
    walk,
)
from hyperbench.methods.shared.tally import compiled, tally
from hyperbench.tasks.shortcuts.neighbour_kernels import Links

NEIGHBOURS, WALKS, WORDS = 24, 5 * HOPS, 8
"""The columns of each kind of evidence, in this order."""


@compiled
def describe(
    graph: Links,
    words: Words,
    norms: np.ndarray,
    eligible: np.ndarray,
    queries: np.ndarray,
    by_words: int,
    scratch: Scratch,
    shortlists: np.ndarray,
    evidence: np.ndarray,
) -> None:
    """Fill the start of each query's row of `shortlists`, and of `evidence`. `norms` are `word_norms`."""
    nodes, hyperedges, shared, table = scratch
    found, bits = np.empty(WORK + 1, np.int64), np.zeros(WORK + 2, np.uint64)
    counts = np.zeros(WORK + 2, np.int32)
    for row, query in enumerate(queries):
        own = sample(graph, query)
        # The query's neighbours take the first places.
        count = tally(graph, query, own, WORK // max(len(own), 1), shared, found)
        for other in found[:count]:
            counts[place_of(hyperedges, other)], shared[other] = shared[other], 0
        walk(graph, query, own, HOPS, nodes, hyperedges, bits)
        squares = meeting(graph, len(own), nodes, hyperedges)
        terms = add_words(words, own, table)
        if by_words:
            follow_words(graph, words, terms, table, nodes, hyperedges)
        listed = shortlist(graph, query, count, norms, eligible, by_words, scratch, shortlists[row])
        mine = counts[: count + 1]
        summary = _summarise(graph, own, hyperedges.ids[1 : count + 1], mine[1:])
        for column in range(listed):
            other, out = shortlists[row, column], evidence[row, column]
            theirs = sample(graph, other)
            _compare_neighbours(graph, other, theirs, len(own), mine, summary, bits, scratch, found, out)
            _compare_walks(graph, theirs, nodes, squares, out[NEIGHBOURS:])
            if len(terms):
                _compare_words(
                    words, theirs, len(own), norms[query], norms[other], table, out[NEIGHBOURS + WALKS :]
                )
        for term in terms:
            table[term, 0] = table[term, 1] = 0
        bits[: count + 1] = 0
        forget(nodes)
        forget(hyperedges)


@compiled
def _summarise(graph: Links, own: np.ndarray, neighbours: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """Of one hyperedge alone, with `shared` nodes in each neighbour.

    The sums of shared / size and of shared x (shared - 1); the neighbours that share one node; and the mean
    and spread of its nodes' log degrees.
    """
    out = np.zeros(5)
    for at, other in enumerate(neighbours):
        out[0] += shared[at] / (graph.link_starts[other + 1] - graph.link_starts[other])
        out[1] += shared[at] * (shared[at] - 1)
        out[2] += shared[at] == 1
    for node in own:
        value = log(graph.end_starts[node + 1] - graph.end_starts[node])
        out[3] += value / len(own)
        out[4] += value * value / len(own)
    out[4] = sqrt(max(out[4] - out[3] ** 2, 0))
    return out


@compiled
def _compare_neighbours(
    graph: Links,
    other: int,
    theirs: np.ndarray,
    n: int,
    counts: np.ndarray,
    mine: np.ndarray,
    bits: np.ndarray,
    scratch: Scratch,
    found: np.ndarray,
    out: np.ndarray,
) -> None:
    """A neighbour of `size` nodes shares `a` of the query's `n`, and `b` of the candidate's `m`."""
    m, shared, place = len(theirs), scratch.shared, scratch.hyperedges.place
    found = found[: tally(graph, other, theirs, WORK // m, shared, found)]
    summary = _summarise(graph, theirs, found, shared[found])
    common = cosine = inverse = filled = whole = products = overlap = mixing = ones = 0.0
    my_repeats = their_repeats = my_weight = their_weight = 0.0
    covered = np.uint64(0)
    for neighbour in found:
        b, shared[neighbour], at = shared[neighbour], 0, place[neighbour]
        if 0 < at < len(counts):
            a, size = counts[at], graph.link_starts[neighbour + 1] - graph.link_starts[neighbour]
            common += 1
            cosine += sqrt(a * b) / size
            inverse += 1 / size
            filled += ((a + b) / size) ** 2
            whole += a + b == size
            products += a * b
            overlap += min(a / n, b / m)
            mixing += lgamma(a + b + 1.0) - lgamma(a + 1.0) - lgamma(b + 1.0)
            ones += (a == 1) + (b == 1)
            my_repeats, their_repeats = my_repeats + a * (a - 1), their_repeats + b * (b - 1)
            my_weight, their_weight = my_weight + a / size, their_weight + b / size
            covered |= bits[at]
    my_nodes = 0
    while covered:
        covered, my_nodes = covered & (covered - np.uint64(1)), my_nodes + 1
    my_pairs, their_pairs = max(n * (n - 1), 1), max(m * (m - 1), 1)
    values = (
        sqrt(cosine / max(sqrt(mine[0] * summary[0]), 1e-9)),
        log1p(common),
        log1p(10 * inverse),
        log1p(10 * filled),
        log1p(whole),
        sqrt(overlap),
        log1p(mixing),
        log1p(ones),
        sqrt(my_weight / max(mine[0], 1e-9)),
        sqrt(their_weight / max(summary[0], 1e-9)),
        my_nodes / min(n, 64),
        # The neighbours that two nodes have in common: across the pair, and within each side.
        sqrt(products / (n * m)),
        sqrt(mine[1] / my_pairs),
        sqrt(summary[1] / their_pairs),
        sqrt((mine[1] - my_repeats) / my_pairs),
        sqrt((summary[1] - their_repeats) / their_pairs),
        log1p(mine[0] / n),
        log1p(summary[0] / m),
        log1p(mine[2] / n),
        log1p(summary[2] / m),
        mine[3],
        summary[3],
        abs(mine[3] - summary[3]),
        abs(mine[4] - summary[4]),
    )
    for at, value in enumerate(values):
        out[at] = value


@compiled
def _compare_walks(
    graph: Links, theirs: np.ndarray, nodes: Reached, squares: tuple[float, float, float], out: np.ndarray
) -> None:
    """Of each hop's mass over degree on the candidate's nodes: the mean, two mean logs, and both ends."""
    for hop in range(HOPS):
        total = logs = trusted = trust = most = 0.0
        least = np.inf
        for node in theirs:
            degree = graph.end_starts[node + 1] - graph.end_starts[node]
            mass = nodes.mass[nodes.place[node], hop] / degree
            value = log(1 + 32 * mass / squares[hop]) if mass else 0.0
            total, logs, most, least = total + mass, logs + value, max(most, value), min(least, value)
            # A node of low degree says little by being out of reach.
            trusted, trust = trusted + value * sqrt(degree - 1.0), trust + sqrt(degree - 1.0)
        out[hop], out[HOPS + hop] = log(1 + total / len(theirs) / FAINT), logs / len(theirs)
        out[2 * HOPS + hop], out[3 * HOPS + hop], out[4 * HOPS + hop] = trusted / max(trust, 1), most, least


@compiled
def _compare_words(
    words: Words, theirs: np.ndarray, n: int, my_norm: float, norm: float, table: np.ndarray, out: np.ndarray
) -> None:
    """Each of the candidate's nodes against the query's summed words, and against its rare ones."""
    m, total, most, least, rare, rarest = len(theirs), 0.0, 0.0, np.inf, 0.0, 0.0
    for node in theirs:
        product = weighted = np.float32(0)
        for at in range(np.uint64(words.starts[node]), np.uint64(words.starts[node + 1])):
            term = np.uint32(words.words[at])
            product += words.weights[at] * table[term, 0]
            weighted += words.weights[at] * table[term, 1]
        total, most, least = total + float(product), max(most, float(product)), min(least, float(product))
        rare, rarest = rare + sqrt(weighted), max(rarest, float(weighted))
    values = (
        total / max(my_norm * norm, 1e-9),
        most / max(my_norm, 1e-9),
        least / max(my_norm, 1e-9),
        rare / m,
        sqrt(rarest),
        # The mean product of two nodes: across the pair, and within each side.
        sqrt(total / (n * m)),
        sqrt(max(my_norm**2 - n, 0) / max(n * (n - 1), 1)),
        sqrt(max(norm**2 - m, 0) / max(m * (m - 1), 1)),
    )
    for at, value in enumerate(values):
        out[at] = value
