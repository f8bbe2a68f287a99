"""What a model may see of a dataset for one task."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from hyperbench.archive.reader import Archive, Pairs
from hyperbench.errors import HyperbenchError, require_known
from hyperbench.hypergraph import Features, Hypergraph, Rows
from hyperbench.names import NUM_FOLDS, SPLITS, TASKS
from hyperbench.tasks.protocols import PAIR_PROTOCOLS
from hyperbench.tasks.spec import TaskSpec, task_spec


@dataclass(frozen=True, eq=False)
class TaskData:
    """The task's own hypergraph, the features and the pairs.

    `_archive` holds the answers. It is for the evaluator, the audit and the exporters, never for a method.
    """

    _archive: Archive = field(repr=False)
    name: str

    def __post_init__(self) -> None:
        require_known("task", self.name, TASKS)
        if self.name not in self._archive.manifest.tasks:
            raise self._lacks(f"{self.name} task", self.name)

    def _lacks(self, what: str, key: str) -> HyperbenchError:
        reason = self._archive.manifest.omitted.get(key, "it was built before there was one. Build it again.")
        return HyperbenchError(f"{self.dataset} has no {what}: {reason}")

    @property
    def spec(self) -> TaskSpec:
        return task_spec(self.name)

    @cached_property
    def _answers(self) -> np.ndarray:
        return self.spec.answers(self._archive.view(self.spec.view))

    @property
    def dataset(self) -> str:
        return self._archive.manifest.name

    @property
    def digest(self) -> str:
        return self._archive.manifest.digest

    @property
    def protocols(self) -> tuple[str, ...]:
        return tuple(self._archive.manifest.tasks[self.name].protocols)

    @property
    def folds(self) -> range:
        return range(NUM_FOLDS)

    @cached_property
    def hypergraph(self) -> Hypergraph:
        return self._archive.hypergraph(self.spec.view)

    @cached_property
    def features(self) -> Features | None:
        return self._archive.features()

    def pairs(self, split: str, protocol: str = "paper", fold: int = 0, *, labels: bool = False) -> Pairs:
        """One split of one fold. Test pairs come without labels unless `labels` is set."""
        require_known("split", split, SPLITS)
        require_known("protocol", protocol, PAIR_PROTOCOLS)
        if protocol not in self.protocols:
            raise self._lacks(f"{protocol} protocol for {self.name}", f"{self.name}/{protocol}")
        if fold not in self.folds:
            raise HyperbenchError(f"There is no fold {fold!r}: folds run from 0 to {NUM_FOLDS - 1}.")
        pairs = self._archive.pairs(self.name, protocol, fold, split)
        return pairs if labels or split != "test" else replace(pairs, label=None)

    def nodes_of(self, ids: np.ndarray) -> Rows:
        """For each end of a pair, the nodes whose vectors add up to its vector."""
        if self.spec.of_hyperedges:
            return self.hypergraph.members.take(ids)
        return Rows(np.arange(len(ids) + 1, dtype=ids.dtype), ids, self.hypergraph.num_nodes)
