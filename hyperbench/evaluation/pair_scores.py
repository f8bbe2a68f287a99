"""Scoring a submission under the pair protocols."""

from contextlib import ExitStack, closing, nullcontext
from dataclasses import dataclass
from itertools import islice, product
from typing import Any

import numpy as np

from hyperbench.evaluation import bootstrap
from hyperbench.evaluation.breakdown import Octaves, bands, tally
from hyperbench.evaluation.heads import open_head
from hyperbench.evaluation.result import (
    SCORES_HEAD,
    HeadScores,
    ProtocolResult,
    Shortcut,
    interval,
)
from hyperbench.evaluation.submission import PairScores
from hyperbench.evaluation.vectors import Head, Vectors, in_threads, labels_of
from hyperbench.support.metrics import auroc, average_precision
from hyperbench.support.progress import progress
from hyperbench.tasks.data import TaskData

QUIET_BELOW = 10**6
"""Fewer test pairs than this take too little time for a progress bar."""


@dataclass(frozen=True, eq=False)
class _Outcome:
    """Of one head on one fold."""

    ap: float
    auroc: float
    valid_ap: float | None
    influence: np.ndarray
    tally: Octaves


@dataclass(frozen=True, eq=False)
class _Fold:
    anchors: np.ndarray
    outcomes: dict[str, _Outcome]


def score_pairs(
    task: TaskData, submission: Vectors | PairScores, protocols: list[str], heads: list[str], breakdown: bool
) -> dict[str, ProtocolResult]:
    """Vectors go through `heads`, of which the first is the headline."""
    if not protocols:
        return {}
    if isinstance(submission, PairScores):
        given: dict[str, Head] = {SCORES_HEAD: lambda *fold: lambda test: submission.scores[fold]}
        return _score_protocols(task, protocols, given, breakdown)
    with ExitStack() as stack:
        opened = {name: stack.enter_context(open_head(name, task, submission)) for name in heads}
        return _score_protocols(task, protocols, opened, breakdown)


def _score_protocols(
    task: TaskData, protocols: list[str], heads: dict[str, Head], breakdown: bool
) -> dict[str, ProtocolResult]:
    records = task._archive.manifest.tasks[task.name].protocols
    jobs = list(product(protocols, task.folds))
    quiet = sum(records[protocol].pairs["test"][fold] for protocol, fold in jobs) < QUIET_BELOW
    bar: Any = nullcontext(lambda amount: None) if quiet else progress("Scoring folds", len(jobs))

    def score(job: tuple[str, int]) -> _Fold:
        fold = _score_fold(task, *job, heads, breakdown)
        advance(1)
        return fold

    with bar as advance, closing(in_threads(score, jobs)) as folds:
        return {name: _summarise(task, name, list(islice(folds, len(task.folds)))) for name in protocols}


def _score_fold(task: TaskData, protocol: str, fold: int, heads: dict[str, Head], breakdown: bool) -> _Fold:
    valid, test = (task.pairs(split, protocol, fold, labels=True) for split in ("valid", "test"))
    labels, outcomes = labels_of(test), {}
    for name, head in heads.items():
        scorer = head(protocol, fold)
        scores = scorer(test)
        outcomes[name] = _Outcome(
            ap=average_precision(labels, scores),
            auroc=auroc(labels, scores),
            valid_ap=None if name == SCORES_HEAD else average_precision(labels_of(valid), scorer(valid)),
            influence=bootstrap.influence(labels, scores),
            tally=tally(task, test, scores) if breakdown else {},
        )
    return _Fold(task.spec.anchors(task._answers, np.stack([test.left, test.right])), outcomes)


def _summarise(task: TaskData, protocol: str, folds: list[_Fold]) -> ProtocolResult:
    heads, replicates = {}, {}
    for name in folds[0].outcomes:
        heads[name], replicates[name] = _summarise_head(task, folds, name)
    chosen = next(iter(heads))
    shortcuts = task._archive.manifest.tasks[task.name].protocols[protocol].shortcuts
    best = max(shortcuts, key=shortcuts.__getitem__, default=None)
    return ProtocolResult(
        **dict(heads[chosen]),
        head=chosen,
        heads=heads,
        shortcut=None if best is None else Shortcut(name=best, ap=shortcuts[best]),
        breakdown=bands(task, [fold.outcomes[chosen].tally for fold in folds]) or None,
        replicates=replicates[chosen],
    )


def _summarise_head(task: TaskData, folds: list[_Fold], head: str) -> tuple[HeadScores, list[float]]:
    outcomes = [fold.outcomes[head] for fold in folds]
    aps, aurocs = [outcome.ap for outcome in outcomes], [outcome.auroc for outcome in outcomes]
    valid_aps = [outcome.valid_ap for outcome in outcomes if outcome.valid_ap is not None]
    ap = float(np.mean(aps))
    anchors, influences = [fold.anchors for fold in folds], [outcome.influence for outcome in outcomes]
    replicates = bootstrap.replicates(ap, anchors, influences, task.digest, task.name).round(7).tolist()
    scores = HeadScores(
        ap=ap,
        auroc=float(np.mean(aurocs)),
        ci95=interval(replicates),
        folds=aps,
        fold_auroc=aurocs,
        fold_std=float(np.std(aps, ddof=1)),
        valid_ap=float(np.mean(valid_aps)) if valid_aps else None,
    )
    return scores, replicates
