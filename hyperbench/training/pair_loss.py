"""Learning from labels: from the train groups of `search`, or from one fold's pairs."""

from collections.abc import Callable
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse as sp
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from hyperbench.archive.reader import Pairs
from hyperbench.hypergraph import Rows, chunks
from hyperbench.nn.cpu.backend import beside
from hyperbench.nn.encoders import Encoder
from hyperbench.nn.layers import linear, unit
from hyperbench.nn.losses import sample_rows
from hyperbench.nn.part import Part
from hyperbench.nn.sparse import Operator, Pattern
from hyperbench.support.scratch import allocate
from hyperbench.tasks.data import TaskData
from hyperbench.tasks.search import Search
from hyperbench.training.blockwise import ROWS_AT_ONCE
from hyperbench.training.loader import Partitions
from hyperbench.training.objective import Config, Objective

GRID = {"lr": (0.01, 0.001, 0.0001)}
QUERIES = 512
"""The most in a step."""


class SupervisedConfig(Config):
    dropout: float = Field(0.5, ge=0, lt=1, description="Between the layers.")
    scorer: Literal["cosine", "dot"] = Field("cosine", description="Of a pair. The paper's is dot.")
    temperature: float = Field(0.1, gt=0, description="What a cosine is divided by.")
    negatives: int = Field(1024, ge=1, le=32768, description="Candidates drawn afresh for each step.")
    pairs: bool = Field(True, description="Also train a model for each fold of the pair protocols.")


def stops(epochs: int) -> list[int]:
    """The epochs after which a model is validated. Few groups can be overfitted within the first ten."""
    return [*(stop for stop in (0, 3, *range(10, epochs, 10)) if stop < epochs), epochs]


class Ends:
    """The vectors of some nodes or hyperedges by one encoder, which skips all other nodes."""

    def __init__(self, task: TaskData, ids: np.ndarray, encoder: Encoder) -> None:
        self.count, self._of_node, self._encoder = len(ids), task.nodes_of(ids).transpose(), encoder
        self._prepared: WeakKeyDictionary[Part, tuple[np.ndarray, Operator, Callable[[Part], Tensor]]]
        self._prepared = WeakKeyDictionary()

    def within(self, part: Part, counted: int) -> tuple[np.ndarray, Operator, Callable[[Part], Tensor]]:
        """The ends that reach the part's first `counted` nodes; what sums them; and what encodes those."""
        if part not in self._prepared:
            rows = self._of_node.take(part.nodes[:counted])
            present, local = np.unique(rows.indices, return_inverse=True)
            nodes = Rows(rows.indptr, local.astype(rows.indptr.dtype), len(present)).transpose()
            sums, needed = Operator.of(nodes.matrix()).narrow(np.arange(len(present)))
            self._prepared[part] = present, sums, self._encoder.only(part, needed)
        return self._prepared[part]


class PairEnds(Ends):
    """The distinct ends of some pairs."""

    def __init__(self, task: TaskData, pairs: Pairs, encoder: Encoder) -> None:
        ids, (self.left, self.right) = np.unique([pairs.left, pairs.right], return_inverse=True)
        super().__init__(task, ids, encoder)

    @torch.no_grad()
    def scores(self, parts: Partitions, scorer: str) -> np.ndarray:
        """For each pair, with each node encoded in its home partition."""
        self._encoder.eval()
        total = allocate((self.count, self._encoder.width))
        for part in parts:
            present, sums, encode = self.within(part, part.num_own)
            if len(present):
                total[present] += (sums @ encode(part)).cpu().numpy()
        order = np.argsort(self.left, kind="stable")
        starts = np.searchsorted(self.left[order], np.arange(self.count + 1))
        scores, ends = np.empty(len(order), np.float32), torch.from_numpy(total)
        for rows in chunks(self.count, ROWS_AT_ONCE) if scorer == "cosine" else ():
            ends[rows] = unit(ends[rows])
        scores[order] = Pattern(Rows(starts, self.right[order], self.count)).dots(ends, ends).numpy()
        return scores


class PairLoss(Objective):
    """Learns from the ends that reach into the partition, each the sum of its nodes there."""

    views = 1

    def build(self, width: int, inputs: int) -> None:
        self.threshold = nn.Parameter(torch.tensor(0.5))

    def supervise(self, task: TaskData, labelled: Pairs | Search) -> None:
        self._groups = None
        if isinstance(labelled, Search):
            self._ends, self._groups = Ends(task, labelled.candidates, self.encoder), labelled.groups
            return
        assert labelled.label is not None
        self._ends = ends = PairEnds(task, labelled, self.encoder)
        # Labels are stored plus one, since a sparse matrix need not keep zeros.
        entries = labelled.label + np.float32(1), (ends.left, ends.right)
        self._labels = sp.csr_array(entries, shape=(ends.count, ends.count))
        self._inside: WeakKeyDictionary[Part, tuple[Pattern, np.ndarray]] = WeakKeyDictionary()

    def loss(self, part: Part) -> Tensor | None:
        return self._on_pairs(part) if self._groups is None else self._on_groups(part, self._groups)

    def _scaled(self, ends: Tensor) -> Tensor:
        """So that dot products are logits."""
        if self.config.scorer == "dot":
            return ends
        return functional.normalize(ends) * self.config.temperature**-0.5

    def _on_pairs(self, part: Part) -> Tensor | None:
        """Binary cross-entropy."""
        present, sums, encode = self._ends.within(part, len(part.nodes))
        if part not in self._inside:
            inside = self._labels[present][:, present]
            self._inside[part] = Pattern(Rows.of(inside)), inside.data - 1
        pairs, labels = self._inside[part]
        if not len(labels):
            return None
        ends = self._scaled(sums @ encode(part))
        logits = pairs.dots(ends, ends)
        if self.config.scorer == "cosine":
            logits = logits - self.threshold / self.config.temperature
        return functional.binary_cross_entropy_with_logits(logits, beside(labels, ends))

    def _on_groups(self, part: Part, groups: np.ndarray) -> Tensor | None:
        """A query must pick one of its answers from fresh candidates of other groups, by softmax."""
        present, sums, encode = self._ends.within(part, len(part.nodes))
        groups = groups[present]
        # Neighbours in a random order within each group are a query and its answer.
        order = sample_rows(len(groups), len(groups))
        order = order[groups[order] >= 0]
        order = order[np.argsort(groups[order], kind="stable")]
        firsts = np.flatnonzero(groups[order[:-1]] == groups[order[1:]])
        if not len(firsts):
            return None
        firsts = firsts[sample_rows(len(firsts), QUERIES)]
        drawn = order[firsts], order[firsts + 1], sample_rows(len(groups), self.config.negatives)
        nodes, count = sums.matrix()[np.concatenate(drawn)], len(firsts)
        queries, answers, others = self._scaled(Operator.of(nodes) @ encode(part)).tensor_split(
            (count, 2 * count)
        )
        # As `search` does, leave out candidates that share a node with the query.
        skipped = groups[drawn[0], None] == groups[drawn[2]]
        skipped[(nodes[:count] @ nodes[2 * count :].T).nonzero()] = True
        wrong = linear(queries, others).masked_fill(torch.from_numpy(skipped).to(others.device), -torch.inf)
        return -torch.cat([(queries * answers).sum(1, keepdim=True), wrong], 1).log_softmax(1)[:, 0].mean()
