"""Learning from pair labels: the dot product of a pair's vectors is its logit."""

from collections.abc import Callable
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse as sp
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from hyperbench.archive.reader import Pairs
from hyperbench.hypergraph import Rows
from hyperbench.nn.cpu.backend import beside
from hyperbench.nn.encoders import Encoder
from hyperbench.nn.part import Part
from hyperbench.nn.sparse import Operator, Pattern
from hyperbench.support.scratch import allocate
from hyperbench.tasks.data import TaskData
from hyperbench.training.loader import Partitions
from hyperbench.training.objective import Config, Objective

VALIDATE_EVERY = 10
MOST_PAIRS = 100_000
"""Drawn from the train groups of `search`."""
GRID = {"lr": (0.01, 0.001, 0.0001)}


class SupervisedConfig(Config):
    dropout: float = Field(0.5, ge=0, lt=1, description="Between the layers.")
    pairs: bool = Field(True, description="Also train a model for each fold of the pair protocols.")


class PairEnds:
    """The distinct ends of some pairs, and their vectors by one encoder, which skips all other nodes."""

    def __init__(self, task: TaskData, pairs: Pairs, encoder: Encoder) -> None:
        ids, (self.left, self.right) = np.unique([pairs.left, pairs.right], return_inverse=True)
        self.count, self._nodes, self._encoder = len(ids), task.nodes_of(ids).matrix(), encoder
        self._prepared: WeakKeyDictionary[Part, tuple[np.ndarray, Operator, Callable[[Part], Tensor]]]
        self._prepared = WeakKeyDictionary()

    def within(self, part: Part, counted: int) -> tuple[np.ndarray, Callable[[], Tensor]]:
        """The ends that reach the part's first `counted` nodes, and a function that gives their sums."""
        if part not in self._prepared:
            nodes = self._nodes[:, part.nodes[:counted]]
            present = np.flatnonzero(np.diff(nodes.indptr))
            sums, needed = Operator.of(nodes).narrow(present)
            self._prepared[part] = present, sums, self._encoder.only(part, needed)
        present, sums, encode = self._prepared[part]
        return present, lambda: sums @ encode(part)

    @torch.no_grad()
    def logits(self, parts: Partitions) -> np.ndarray:
        """For each pair, with each node encoded in its home partition."""
        self._encoder.eval()
        total = allocate((self.count, self._encoder.width))
        for part in parts:
            present, vectors = self.within(part, part.num_own)
            if len(present):
                total[present] += vectors().cpu().numpy()
        order = np.argsort(self.left, kind="stable")
        starts = np.searchsorted(self.left[order], np.arange(self.count + 1))
        logits, ends = np.empty(len(order), np.float32), torch.from_numpy(total)
        logits[order] = Pattern(Rows(starts, self.right[order], self.count)).dots(ends, ends).numpy()
        return logits


class PairLoss(Objective):
    """Binary cross-entropy on the pairs whose two ends both reach into the partition."""

    views = 1

    def supervise(self, task: TaskData, pairs: Pairs) -> None:
        assert pairs.label is not None
        self._ends = ends = PairEnds(task, pairs, self.encoder)
        # Labels are stored plus one, since a sparse matrix need not keep zeros.
        entries = pairs.label + np.float32(1), (ends.left, ends.right)
        self._labels = sp.csr_array(entries, shape=(ends.count, ends.count))
        self._inside: WeakKeyDictionary[Part, tuple[Pattern, np.ndarray]] = WeakKeyDictionary()

    def loss(self, part: Part) -> Tensor | None:
        present, vectors = self._ends.within(part, len(part.nodes))
        if part not in self._inside:
            inside = self._labels[present][:, present]
            self._inside[part] = Pattern(Rows.of(inside)), inside.data - 1
        pairs, labels = self._inside[part]
        if not len(labels):
            return None
        ends = vectors()
        return functional.binary_cross_entropy_with_logits(pairs.dots(ends, ends), beside(labels, ends))
