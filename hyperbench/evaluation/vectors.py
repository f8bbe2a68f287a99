"""The vector of each query, candidate or end of a pair, read from only the rows that it needs."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import psutil
import scipy.sparse as sp

from hyperbench.archive.reader import Pairs
from hyperbench.hypergraph import Features, chunks, index_dtype
from hyperbench.support.hardware import thread_count
from hyperbench.support.scratch import allocate
from hyperbench.tasks.data import TaskData

T = TypeVar("T")
R = TypeVar("R")
Scorer = Callable[[Pairs], np.ndarray]
Head = Callable[[str, int], Scorer]
"""Fitted for a protocol and fold, from their training and validation pairs alone."""
MAX_THREADS = 5
"""Each holds one fold in memory."""
_MEMORY_SHARE = 0.4
with np.errstate(invalid="ignore"):
    _HALVES = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)


def in_threads(function: Callable[[T], R], jobs: Iterable[T]) -> Generator[R, None, None]:
    """Results in order. Each job is computed on one thread, so no score depends on the number of cores."""
    pool = ThreadPoolExecutor(min(MAX_THREADS, thread_count()))
    try:
        yield from pool.map(function, jobs)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def as_float32(values: np.ndarray) -> np.ndarray:
    """C-contiguous. Looking float16 up is over twice as fast as NumPy's cast."""
    if values.dtype == np.float16:
        values = _HALVES.take(values.view(np.uint16), mode="wrap")
    return np.ascontiguousarray(values, np.float32)


def labels_of(pairs: Pairs) -> np.ndarray:
    assert pairs.label is not None
    return pairs.label


@dataclass(frozen=True, eq=False)
class Vectors:
    """Indexed by id; gives float32."""

    table: np.ndarray
    rows: np.ndarray | None = None
    """The row of `table` for each id, where that is not the id itself."""

    @classmethod
    def of(cls, task: TaskData, embeddings: np.ndarray, wanted: Iterable[np.ndarray]) -> "Vectors":
        """For the ids in `wanted`. A hyperedge's sum is made once, however often it is asked for."""
        if all((embeddings[rows] == embeddings[0]).all() for rows in chunks(len(embeddings), 1024)):
            # Sums of equal rows would still show each hyperedge's size, by their length or their rounding.
            embeddings = np.zeros((len(embeddings), 1), np.float32)
        if not task.spec.of_hyperedges:
            return cls(embeddings)
        needed = np.zeros(task.hypergraph.num_hyperedges, np.bool_)
        for some in wanted:
            needed[some] = True
        ids = np.flatnonzero(needed)
        table = allocate((len(ids), embeddings.shape[1]))
        for columns in _fitting(embeddings):
            _add_up(task, embeddings[:, columns], ids, table[:, columns])
        return cls(table, np.cumsum(needed, dtype=index_dtype(len(needed))) - 1)

    @property
    def width(self) -> int:
        return self.table.shape[1]

    def __getitem__(self, ids: np.ndarray) -> np.ndarray:
        return _take(self.table, ids if self.rows is None else self.rows[ids])

    def blocks(self, count: int, values: int) -> Iterator[slice]:
        """Slices of `count` vectors that hold about `values` numbers each."""
        return chunks(count, max(1, values // self.width))


def _fitting(embeddings: np.ndarray) -> Iterator[slice]:
    """Blocks of columns that fit in memory. Each row read at random from a larger file waits for the disk."""
    passes = math.ceil(embeddings.nbytes / (_MEMORY_SHARE * psutil.virtual_memory().available))
    return chunks(embeddings.shape[1], math.ceil(embeddings.shape[1] / passes))


def _add_up(task: TaskData, block: np.ndarray, ids: np.ndarray, out: np.ndarray) -> None:
    block = np.ascontiguousarray(block)

    def fill(rows: slice) -> None:
        out[rows] = sums(task, block, ids[rows])

    # Slices that hold about the same number of values, whatever the hyperedges' sizes.
    values = np.cumsum(task.hypergraph.members.lengths(ids), dtype=np.int64) * block.shape[1]
    starts = [0, *(np.flatnonzero(np.diff(values >> 19)) + 1)]
    list(in_threads(fill, map(slice, starts, [*starts[1:], len(ids)])))


def _take(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    # `take` is the faster of the two, but it would first copy the whole of a table in another layout.
    taken = table.take(rows, axis=0) if table.flags.c_contiguous and table.flags.aligned else table[rows]
    return as_float32(taken)


def sums(task: TaskData, matrix: Features, ids: np.ndarray) -> Features:
    """Of each id's nodes' rows. In float64, or rounding would carry a size into the direction."""
    nodes = task.nodes_of(ids)
    count = len(nodes.indices)
    adder = sp.csr_array((np.ones(count), np.arange(count), nodes.indptr), shape=(len(ids), count))
    rows = _take(matrix, nodes.indices) if isinstance(matrix, np.ndarray) else matrix[nodes.indices]
    return adder @ rows.astype(np.float64)


def unit(rows: np.ndarray) -> np.ndarray:
    """A float64 copy with rows of length 1. A zero row stays zero."""
    rows = rows.astype(np.float64)
    norms = np.sqrt(np.vecdot(rows, rows))
    rows /= np.where(norms > 0, norms, 1)[:, None]
    return rows


def cosines(left: Features, right: Features) -> np.ndarray:
    """Of float64 rows, to 12 places so that parallel vectors tie. A zero vector scores 0."""
    dot = np.vecdot if isinstance(left, np.ndarray) else lambda a, b: (a * b).sum(axis=1)
    norms = np.sqrt(dot(left, left) * dot(right, right))
    return np.divide(dot(left, right), norms, out=np.zeros(len(norms)), where=norms != 0).round(12)
