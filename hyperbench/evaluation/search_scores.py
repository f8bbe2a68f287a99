"""Scoring a submission under `search`."""

from functools import partial
from typing import Any

import numpy as np

from hyperbench.errors import HyperbenchError
from hyperbench.evaluation.bootstrap import query_replicates
from hyperbench.evaluation.breakdown import query_bands
from hyperbench.evaluation.cosine_ranks import rank_by_cosine
from hyperbench.evaluation.guards import require_task_order
from hyperbench.evaluation.ranks import QueryScores, rank
from hyperbench.evaluation.readers.dispatch import as_submission
from hyperbench.evaluation.readers.validate import require_finite
from hyperbench.evaluation.result import SearchResult, interval
from hyperbench.evaluation.submission import Embeddings, PairScores, Rankings
from hyperbench.evaluation.vectors import Vectors
from hyperbench.hypergraph import rows_of
from hyperbench.tasks.data import TaskData
from hyperbench.tasks.search import VERSION

NO_QUERIES = "no node of its {} split has a classmate there."


def score_search(task: TaskData, submission: Vectors | Rankings, breakdown: bool) -> SearchResult:
    """`submission` has been fitted to the task. Vectors must cover the test and validation candidates."""
    search, rules = task.search("test"), task.spec.search
    test, valid = (_query_scores(task, submission, split) for split in ("test", "valid"))
    assert test is not None
    replicates = query_replicates(test.ap, task.digest, task.name).round(7).tolist()
    among = test.answers[:, None] if rules.top == "hits" else np.minimum(rules.cutoffs, test.ranked[:, None])
    shares = np.minimum(test.found / among, 1).mean(axis=0)
    return SearchResult(
        version=VERSION,
        ap=float(test.ap.mean()),
        ci95=interval(replicates),
        valid_ap=float(valid.ap.mean()) if valid else None,
        chance=float(test.chance.mean()),
        top={f"{rules.top}@{k}": float(share) for k, share in zip(rules.cutoffs, shares, strict=True)},
        queries=len(search.queries),
        candidates=len(search.candidates),
        breakdown=query_bands(task, search.queries, test.ap, test.chance) if breakdown else None,
        replicates=replicates,
    )


def validate(task: TaskData, submission: Any) -> float:
    """The AP on the validation queries, of embeddings or rankings. It reads no test answer."""
    submission = for_validation(task, submission)
    if not isinstance(submission, Rankings):
        submission = Vectors.of(task, np.asarray(submission), [task.search("valid").candidates])
    if (scores := _query_scores(task, submission, "valid")) is None:
        raise HyperbenchError(f"{task.dataset} is too small to validate on: {NO_QUERIES.format('valid')}")
    return float(scores.ap.mean())


def for_validation(task: TaskData, submission: Any) -> Embeddings | Rankings:
    """Read and checked as `evaluate` would, but for the check for labels, which reads test answers."""
    submission = as_submission(submission, task, "valid")
    submission = submission.search if isinstance(submission, PairScores) else submission
    if submission is None:
        raise HyperbenchError("Pair scores rank no candidates. Validate embeddings or rankings.")
    if isinstance(submission, Embeddings):
        require_finite(submission)
        require_task_order(task, np.asarray(submission), submission.headings)
    return submission


def _query_scores(task: TaskData, submission: Vectors | Rankings, split: str) -> QueryScores | None:
    search, cutoffs = task.search(split, labels=True), task.spec.search.cutoffs
    if not len(search.queries):
        return None
    if isinstance(submission, Vectors):
        return rank_by_cosine(search, submission, cutoffs)
    matrix = submission.scores if split == "test" else submission.valid
    return None if matrix is None else rank(search, partial(rows_of, matrix), cutoffs)
