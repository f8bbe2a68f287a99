"""The one in-memory structure: incidences as compressed rows, in both directions. Arrays may be mapped."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Union

import numpy as np

if TYPE_CHECKING:  # Importing scipy would double the time of `load`.
    import scipy.sparse as sp

Features = Union[np.ndarray, "sp.csr_array"]
"""One row per node."""


def index_dtype(largest: int) -> type[np.signedinteger]:
    return np.int32 if largest < 2**31 else np.int64


def chunks(count: int, size: int) -> Iterator[slice]:
    """Consecutive slices of at most `size` that cover `range(count)`."""
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def rows_of(matrix: Features, rows: slice) -> Features:
    """`matrix[rows]`, for one of `chunks`. SciPy's own slice tests each entry's column, and copies twice."""
    if isinstance(matrix, np.ndarray):
        return matrix[rows]
    starts = matrix.indptr[rows.start : rows.stop + 1]
    entries = slice(starts[0], starts[-1])
    shape = len(starts) - 1, matrix.shape[1]
    return type(matrix)((matrix.data[entries], matrix.indices[entries], starts - starts[0]), shape=shape)


@dataclass(frozen=True, eq=False)
class Rows:
    """Ragged rows of ids below `width`: row i is `indices[indptr[i]:indptr[i + 1]]`."""

    indptr: np.ndarray
    indices: np.ndarray
    width: int

    @classmethod
    def of(cls, matrix: "sp.csr_array") -> "Rows":
        dtype = index_dtype(max(matrix.nnz, *matrix.shape))
        return cls(
            matrix.indptr.astype(dtype, copy=False), matrix.indices.astype(dtype, copy=False), matrix.shape[1]
        )

    def __len__(self) -> int:
        return len(self.indptr) - 1

    def lengths(self, rows: np.ndarray | None = None) -> np.ndarray:
        return np.diff(self.indptr) if rows is None else self.indptr[rows + 1] - self.indptr[rows]

    def owners(self) -> np.ndarray:
        """The row of each entry of `indices`."""
        return np.repeat(np.arange(len(self), dtype=self.indices.dtype), self.lengths())

    def take(self, rows: np.ndarray) -> "Rows":
        """The given rows, in that order; reads no others."""
        lengths = self.lengths(rows)
        ends = np.cumsum(lengths, dtype=np.int64)
        total = int(ends[-1]) if len(ends) else 0
        dtype = np.promote_types(index_dtype(total), self.indptr.dtype)
        indptr = np.concatenate([[0], ends]).astype(dtype)
        positions = np.repeat(self.indptr[rows] - indptr[:-1], lengths)
        positions += np.arange(total, dtype=dtype)
        return Rows(indptr, self.indices[positions], self.width)

    def matrix(self, dtype: type = np.float32) -> "sp.csr_array":
        """A matrix of ones that shares the index arrays."""
        import scipy.sparse as sp

        ones: np.ndarray = np.ones(len(self.indices), dtype)
        return sp.csr_array((ones, self.indices, self.indptr), shape=(len(self), self.width))

    def transpose(self) -> "Rows":
        """For each id, the rows that hold it, ascending."""
        return Rows.of(self.matrix(np.bool_).T.tocsr())


@dataclass(frozen=True, eq=False)
class Hypergraph:
    """`members` lists each hyperedge's nodes and `memberships` each node's hyperedges, both ascending."""

    members: Rows
    memberships: Rows

    @classmethod
    def from_incidences(
        cls, nodes: np.ndarray, hyperedges: np.ndarray, num_nodes: int, num_hyperedges: int
    ) -> "Hypergraph":
        """From parallel arrays of 0-based ids, in any order. A repeated incidence counts once."""
        import scipy.sparse as sp

        dtype = index_dtype(max(len(nodes), num_nodes, num_hyperedges))
        ids = (np.asarray(hyperedges).astype(dtype, copy=False), np.asarray(nodes).astype(dtype, copy=False))
        matrix = sp.coo_array((np.ones(len(nodes), np.bool_), ids), shape=(num_hyperedges, num_nodes))
        return cls.from_members(Rows.of(matrix.tocsr()))

    @classmethod
    def from_members(cls, members: Rows) -> "Hypergraph":
        """From rows that are already ascending and free of repeats."""
        return cls(members, members.transpose())

    @property
    def num_nodes(self) -> int:
        return len(self.memberships)

    @property
    def num_hyperedges(self) -> int:
        return len(self.members)

    @property
    def num_incidences(self) -> int:
        return len(self.members.indices)

    def sizes(self) -> np.ndarray:
        """Nodes in each hyperedge."""
        return self.members.lengths()

    def degrees(self) -> np.ndarray:
        """Hyperedges of each node."""
        return self.memberships.lengths()

    def incidence(self) -> "sp.csr_array":
        """float32 ones, nodes x hyperedges."""
        return self.memberships.matrix()

    def hyperedge_index(self) -> np.ndarray:
        """int64, 2 x incidences: nodes in row 0 and hyperedges in row 1, as PyG has it."""
        return np.stack([self.memberships.owners(), self.memberships.indices], dtype=np.int64)

    def __repr__(self) -> str:
        return (
            f"Hypergraph(num_nodes={self.num_nodes}, num_hyperedges={self.num_hyperedges}, "
            f"num_incidences={self.num_incidences})"
        )
