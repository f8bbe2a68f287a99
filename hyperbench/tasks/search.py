"""The `search` protocol: given a query, rank every candidate.

Nothing of it is stored. Its splits follow from an archive's answers by counter-based draws, so every archive
has it, whenever it was built.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np

from hyperbench.archive.reader import Pairs
from hyperbench.hypergraph import Hypergraph, Rows
from hyperbench.support import draws
from hyperbench.tasks.pair_keys import as_pairs, distinct, pair_keys, subset

if TYPE_CHECKING:
    import scipy.sparse as sp

SEARCH = "search"
VERSION = 1
"""Raise it with any change to the splits, queries, candidates or score. Results record it."""
HELD_PERCENT = 15
"""Of what a task divides, for train and again for valid."""
MOST_QUERIES = {"valid": 1_000, "test": 5_000}


@dataclass(frozen=True, kw_only=True)
class SearchRules:
    """A task's side of the protocol."""

    pose: Callable[[Hypergraph, np.ndarray, str], tuple[np.ndarray, np.ndarray, np.ndarray]]
    """From the answers and a split: all its possible queries, its candidates, and their groups."""
    disjoint: bool
    """Whether a query's answers never share a link with it, so that all candidates that do are left out."""
    top: Literal["hits", "precision"]
    """What is reported of the first k: the share of the answers found, or the share that are answers."""
    cutoffs: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Search:
    """One split. Ids ascend, and every query is also a candidate."""

    queries: np.ndarray
    candidates: np.ndarray
    groups: np.ndarray | None
    """For each candidate, its group, or -1 if it has none in this split. A query's answers are its group."""
    _links: tuple[Rows, Rows] | None = field(default=None, repr=False)

    @property
    def shape(self) -> tuple[int, int]:
        """Of a matrix of scores."""
        return len(self.queries), len(self.candidates)

    @property
    def columns(self) -> np.ndarray:
        """For each query, its own position among the candidates."""
        return np.searchsorted(self.candidates, self.queries)

    def left_out(self, rows: slice | np.ndarray = slice(None)) -> "sp.csr_array":
        """Those queries x candidates: True where a candidate is not ranked, whatever its score."""
        owners, ids = np.arange(len(self.queries[rows])), self.queries[rows]
        count = len(ids)
        if self._links:
            links = self._links[0].take(ids)
            ends = self._links[1].take(links.indices)
            owners = np.concatenate([owners, np.repeat(links.owners(), ends.lengths())])
            ids = np.concatenate([ids, ends.indices])
        columns, known = positions(self.candidates, ids)
        import scipy.sparse as sp

        entries = np.ones(np.count_nonzero(known), np.bool_), (owners[known], columns[known])
        return sp.csr_array(entries, shape=(count, len(self.candidates)))

    def members(self) -> tuple[Rows, np.ndarray]:
        """Each group's positions among the candidates, and for each candidate its row there, or -1."""
        assert self.groups is not None
        grouped, rows = self.groups >= 0, np.full(len(self.groups), -1)
        names, rows[grouped] = np.unique(self.groups[grouped], return_inverse=True)
        return Rows(np.concatenate([[0], np.cumsum(grouped)]), rows[grouped], len(names)).transpose(), rows

    def pairs(self, count: int, *name: object) -> Pairs:
        """Up to `count` pairs to learn from: a query with one of its answers, or with any other candidate."""
        members, group_of = self.members()
        counters = np.arange(count // 2)
        left = self.columns[draws.below(len(self.queries), counters, *name, "query")]
        group = group_of[left]
        answer = members.indices[members.indptr[group] + draws.below(members.lengths(group), counters, *name)]
        other = draws.below(len(self.candidates), counters, *name, "other")
        width, ids = int(self.candidates[-1]) + 1, self.candidates
        positives = pair_keys(ids[left], ids[answer], width)[answer != left]
        negatives = pair_keys(ids[left], ids[other], width)[group_of[other] != group]
        return as_pairs(distinct(positives), distinct(negatives), width, *name)


def draw_search(
    rules: SearchRules, hypergraph: Hypergraph, answers: np.ndarray, links: tuple[Rows, Rows], split: str
) -> Search:
    queries, candidates, groups = rules.pose(hypergraph, answers, split)
    queries = subset(np.sort(queries), MOST_QUERIES.get(split, len(queries)), SEARCH, split, "queries")
    for array in (queries, candidates, groups):  # A task keeps them, and the evaluator relies on them.
        array.flags.writeable = False
    return Search(queries, candidates, groups, links if rules.disjoint else None)


def positions(ascending: np.ndarray, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each of `ids` is in `ascending`, and whether it is there at all."""
    at = np.searchsorted(ascending, ids)
    known = at < len(ascending)
    known[known] = ascending[at[known]] == ids[known]
    return at, known
