"""`hyperbench.audit`: what shortcuts score on a dataset, and whether its queries or pairs leak.

Everything is recomputed from the archive's files; only the share of positives kept comes from the manifest.
"""

from os import PathLike
from typing import Any

import numpy as np
from pydantic import computed_field

from hyperbench.archive.manifest import Record
from hyperbench.archive.reader import Archive, Pairs
from hyperbench.datasets.api import open_dataset
from hyperbench.evaluation.search_shortcuts import search_shortcuts
from hyperbench.evaluation.vectors import cosines, sums
from hyperbench.hypergraph import Features, Rows, chunks
from hyperbench.names import SPLITS
from hyperbench.partition.api import partition, usual_count
from hyperbench.support.progress import progress
from hyperbench.tasks.checks import check_folds
from hyperbench.tasks.data import TaskData
from hyperbench.tasks.label_columns import find_label_columns
from hyperbench.tasks.pair_keys import distinct
from hyperbench.tasks.protocols import PAIR_PROTOCOLS
from hyperbench.tasks.search import SEARCH
from hyperbench.tasks.shortcuts.scores import LAYOUT_SHORTCUTS, best_aps, mean_aps, shortcut_aps, thinned

LAYOUT_LIMIT = 0.52
"""The AP that ids and row position may reach under any protocol."""


class ProtocolAudit(Record):
    shortcuts: dict[str, float]
    """Mean test AP, as the better of the score and its negation."""
    feature_cosine: float | None
    """The same for the features. It shows what there is to learn, and is never a leak."""
    positives_kept: float
    checks: dict[str, bool]
    leaks: list[str]


class SearchAudit(Record):
    shortcuts: dict[str, float]
    """Test AP on a sample of the queries, as the better of the score and its negation."""
    random: float
    """The same for a random order."""
    checks: dict[str, bool]
    leaks: list[str]


class Audit(Record):
    dataset: str
    digest: str
    synthetic: bool
    tasks: dict[str, dict[str, ProtocolAudit]]
    """By task, then pair protocol."""
    search: dict[str, SearchAudit]
    """By task."""
    omitted: dict[str, str]
    """Why the dataset lacks a task, or why its results leave out a protocol."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def leaks(self) -> list[str]:
        """One sentence for each; empty for a sound dataset."""
        return [
            f"{task}/{protocol}: {leak}"
            for task, protocols in self.tasks.items()
            for protocol, found in [(SEARCH, self.search.get(task)), *protocols.items()]
            for leak in getattr(found, "leaks", ())
        ]

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


def audit(dataset: str | PathLike[str], *, partitions: int | None = None) -> Audit:
    """Audit a dataset, given by name or path.

    `partitions` is the count for the "same partition" shortcut, and 0 skips it. The default is PCL's.
    """
    archive = open_dataset(dataset)
    manifest, tasks, search, omitted = archive.manifest, {}, {}, dict(archive.manifest.omitted)
    count = usual_count(manifest.counts.num_nodes) if partitions is None else partitions
    for name in manifest.tasks:
        task, one_hot = TaskData(archive, name), None
        if count:
            parts = partition(task, count)
            one_hot = Rows(np.arange(len(parts) + 1), parts, count).matrix()
        with progress(f"Auditing {name}", None):
            if len(task.search().queries):
                search[name] = _audit_search(task)
            omitted |= {f"{name}/{protocol}": reason for protocol, reason in task.unreported.items()}
            tasks[name] = {protocol: _audit(archive, task, protocol, one_hot) for protocol in task.protocols}
    return Audit(
        dataset=manifest.name,
        digest=manifest.digest,
        synthetic=manifest.synthetic,
        tasks=tasks,
        search=search,
        omitted=omitted,
    )


def _audit_search(task: TaskData) -> SearchAudit:
    shortcuts, random, limits = search_shortcuts(task)
    searches = [task.search(split, labels=True) for split in SPLITS]
    answers = np.concatenate([search.candidates[np.asarray(search.groups) >= 0] for search in searches])
    checks = {"disjoint splits": len(distinct(answers)) == len(answers)}
    if task.features is not None and not task._archive.manifest.synthetic:
        checks["no labels among the features"] = not find_label_columns(task.features, task._archive.labels())
    leaks = _leaks(checks, shortcuts, limits)
    return SearchAudit(shortcuts=shortcuts, random=random, checks=checks, leaks=leaks)


def _leaks(checks: dict[str, bool], shortcuts: dict[str, float], limits: dict[str, float]) -> list[str]:
    return [f"the check {name!r} fails." for name, passed in checks.items() if not passed] + [
        f"{name} scores AP {ap:.3f}, where at most {limits[name]:.3f} is expected."
        for name, ap in shortcuts.items()
        if ap > limits[name]
    ]


def _audit(archive: Archive, task: TaskData, protocol: str, one_hot: Features | None) -> ProtocolAudit:
    folds = [
        {split: task.pairs(split, protocol, fold, labels=True) for split in SPLITS} for fold in task.folds
    ]
    checks, tests = check_folds(task.spec, task._answers, folds), [fold["test"] for fold in folds]
    shortcuts, margin = shortcut_aps(task.spec, archive.hypergraph(task.spec.view), tests), _margin(tests)
    structural = 1.0 if protocol in task.unreported else PAIR_PROTOCOLS[protocol].audit_limit
    limits = {name: margin + (LAYOUT_LIMIT if name in LAYOUT_SHORTCUTS else structural) for name in shortcuts}
    leaks = _leaks(checks, shortcuts, limits)
    if one_hot is not None:
        shortcuts["same partition"] = _cosine_ap(task, one_hot, tests)
    return ProtocolAudit(
        shortcuts=shortcuts,
        feature_cosine=None if task.features is None else _cosine_ap(task, task.features, tests),
        positives_kept=archive.manifest.tasks[task.name].protocols[protocol].positives_kept,
        checks=checks,
        leaks=leaks,
    )


def _margin(tests: list[Pairs]) -> float:
    """About four standard errors of a blind score's AP. Pairs that share ends are not independent."""
    counts = [min(len(pairs), len(distinct(np.concatenate([pairs.left, pairs.right])))) for pairs in tests]
    return float(np.mean(2 / np.sqrt(counts)))


def _cosine_ap(task: TaskData, features: Features, tests: list[Pairs]) -> float:
    folds = []
    for pairs in map(thinned, tests):
        scores = np.zeros(len(pairs))
        for part in chunks(len(pairs), 4096):
            scores[part] = cosines(*(sums(task, features, ids[part]) for ids in (pairs.left, pairs.right)))
        folds.append(best_aps(pairs, {"cosine": [scores]}))
    return mean_aps(folds)["cosine"]
