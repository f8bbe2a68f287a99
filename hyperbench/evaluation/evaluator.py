"""From a submission to a result. Test labels choose nothing."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

from hyperbench.errors import HyperbenchError, require_known
from hyperbench.evaluation import leakage
from hyperbench.evaluation.fingerprint import fingerprint, swapped_features
from hyperbench.evaluation.guards import guard, is_trusted
from hyperbench.evaluation.pair_scores import score_pairs
from hyperbench.evaluation.readers.dispatch import as_submission
from hyperbench.evaluation.result import BLIND, AnyResult, Kind, Result
from hyperbench.evaluation.search_scores import NO_QUERIES, score_search
from hyperbench.evaluation.submission import Embeddings, PairScores, Rankings, Submission
from hyperbench.evaluation.vectors import Vectors
from hyperbench.names import HEADS, SPLITS
from hyperbench.support.progress import note
from hyperbench.tasks.data import TaskData
from hyperbench.tasks.protocols import PAIR_PROTOCOLS
from hyperbench.tasks.search import SEARCH

_KINDS: dict[type, Kind] = {Embeddings: "embeddings", Rankings: "rankings", PairScores: "pair-scores"}


def evaluate(
    task: TaskData,
    submission: Any,
    *,
    head: str | None = None,
    breakdown: bool = False,
    protocols: str | Sequence[str] | None = None,
) -> Result:
    """Score embeddings (a row per node), `Rankings`, `PairScores`, or a file of any of them.

    `head` runs only that head of the pair protocols, and `protocols` only those protocols.
    """
    if head is not None:
        require_known("head", head, HEADS)
    asked = require_protocols(protocols)
    submission = as_submission(submission, task)
    if head is not None and not isinstance(submission, Embeddings):
        raise HyperbenchError(
            f"Heads apply to embeddings, not to {_KINDS[type(submission)]}. Leave the head out."
        )
    sha256, made = fingerprint(submission), submission.provenance
    omitted = {name: reason for name, reason in _omitted(task, submission) if name in asked}
    if not set(asked) - set(omitted):
        reasons = " ".join(f"For {name}, {reason}" for name, reason in omitted.items())
        raise HyperbenchError(f"There is nothing to score. {reasons}")
    searched = SEARCH in asked and SEARCH not in omitted
    of_pairs = [name for name in task.protocols if name in asked and name not in omitted]

    ranker: Any = submission.search if isinstance(submission, PairScores) else submission
    features, blind = (made and made.features) or swapped_features(task), False
    if isinstance(ranker, Embeddings):
        if not (trusted := is_trusted(made)):
            guard(task, np.asarray(ranker), ranker.headings)
        if blind := not trusted and leakage.blind_to_cut(task, np.asarray(ranker)):
            note(f"Warning: {BLIND}")
        ranker = Vectors.of(task, np.asarray(ranker), _ids(task, searched, of_pairs))
    scores: dict[str, AnyResult] = {}
    if searched:
        scores[SEARCH] = score_search(task, ranker, breakdown)
    pair_scorer = submission if isinstance(submission, PairScores) else ranker
    scores |= score_pairs(task, pair_scorer, of_pairs, [head] if head else list(HEADS), breakdown)
    return Result(
        dataset=task.dataset,
        digest=task.digest,
        task=task.name,
        uncut=task.saw_uncut or bool(task.has_cut and made and made.uncut),
        features=features,
        synthetic=task._archive.manifest.synthetic,
        kind=_KINDS[type(submission)],
        dimensions=submission.shape[1] if isinstance(submission, Embeddings) else None,
        sha256=sha256,
        provenance=made,
        blind_to_cut=blind,
        protocols=scores,
        omitted=omitted,
    )


def require_protocols(protocols: str | Sequence[str] | None) -> list[str]:
    """Those named; by default, all."""
    known = [SEARCH, *PAIR_PROTOCOLS]
    asked = [protocols] if isinstance(protocols, str) else list(protocols or known)
    for name in asked:
        require_known("protocol", name, known)
    return asked


def _omitted(task: TaskData, submission: Submission) -> Iterator[tuple[str, str]]:
    """The protocols under which this submission gets no score, with the reasons."""
    if not len(task.search("test").queries):
        yield SEARCH, NO_QUERIES.format("test")
    elif isinstance(submission, PairScores) and submission.search is None:
        yield SEARCH, "pair scores rank no candidates. Submit embeddings or rankings."
    supervised = submission.provenance and submission.provenance.track == "supervised"
    for name in PAIR_PROTOCOLS:
        if name in task.unreported or name not in task.protocols:
            yield name, task.unreported.get(name, "the archive does not have it.")
        elif isinstance(submission, PairScores):
            if (name, 0) not in submission.scores:
                yield name, "the submission has no scores for its pairs."
        elif isinstance(submission, Rankings):
            yield name, "rankings score no pairs."
        elif supervised:
            yield name, "the groups that these embeddings learnt from are among its test pairs."


def _ids(task: TaskData, searched: bool, protocols: list[str]) -> Iterator[np.ndarray]:
    """All whose vectors are needed."""
    if searched:
        yield from (task.search(split).candidates for split in ("test", "valid"))
    for key in product(SPLITS, protocols, task.folds):
        pairs = task.pairs(*key)
        yield from (pairs.left, pairs.right)
