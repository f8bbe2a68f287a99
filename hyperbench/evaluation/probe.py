"""The paper's trained head: logit = w . (ReLU(Wa + b) * ReLU(Wc + b)) + d for a pair's vectors a and c.

It runs on the CPU from fixed draws, so a submission gets the same score wherever it was trained. Within a
batch, each distinct vector goes through W once, however many pairs it is in.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from threading import Event

import numpy as np
from threadpoolctl import threadpool_limits

from hyperbench.archive.reader import Pairs
from hyperbench.errors import HyperbenchError
from hyperbench.evaluation import probe_kernels
from hyperbench.evaluation.vectors import Head, Scorer, Vectors, labels_of
from hyperbench.hypergraph import chunks
from hyperbench.support import draws
from hyperbench.support.metrics import average_precision
from hyperbench.tasks.data import TaskData

EPOCHS = 100
CHECK_EVERY = 10
BATCH_SIZE = 100_000
LEARNING_RATE = 1e-3
WEIGHT_DECAY = 1e-6
BETAS = (0.9, 0.999)
EPSILON = 1e-8

MAX_WIDTH = 4096
BLOCK = 1040
"""Rows per product: they stay in cache, and columns this far apart do not share a cache set."""
TORCH_PAYS_FROM = 5e7
"""Training pairs x width squared, from which torch's faster products make up for importing it."""

Product = Callable[[np.ndarray, np.ndarray], np.ndarray]


@contextmanager
def open_probe(task: TaskData, vectors: Vectors) -> Iterator[Head]:
    """The head may be fitted on several threads. Leaving the block, as on Ctrl-C, stops them."""
    if vectors.width > MAX_WIDTH:
        raise HyperbenchError(
            f"The probe takes up to {MAX_WIDTH:,} dimensions, not {vectors.width:,}. Reduce them, or ask for "
            "the cosine head alone."
        )
    records = task._archive.manifest.tasks[task.name].protocols.values()
    work = max(max(record.pairs["train"]) for record in records) * vectors.width**2
    closed = Event()

    def fit(protocol: str, fold: int) -> Scorer:
        train, valid = (task.pairs(split, protocol, fold) for split in ("train", "valid"))
        probe = Probe(vectors, product)
        return partial(probe.score, probe.fit(initial_weights(vectors.width, fold), train, valid, closed))

    with threadpool_limits(1, "blas"), _products(work >= TORCH_PAYS_FROM) as product:
        try:
            yield fit
        finally:
            closed.set()


def _rounded_product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """In float32, OpenBLAS rounds a row by its place in the block, which would untie equal vectors."""
    return (left.astype(np.float64) @ right.astype(np.float64)).astype(np.float32)


@contextmanager
def _products(with_torch: bool) -> Iterator[Product]:
    """A matrix product that uses the calling thread only."""
    if not with_torch:
        yield _rounded_product
        return
    import torch

    def onednn(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        linear = torch.ops.mkldnn._linear_pointwise
        return linear(torch.from_numpy(left), torch.from_numpy(right.T), None, "none", [], "").numpy()

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield onednn if hasattr(torch.ops.mkldnn, "_linear_pointwise") else _rounded_product
    finally:
        torch.set_num_threads(threads)


def initial_weights(width: int, fold: int) -> np.ndarray:
    """W, b, w and d in one array, uniform within 1 / sqrt(width) as `torch.nn.Linear` starts them."""
    uniform = draws.uniform(np.arange((width + 1) ** 2), "probe", fold)
    return ((2 * uniform - 1) / np.sqrt(width)).astype(np.float32)


def split_weights(weights: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Views of W, of b, and of w followed by d."""
    square = width * width
    return weights[:square].reshape(width, width), weights[square : square + width], weights[square + width :]


@dataclass(frozen=True, eq=False)
class _Batch:
    """Training pairs, listed under each of their ends: see `probe_kernels.backward`."""

    rows: np.ndarray
    """Of the fold's table of training vectors."""
    indptr: np.ndarray
    partners: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(cls, ends: np.ndarray, labels: np.ndarray) -> "_Batch":
        rows, ends = _distinct(ends)
        order = np.argsort(ends.ravel(), kind="stable")
        indptr = np.concatenate([[0], np.cumsum(np.bincount(ends.ravel()))])
        return cls(rows, indptr, ends[::-1].ravel()[order], np.tile(labels, 2)[order].astype(np.float32))


def _distinct(ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct ids, and `ends` as int32 positions among them."""
    ids, positions = np.unique(ends, return_inverse=True)
    return ids, positions.reshape(ends.shape).astype(np.int32)


class Probe:
    """For one thread at a time, as it reuses its buffers."""

    def __init__(self, vectors: Vectors, product: Product = _rounded_product) -> None:
        self.vectors, self.product, self.width = vectors, product, vectors.width
        self._hidden = np.empty((0, self.width), np.float32)

    def fit(self, weights: np.ndarray, train: Pairs, valid: Pairs, closed: Event | None = None) -> np.ndarray:
        """Train `weights` in place with Adam, and return the checkpoint with the best validation AP."""
        ids, ends = _distinct(np.stack([train.left, train.right]))
        table = self.vectors[ids]
        batches = [
            _Batch.of(ends[:, rows], labels_of(train)[rows]) for rows in chunks(len(train), BATCH_SIZE)
        ]
        valid_chunks = list(self._chunks(valid))
        mean, square = np.zeros_like(weights), np.zeros_like(weights)
        best, best_ap = weights, -1.0
        for step in range(1, EPOCHS * len(batches) + 1):
            if closed and closed.is_set():
                raise KeyboardInterrupt
            gradient = self._gradient(weights, table, batches[(step - 1) % len(batches)])
            gradient += WEIGHT_DECAY * weights
            mean += (1 - BETAS[0]) * (gradient - mean)
            with np.errstate(over="ignore"):
                square *= BETAS[1]
                square += (1 - BETAS[1]) * gradient * gradient
            spread = np.sqrt(square / (1 - BETAS[1] ** step)) + EPSILON
            weights -= LEARNING_RATE / (1 - BETAS[0] ** step) * mean / spread
            if step % (CHECK_EVERY * len(batches)) == 0:
                ap = average_precision(labels_of(valid), self._logits(weights, valid_chunks))
                if ap > best_ap:
                    best, best_ap = weights.copy(), ap
        return best

    def score(self, weights: np.ndarray, pairs: Pairs) -> np.ndarray:
        """Logits, as a saturated sigmoid would make false ties."""
        return self._logits(weights, self._chunks(pairs))

    def _chunks(self, pairs: Pairs) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for rows in self.vectors.blocks(len(pairs), 2**24):
            yield _distinct(np.stack([pairs.left[rows], pairs.right[rows]]))

    def _logits(self, weights: np.ndarray, parts: Iterable[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        readout = split_weights(weights, self.width)[2]
        logits = []
        for ids, ends in parts:
            blocks = (self.vectors[ids[rows]] for rows in chunks(len(ids), BLOCK))
            logits.append(probe_kernels.pair_logits(self._forward(weights, blocks, len(ids)), ends, readout))
        return np.concatenate(logits)

    def _forward(self, weights: np.ndarray, blocks: Iterable[np.ndarray], count: int) -> np.ndarray:
        matrix, bias, _ = split_weights(weights, self.width)
        if len(self._hidden) < count:
            self._hidden = np.empty((count, self.width), np.float32)
        for rows, block in zip(chunks(count, BLOCK), blocks, strict=True):
            probe_kernels.activate(self.product(block, matrix.T), bias, self._hidden[rows])
        return self._hidden

    def _gradient(self, weights: np.ndarray, table: np.ndarray, batch: _Batch) -> np.ndarray:
        count, readout = len(batch.rows), split_weights(weights, self.width)[2]

        def blocks() -> Iterator[np.ndarray]:
            for rows in chunks(count, BLOCK):
                yield table[rows] if count == len(table) else table.take(batch.rows[rows], axis=0)

        hidden = self._forward(weights, blocks(), count)
        gradient = np.zeros_like(weights)
        of_matrix, of_bias, of_readout = split_weights(gradient, self.width)
        for first, block in zip(range(0, count, BLOCK), blocks(), strict=True):
            slopes = np.empty(block.shape[::-1], np.float32)
            probe_kernels.backward(
                hidden,
                first,
                batch.indptr,
                batch.partners,
                batch.labels,
                readout,
                slopes,
                of_bias,
                of_readout,
            )
            of_matrix += self.product(slopes, block)
        return gradient
