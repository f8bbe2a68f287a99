"""Reading a task one partition at a time."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch

from hyperbench.hypergraph import Features, Hypergraph, Rows
from hyperbench.nn.layers import Inputs
from hyperbench.nn.part import Part
from hyperbench.nn.sparse import Operator
from hyperbench.support import draws
from hyperbench.support.scratch import IN_MEMORY


class Partitions:
    """The `Part`s of a hypergraph. If all are small they are kept; if not, each is read when it is due.

    `pieces` is a finer assignment, from which `mixed` makes its partitions.
    """

    def __init__(
        self,
        hypergraph: Hypergraph,
        features: Features,
        assignment: np.ndarray,
        device: torch.device,
        overlap: float = 0.0,
        pieces: np.ndarray | None = None,
    ) -> None:
        self.hypergraph, self.features, self.device, self.overlap = hypergraph, features, device, overlap
        each = np.arange(len(assignment) + 1, dtype=hypergraph.memberships.indptr.dtype)
        self.assignment = assignment
        self._nodes = Rows(each, assignment, int(assignment.max()) + 1).transpose()
        values = features.size if isinstance(features, np.ndarray) else features.nnz * 4
        self._keep = len(self) == 1 or 4 * values + 32 * hypergraph.num_incidences <= IN_MEMORY
        self._kept: dict[int, Part] = {}
        self._pieces = pieces

    def mixed(self, *name: object) -> "Partitions":
        """As many partitions, each a union of the pieces that the draw called `name` deals it."""
        if self._pieces is None:
            return self
        dealt = draws.permutation(int(self._pieces.max()) + 1, "mix", *name) % len(self)
        assignment = dealt.astype(self._pieces.dtype)[self._pieces]
        return Partitions(self.hypergraph, self.features, assignment, self.device, self.overlap)

    def __len__(self) -> int:
        return len(self._nodes)

    def __getitem__(self, index: int) -> Part:
        index = range(len(self))[index]
        part = self._kept.get(index) or self._read(index)
        if self._keep:
            self._kept[index] = part
        return part

    def __getitems__(self, indices: Sequence[int]) -> list[Any]:
        """What a `DataLoader` asks for to make a batch. PyG's can join only PyG data."""
        return [self[index].to_pyg() for index in indices]

    def __iter__(self) -> Iterator[Part]:
        return self.visit(range(len(self)))

    def visit(self, order: Sequence[int]) -> Iterator[Part]:
        """The parts in this order; the next is read while the caller works on this one."""
        if self._keep or not order:
            yield from map(self.__getitem__, order)
            return
        with ThreadPoolExecutor(1) as reader:
            coming = reader.submit(self._read, order[0])
            for index in order[1:]:
                part, coming = coming.result(), reader.submit(self._read, index)
                yield part
            yield coming.result()

    def _read(self, index: int) -> Part:
        own = nodes = self._nodes.indices[self._nodes.indptr[index] : self._nodes.indptr[index + 1]]
        rows = self.hypergraph.memberships.take(own)
        hyperedges, local = np.unique(rows.indices, return_inverse=True)
        owners = rows.owners()
        if self.overlap:
            inside = np.bincount(local, minlength=len(hyperedges))
            guests, guest_of, restored = _guests(self.hypergraph, own, hyperedges, inside, self.overlap)
            nodes = np.concatenate([own, guests])
            owners, local = np.concatenate([owners, len(own) + guest_of]), np.concatenate([local, restored])
        hypergraph = Hypergraph.from_incidences(owners, local, len(nodes), len(hyperedges))
        return Part(nodes, hyperedges, len(own), hypergraph, self._inputs(nodes), self.device)

    def _inputs(self, nodes: np.ndarray) -> Inputs:
        if isinstance(self.features, np.ndarray):
            return Inputs(torch.from_numpy(self.features.take(nodes, 0)).to(self.device, torch.float32))
        return Inputs(Operator.of(self.features[nodes]))


def _guests(
    hypergraph: Hypergraph, own: np.ndarray, hyperedges: np.ndarray, inside: np.ndarray, overlap: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Make broken hyperedges whole again, those that miss fewest members first, within the budget.

    The budget is `overlap` times the partition's nodes, and as much of its incidences. Returns the outside
    nodes, and the new incidences as positions among those and among `hyperedges`.
    """
    missing = hypergraph.members.lengths(hyperedges) - inside
    broken = np.flatnonzero(missing)
    broken = broken[np.argsort(missing[broken], kind="stable")]
    broken = broken[np.cumsum(missing[broken]) <= overlap * inside.sum()]
    members = hypergraph.members.take(hyperedges[broken])
    outside = ~np.isin(members.indices, own, kind="sort")
    nodes, turns = members.indices[outside], members.owners()[outside]
    arrivals = np.sort(np.unique(nodes, return_index=True)[1])
    room = int(overlap * len(own))
    if len(arrivals) > room:
        fits = turns < turns[arrivals[room]]
        nodes, turns = nodes[fits], turns[fits]
    return *np.unique(nodes, return_inverse=True), broken[turns]
