"""What a model may see of a dataset for one task."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from hyperbench.archive import layout
from hyperbench.archive.reader import Archive, Pairs
from hyperbench.errors import HyperbenchError, require_known
from hyperbench.hypergraph import Features, Hypergraph, Rows
from hyperbench.names import NUM_FOLDS, PROTOCOLS, SPLITS, TASKS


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
            raise HyperbenchError(
                f"{self.dataset} has no {self.name} task: {self._archive.manifest.omitted[self.name]}"
            )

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
        return self._archive.hypergraph(layout.VIEWS[self.name])

    @cached_property
    def features(self) -> Features | None:
        return self._archive.features()

    def pairs(self, split: str, protocol: str = "paper", fold: int = 0, *, labels: bool = False) -> Pairs:
        """One split of one fold. Test pairs come without labels unless `labels` is set."""
        require_known("split", split, SPLITS)
        require_known("protocol", protocol, PROTOCOLS)
        if protocol not in self.protocols:
            reason = self._archive.manifest.omitted[f"{self.name}/{protocol}"]
            raise HyperbenchError(f"{self.dataset} has no {protocol} protocol for {self.name}: {reason}")
        if fold not in self.folds:
            raise HyperbenchError(f"There is no fold {fold!r}: folds run from 0 to {NUM_FOLDS - 1}.")
        pairs = self._archive.pairs(self.name, protocol, fold, split)
        return pairs if labels or split != "test" else replace(pairs, label=None)

    def nodes_of(self, ids: np.ndarray) -> Rows:
        """For each end of a pair, the nodes whose vectors add up to its vector."""
        if self.name == "disambiguation":
            return self.hypergraph.members.take(ids)
        return Rows(np.arange(len(ids) + 1, dtype=ids.dtype), ids, self.hypergraph.num_nodes)
