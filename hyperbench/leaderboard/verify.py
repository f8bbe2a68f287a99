"""A maintainer's check of an entry: score its files again, or rerun its method, and compare."""

from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from hyperbench.api.load import Task, load
from hyperbench.errors import HyperbenchError
from hyperbench.evaluation.result import AnyResult, Result, SearchResult
from hyperbench.leaderboard.entry import Entry, EntryRun, Verification, only_head
from hyperbench.support.hardware import describe_hardware
from hyperbench.support.progress import note
from hyperbench.tasks.search import VERSION


def verify(entry: Entry, submissions: Sequence[Path], tolerance: float, device: str = "cpu") -> Verification:
    """Rescore `submissions`, a file for each run; with none, rerun the built-in method for each seed."""
    if not (submissions or entry.built_in):
        where = f" The entry points to {entry.submission_url}" if entry.submission_url else ""
        raise HyperbenchError(
            f"{entry.method} is not built in, so it cannot be rerun. Name its submitted files too.{where}"
        )
    if (search := entry.runs[0].search) and search.version != VERSION:
        raise HyperbenchError(f"{entry.name} cannot be verified by this release: {entry.unranked}.")
    task = load(f"{entry.dataset}@{entry.version}", entry.task, uncut=entry.saw_uncut)
    results = _rescore(entry, task, submissions) if submissions else _rerun(entry, task, device)
    try:
        difference = max(_compare(entry, *pair, tolerance) for pair in zip(entry.runs, results, strict=True))
    except HyperbenchError as error:
        if submissions or not entry.predates_search:
            raise
        raise HyperbenchError(
            f"{error} The entry was made by hyperbench {entry.versions.get('hyperbench')}, before search, "
            f"and {entry.built_in} may have changed since. Verify it with that release, or run it afresh."
        ) from None
    return Verification(
        fingerprint=entry.fingerprint,
        status="rescored" if submissions else "reproduced",
        difference=round(difference, 7),
        day=date.today(),
        hardware=describe_hardware(),
    )


def _rescore(entry: Entry, task: Task, submissions: Sequence[Path]) -> list[Result]:
    wanted, found = {run.sha256 for run in entry.runs}, {}
    if len(submissions) < len(wanted):
        raise HyperbenchError(f"{entry.name} has {len(wanted)} runs. Name a file for each.")
    for path in submissions:
        result = _evaluate(entry, task, path)
        if result.sha256 not in wanted:
            raise HyperbenchError(
                f"{path} is not a file of {entry.name}: no run has the SHA-256 of its values."
            )
        found[result.sha256] = result
    if missing := wanted - set(found):
        raise HyperbenchError(f"No file has the values of the run {min(missing)}. Name a file for each run.")
    return [found[run.sha256] for run in entry.runs]


def _rerun(entry: Entry, task: Task, device: str) -> Iterator[Result]:
    from hyperbench.api.train import train
    from hyperbench.methods.registry import get_method

    method = get_method(str(entry.built_in))
    method.config.parse(entry.settings)  # So that no setting can pose as an argument of `train`.
    if method.track != entry.track:
        raise HyperbenchError(f"{entry.name} does not match: {method.name} is on the {method.track} track.")
    for run in entry.runs:
        note(f"Rerunning {method.name} with seed {run.seed}.")
        options: dict = {"seed": run.seed, "device": device, "tune": bool(entry.search), **entry.settings}
        yield _evaluate(entry, task, train(task, method.name, **options))


def _evaluate(entry: Entry, task: Task, submission: Any) -> Result:
    head = only_head(entry.reproduction) if entry.kind == "embeddings" else None
    return task.evaluate(submission, head=head, protocols=list(entry.runs[0].protocols))


def _compare(entry: Entry, run: EntryRun, result: Result, tolerance: float) -> float:
    """The largest gap, which must be within `tolerance`."""
    shown = [protocol for protocol in run.protocols if run.ap(protocol) is not None]
    if result.kind != entry.kind or not set(shown) <= set(result.protocols):
        raise HyperbenchError(
            f"{entry.name} does not match: this gave {result.kind} under {' and '.join(result.protocols)}."
        )
    if result.blind_to_cut and not (entry.never_saw_uncut or entry.built_in):
        raise HyperbenchError(f"{entry.name} may rest on a leak, and its authors have not stated otherwise.")
    supervised = result.provenance and result.provenance.track == "supervised"
    for undeclared, what in (
        (result.uncut and not entry.saw_uncut, "the uncut hypergraph"),
        (result.features and not entry.outside_data, "other features"),
        (supervised and entry.track != "supervised", "labels"),
    ):
        if undeclared:
            raise HyperbenchError(f"{entry.name} does not match: its file records that the model saw {what}.")
    largest = 0.0
    for protocol in shown:
        stated, found = _figures(run.protocols[protocol]), _figures(result.protocols[protocol])
        for what in filter(stated.__contains__, found):
            theirs, ours = np.asarray(stated[what]), np.asarray(found[what])
            if (gap := float(np.abs(ours - theirs).mean())) > tolerance:
                raise HyperbenchError(
                    f"{entry.name} does not match: under {protocol}, it states {np.mean(theirs):.4f} for "
                    f"{what}, and this gave {np.mean(ours):.4f}. The gap is {gap:.4f}, over {tolerance}."
                )
            largest = max(largest, gap)
    return largest


def _figures(scores: AnyResult) -> dict[str, Any]:
    """What the board shows or ranks by."""
    if isinstance(scores, SearchResult):
        counts = {"the queries": scores.queries, "the candidates": scores.candidates}
        return (
            {"AP": scores.ap, "the replicates": scores.replicates, "chance": scores.chance}
            | scores.top
            | counts
        )
    figures: dict[str, Any] = {}
    for name, head in scores.heads.items():
        figures |= {
            f"the {name} AP": head.ap,
            f"the {name} AUROC": head.auroc,
            f"the {name} folds": head.folds,
        }
    return figures | {
        f"the {scores.head} replicates": scores.replicates,
        "the best shortcut": scores.shortcut.ap if scores.shortcut else 0,
    }
