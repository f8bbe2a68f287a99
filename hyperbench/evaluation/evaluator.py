"""From a submission to a result. Test labels choose nothing: validation AP picks the headline head."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import islice, product
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from hyperbench.errors import HyperbenchError, require_known
from hyperbench.evaluation import bootstrap, leakage
from hyperbench.evaluation.breakdown import Octaves, bands, tally
from hyperbench.evaluation.heads import open_head
from hyperbench.evaluation.readers import validate
from hyperbench.evaluation.readers.dispatch import from_memory, read_submission
from hyperbench.evaluation.result import (
    BLIND,
    SCORES_HEAD,
    HeadScores,
    ProtocolResult,
    Result,
    Shortcut,
    interval,
)
from hyperbench.evaluation.submission import PairScores
from hyperbench.evaluation.vectors import Head, Vectors, in_threads, labels_of
from hyperbench.hypergraph import chunks
from hyperbench.names import HEADS, SPLITS
from hyperbench.support.metrics import auroc, average_precision
from hyperbench.support.progress import note, progress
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


def evaluate(task: TaskData, submission: Any, *, head: str | None = None, breakdown: bool = False) -> Result:
    """Score embeddings (a row per node), `PairScores` or a file of either; `head` runs only that head."""
    if head is not None:
        require_known("head", head, HEADS)
    if isinstance(submission, str | PathLike):
        submission = read_submission(Path(submission), task)
    else:
        submission = from_memory(submission, task)

    if isinstance(submission, PairScores):
        if head is not None:
            raise HyperbenchError(
                "Heads apply to embeddings, and this submission is pair scores. Leave the head out."
            )
        sha256, dimensions, blind = validate.hash_pair_scores(submission), None, False
        protocols = tuple(dict.fromkeys(protocol for protocol, _ in submission.scores))
    else:
        sha256, dimensions = validate.hash_embeddings(np.asarray(submission)), submission.shape[1]
        protocols = task.protocols
        # What `train` made is known to be of this task.
        if blind := submission.provenance is None and leakage.blind_to_cut(task, np.asarray(submission)):
            note(f"Warning: {BLIND}")

    with _open_heads(task, submission, [head] if head else list(HEADS)) as heads:
        results = _score_protocols(task, protocols, heads, breakdown)
    return Result(
        dataset=task.dataset,
        digest=task.digest,
        synthetic=task._archive.manifest.synthetic,
        task=task.name,
        kind="pair-scores" if dimensions is None else "embeddings",
        dimensions=dimensions,
        sha256=sha256,
        provenance=submission.provenance,
        blind_to_cut=blind,
        protocols=results,
    )


@contextmanager
def _open_heads(
    task: TaskData, submission: np.ndarray | PairScores, names: list[str]
) -> Iterator[dict[str, Head]]:
    if isinstance(submission, PairScores):
        yield {SCORES_HEAD: lambda protocol, fold: lambda test: submission.scores[protocol, fold]}
        return
    pairs = (task.pairs(*key) for key in product(SPLITS, task.protocols, task.folds))
    vectors = Vectors.of(task, _informative(np.asarray(submission)), pairs)
    with ExitStack() as stack:
        yield {name: stack.enter_context(open_head(name, task, vectors)) for name in names}


def _informative(embeddings: np.ndarray) -> np.ndarray:
    """Zeros, if all rows are equal: their sums would still show the probe each hyperedge's size."""
    constant = all((embeddings[rows] == embeddings[0]).all() for rows in chunks(len(embeddings), 1024))
    return np.zeros((len(embeddings), 1), np.float32) if constant else embeddings


def _score_protocols(
    task: TaskData, protocols: tuple[str, ...], heads: dict[str, Head], breakdown: bool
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
    # Of equals, `max` keeps the first, which is the head that needs no training.
    chosen = max(heads, key=lambda name: heads[name].valid_ap or 0)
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
