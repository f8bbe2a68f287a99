"""What a model may see of a dataset for one task."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from hyperbench.archive import layout
from hyperbench.archive.reader import Archive, Pairs
from hyperbench.archive.text import Text
from hyperbench.errors import HyperbenchError, require_known
from hyperbench.hypergraph import Features, Hypergraph, Rows
from hyperbench.names import NUM_FOLDS, SPLITS, TASKS
from hyperbench.tasks.protocols import PAIR_PROTOCOLS
from hyperbench.tasks.search import Search, draw_search
from hyperbench.tasks.spec import TaskSpec, task_spec


@dataclass(frozen=True, eq=False)
class OtherFeatures:
    """Features in place of the dataset's own."""

    values: Features
    source: str | None = None
    """Where they came from, if that is known."""
    uncut: bool = False
    """Whether they were made from the uncut hypergraph."""


@dataclass(frozen=True, eq=False)
class TaskData:
    """The hypergraph, the features, the queries and the pairs.

    `_archive` holds the answers. It is for the evaluator, the audit and the exporters, never for a method.
    """

    _archive: Archive = field(repr=False)
    name: str
    uncut: bool = False
    """The source hypergraph in place of the cut one, as the paper has it for clustering."""
    _other: OtherFeatures | None = field(default=None, repr=False)
    _searches: dict[str, Search] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        require_known("task", self.name, TASKS)
        if self.name not in self._archive.manifest.tasks:
            raise self._lacks(f"{self.name} task", self.name)
        if self.saw_uncut and self.needs_cut:
            cause = "The uncut hypergraph" if self.uncut else "These features' uncut hypergraph"
            raise HyperbenchError(
                f"{cause} holds the answers to {self.name}. Leave out --uncut (uncut=True)."
            )

    @cached_property
    def has_cut(self) -> bool:
        """A dataset that is too small for disambiguation has only its source hypergraph."""
        return self._archive.has(layout.ORIGINS)

    @property
    def needs_cut(self) -> bool:
        """Whether the uncut hypergraph holds this task's answers."""
        return self.spec.view == layout.CUT

    @property
    def saw_uncut(self) -> bool:
        return self.has_cut and (self.uncut or bool(self._other and self._other.uncut))

    @property
    def view(self) -> str:
        """Of the archive, which `hypergraph` is. It is the same for every task."""
        return layout.CUT if self.has_cut and not self.uncut else layout.SOURCE

    def _hyperbench_state(self) -> tuple[object, ...]:
        """For `code_state`, without what has been read so far. The files cover features and text too."""
        return self._archive.manifest.files, self.name, self.view, self._other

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
        """Those that have pairs, and so not `search`."""
        return tuple(self._archive.manifest.tasks[self.name].protocols)

    @property
    def unreported(self) -> dict[str, str]:
        """The pair protocols that results leave out, each with the reason."""
        manifest, reasons = self._archive.manifest, {}
        for name, protocol in PAIR_PROTOCOLS.items():
            record = manifest.tasks[self.name].protocols.get(name)
            if reason := protocol.failure(record) if record else manifest.omitted.get(f"{self.name}/{name}"):
                reasons[name] = reason
        return reasons

    @property
    def folds(self) -> range:
        return range(NUM_FOLDS)

    @cached_property
    def hypergraph(self) -> Hypergraph:
        return self._archive.hypergraph(self.view)

    @cached_property
    def features(self) -> Features | None:
        return self._other.values if self._other else self._own_features

    @cached_property
    def _own_features(self) -> Features | None:
        return self._archive.features()

    def _check_features(self) -> None:
        """For whoever is about to read them all."""
        if not self._other:
            self._archive.check_features()

    @cached_property
    def text(self) -> Text | None:
        """Each node's title and, on the next line, its abstract."""
        return self._archive.text()

    def search(self, split: str = "test", *, labels: bool = False) -> Search:
        """One split's queries and candidates. Test candidates come without groups unless `labels` is set."""
        require_known("split", split, SPLITS)
        if split not in self._searches:
            links = self.spec.links(self.hypergraph)
            self._searches[split] = draw_search(
                self.spec.search, self.hypergraph, self._answers, links, split
            )
        search = self._searches[split]
        return search if labels or split != "test" else replace(search, groups=None)

    def pairs(self, split: str, protocol: str = "paper", fold: int = 0, *, labels: bool = False) -> Pairs:
        """One split of one fold. Test pairs come without labels unless `labels` is set."""
        require_known("split", split, SPLITS)
        require_known("protocol", protocol, PAIR_PROTOCOLS)
        if protocol not in self.protocols:
            raise self._lacks(f"{protocol} protocol for {self.name}", f"{self.name}/{protocol}")
        if fold not in self.folds:
            raise HyperbenchError(f"There is no fold {fold!r}: folds run from 0 to {NUM_FOLDS - 1}.")
        counts = self._archive.manifest.tasks[self.name].counts
        ends = counts.num_hyperedges if self.spec.of_hyperedges else counts.num_nodes
        pairs = self._archive.pairs(self.name, protocol, fold, split)
        for ids in (pairs.left, pairs.right):
            self._archive.require_ids(layout.pairs(self.name, protocol, fold, split), ids, ends)
        return pairs if labels or split != "test" else replace(pairs, label=None)

    def nodes_of(self, ids: np.ndarray) -> Rows:
        """For each query, candidate or end of a pair, the nodes whose vectors add up to its vector."""
        if self.spec.of_hyperedges:
            return self.hypergraph.members.take(ids)
        return Rows(np.arange(len(ids) + 1, dtype=ids.dtype), ids, self.hypergraph.num_nodes)


def require_tasks(*tasks: object) -> None:
    if not all(isinstance(task, TaskData) for task in tasks):
        raise HyperbenchError("The first argument is a task: hyperbench.load(DATASET, task=TASK).")
