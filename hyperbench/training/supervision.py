"""Learning from pair labels: the dot product of a pair's vectors is its logit."""

from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse as sp
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from hyperbench.archive.reader import Pairs
from hyperbench.hypergraph import Rows, chunks
from hyperbench.nn.aggregation import Operator, Pattern
from hyperbench.nn.backend import beside
from hyperbench.nn.dense import Inputs
from hyperbench.nn.part import Part
from hyperbench.tasks.data import TaskData
from hyperbench.training.objective import Config, Objective

VALIDATE_EVERY = 10
GRID = {"lr": (0.01, 0.001, 0.0001)}

_Local = tuple[Inputs | None, Operator, Pattern, np.ndarray]
"""Within a partition: the features needed if not all, each end's nodes, the pairs and their labels."""


class SupervisedConfig(Config):
    dropout: float = Field(0.5, ge=0, lt=1, description="Between the layers.")


class PairLoss(Objective):
    """Binary cross-entropy on the pairs whose two ends both reach into the partition."""

    views = 1

    def supervise(self, task: TaskData, pairs: Pairs) -> None:
        assert pairs.label is not None
        ids, ends = np.unique([pairs.left, pairs.right], return_inverse=True)
        self._nodes = task.nodes_of(ids).matrix()
        # Labels are stored plus one, since a sparse matrix need not keep zeros.
        self._labels = sp.csr_array((pairs.label + np.float32(1), tuple(ends)), shape=(len(ids), len(ids)))
        self._local: WeakKeyDictionary[Part, _Local] = WeakKeyDictionary()

    def _localise(self, part: Part) -> _Local:
        nodes, inputs = self._nodes[:, part.nodes], None
        present = np.flatnonzero(np.diff(nodes.indptr))
        inside = self._labels[present][:, present]
        if self.encoder.nodewise:
            needed = np.unique(nodes.indices)
            nodes, inputs = nodes[:, needed], part.inputs.take(needed)
        return inputs, Operator.of(nodes[present]), Pattern(Rows.of(inside)), inside.data - 1

    def loss(self, part: Part) -> Tensor | None:
        if part not in self._local:
            self._local[part] = self._localise(part)
        inputs, sums, pairs, labels = self._local[part]
        if not len(labels):
            return None
        vectors = sums @ self.encoder(part.with_inputs(inputs) if inputs else part)
        return functional.binary_cross_entropy_with_logits(
            pairs.dots(vectors, vectors), beside(labels, vectors)
        )


def pair_logits(task: TaskData, embeddings: np.ndarray, pairs: Pairs) -> np.ndarray:
    logits = np.empty(len(pairs), np.float32)
    for rows in chunks(len(pairs), 4096):
        left, right = (task.nodes_of(ids[rows]).matrix() @ embeddings for ids in (pairs.left, pairs.right))
        logits[rows] = np.einsum("ij,ij->i", left, right)
    return logits
