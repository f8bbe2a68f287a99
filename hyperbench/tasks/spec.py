"""All that is particular to a task, in one record. Nothing else branches on a task's name.

A task is the module `hyperbench.tasks.NAME` with a `SPEC`, and its name in `names.TASKS`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Literal, Protocol

import numpy as np

from hyperbench.archive.reader import View
from hyperbench.errors import require_known
from hyperbench.hypergraph import Hypergraph, Rows
from hyperbench.names import TASKS
from hyperbench.tasks.search import SearchRules


class Sampler(Protocol):
    """Has a method `(fold, split)` named after each pair protocol that it supports.

    That gives the split's positive keys, its negative keys, and the share of the positives kept.
    """

    width: int
    """The number of ends."""


@dataclass(frozen=True, kw_only=True)
class TaskSpec:
    """An *end* is a thing to compare. Two ends belong together if they have the same answer."""

    name: str
    of_hyperedges: bool
    """Whether the ends are hyperedges, each the sum of its nodes, or nodes."""
    view: str
    """The view of the archive that the answers and the pairs come from."""
    answers: Callable[[View], np.ndarray]
    """For each end; -1 for none. Raises `Unsupported`, as may `sampler`."""
    grouped: Callable[[np.ndarray], np.ndarray]
    """From the answers, the ends that serve one split only. Any other may be a negative in all of them."""
    groups: str
    """What those ends' answers are called."""
    anchors: Callable[[np.ndarray, np.ndarray], np.ndarray] = lambda answers, ids: ids
    """From the answers and some ends, what the pair protocols' bootstrap resamples."""
    sampler: Callable[[Hypergraph, np.ndarray], Sampler]
    search: SearchRules

    @property
    def measure(self) -> Literal["size", "degree"]:
        """The word for an end's number of links."""
        return "size" if self.of_hyperedges else "degree"

    def links(self, hypergraph: Hypergraph) -> tuple[Rows, Rows]:
        """Each end's links (a hyperedge's nodes, or a node's hyperedges), and each link's ends."""
        both = hypergraph.members, hypergraph.memberships
        return both if self.of_hyperedges else both[::-1]


def task_spec(name: str) -> TaskSpec:
    require_known("task", name, TASKS)
    return import_module(f"hyperbench.tasks.{name}").SPEC
