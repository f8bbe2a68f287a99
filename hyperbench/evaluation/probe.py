"""The paper's trained head: logit = w . (ReLU(Wa + b) * ReLU(Wc + b)) + d for a pair's vectors a and c.

It runs on the CPU from fixed draws, so a submission gets the same score wherever it was trained. Within a
batch, each distinct vector goes through W once, however many pairs it is in.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from threading import Event

import numpy as np

from hyperbench.archive.reader import Pairs
from hyperbench.errors import HyperbenchError
from hyperbench.evaluation import probe_kernels
from hyperbench.evaluation.vectors import Head, Scorer, Vectors, labels_of
from hyperbench.hypergraph import chunks
from hyperbench.nn.cpu.layer_kernels import NOTHING, PRELU, aligned, backward_rows, forward_rows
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
BLOCK = 960
"""Rows gathered at a time, so that they stay in cache."""
_RELU = PRELU, 0.0


@contextmanager
def open_probe(task: TaskData, vectors: Vectors) -> Iterator[Head]:
    """The head may be fitted on several threads. Leaving the block, as on Ctrl-C, stops them."""
    if vectors.width > MAX_WIDTH:
        raise HyperbenchError(
            f"The probe takes up to {MAX_WIDTH:,} dimensions, not {vectors.width:,}. Reduce them, or ask for "
            "the cosine head alone."
        )
    closed = Event()

    def fit(protocol: str, fold: int) -> Scorer:
        train, valid = (task.pairs(split, protocol, fold) for split in ("train", "valid"))
        probe = Probe(vectors)
        return partial(probe.score, probe.fit(initial_weights(vectors.width, fold), train, valid, closed))

    try:
        yield fit
    finally:
        closed.set()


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
    pairs: tuple[np.ndarray, np.ndarray, np.ndarray]
    """`indptr`, `partners` and `labels`."""

    @classmethod
    def of(cls, ends: np.ndarray, labels: np.ndarray) -> "_Batch":
        rows, ends = _distinct(ends)
        order = np.argsort(ends.ravel(), kind="stable")
        indptr = np.concatenate([[0], np.cumsum(np.bincount(ends.ravel()))])
        return cls(rows, (indptr, ends[::-1].ravel()[order], np.tile(labels, 2)[order].astype(np.float32)))


def _distinct(ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct ids, and `ends` as int32 positions among them."""
    ids, positions = np.unique(ends, return_inverse=True)
    return ids, positions.reshape(ends.shape).astype(np.int32)


class Probe:
    """For one thread at a time, as it reuses its buffers."""

    def __init__(self, vectors: Vectors) -> None:
        self.vectors, self.width = vectors, vectors.width
        self._hidden = np.empty((0, self.width), np.float32)

    def fit(self, start: np.ndarray, train: Pairs, valid: Pairs, closed: Event | None = None) -> np.ndarray:
        """Adam's checkpoint with the best validation AP. It holds W transposed, as `score` reads it."""
        matrix, *rest = split_weights(start, self.width)
        weights = np.concatenate([matrix.T.ravel(), *rest], out=aligned(1, len(start))[0])
        ids, ends = _distinct(np.stack([train.left, train.right]))
        table = Vectors(self.vectors[ids])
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
        return np.concatenate(
            [
                probe_kernels.pair_logits(self._forward(weights, self.vectors, ids), ends, readout)
                for ids, ends in parts
            ]
        )

    def _forward(self, weights: np.ndarray, vectors: Vectors, ids: np.ndarray) -> np.ndarray:
        matrix, bias, _ = split_weights(weights, self.width)
        if len(self._hidden) < len(ids):
            self._hidden = aligned(len(ids), self.width)
        for rows in chunks(len(ids), BLOCK):
            forward_rows(vectors[ids[rows]], matrix, bias[None], *_RELU, self._hidden[rows])
        return self._hidden

    def _gradient(self, weights: np.ndarray, table: Vectors, batch: _Batch) -> np.ndarray:
        matrix, _, readout = split_weights(weights, self.width)
        hidden = self._forward(weights, table, batch.rows)
        sums, of_readout = aligned(2 + self.width, self.width), np.zeros_like(readout)
        of_hidden = aligned(BLOCK, self.width)
        for rows in chunks(len(batch.rows), BLOCK):
            given = of_hidden[: rows.stop - rows.start]
            probe_kernels.backward(hidden, rows.start, *batch.pairs, readout, given, of_readout)
            backward_rows(given, table[batch.rows[rows]], matrix, hidden[rows], *_RELU, sums, NOTHING)
        return np.concatenate([sums[2:].ravel(), sums[0], of_readout])
