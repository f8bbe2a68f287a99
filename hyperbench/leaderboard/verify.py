"""A maintainer's check of an entry: score its files again, or rerun its method, and compare."""

from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path

import numpy as np

from hyperbench.api.load import Task, load
from hyperbench.errors import HyperbenchError
from hyperbench.evaluation.result import ProtocolResult, Result
from hyperbench.leaderboard.entry import Entry, EntryRun, Verification
from hyperbench.support.hardware import describe_hardware
from hyperbench.support.progress import note


def verify(entry: Entry, submissions: Sequence[Path], tolerance: float, device: str = "cpu") -> Verification:
    """Rescore `submissions`, a file for each run; with none, rerun the built-in method for each seed."""
    if not (submissions or entry.built_in):
        where = f" The entry points to {entry.submission_url}" if entry.submission_url else ""
        raise HyperbenchError(
            f"{entry.method} is not built in, so it cannot be rerun. Name its submitted files too.{where}"
        )
    task = load(f"{entry.dataset}@{entry.version}", entry.task)
    results = _rescore(entry, task, submissions) if submissions else _rerun(entry, task, device)
    difference = max(_compare(entry, *pair, tolerance) for pair in zip(entry.runs, results, strict=True))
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
        result = task.evaluate(path)
        if result.sha256 not in wanted:
            raise HyperbenchError(
                f"{path} is not a file of {entry.name}: no run has the SHA-256 of its values."
            )
        found[result.sha256] = result
    if missing := wanted - set(found):
        raise HyperbenchError(f"No file has the values of the run {min(missing)}. Name a file for each run.")
    return [found[run.sha256] for run in entry.runs]


def _rerun(entry: Entry, task: Task, device: str) -> Iterator[Result]:
    from hyperbench.api.run import run_tasks
    from hyperbench.methods.registry import get_method

    method = get_method(str(entry.built_in))
    method.config.parse(entry.settings)  # So that no setting can pose as an argument of `run`.
    if method.track != entry.track:
        raise HyperbenchError(f"{entry.name} does not match: {method.name} is on the {method.track} track.")
    for run in entry.runs:
        note(f"Rerunning {method.name} with seed {run.seed}.")
        options = {"seed": run.seed, "device": device, "tune": bool(entry.search), **entry.settings}
        result = next(run_tasks([task], method.name, **options))
        assert result is not None
        yield result


def _compare(entry: Entry, run: EntryRun, result: Result, tolerance: float) -> float:
    """The largest gap, which must be within `tolerance`."""
    if result.kind != entry.kind or set(result.protocols) != set(run.protocols):
        raise HyperbenchError(
            f"{entry.name} does not match: this gave {result.kind} under {' and '.join(result.protocols)}."
        )
    if result.blind_to_cut and not (entry.never_saw_uncut or entry.built_in):
        raise HyperbenchError(f"{entry.name} may rest on a leak, and its authors have not stated otherwise.")
    largest = 0.0
    for protocol, stated in run.protocols.items():
        for what, ours in _figures(result.pairs[protocol]).items():
            theirs = _figures(stated)[what]
            if (gap := float(np.abs(ours - theirs).mean())) > tolerance:
                raise HyperbenchError(
                    f"{entry.name} does not match: under {protocol}, it states {np.mean(theirs):.4f} for "
                    f"{what}, and this gave {np.mean(ours):.4f}. The gap is {gap:.4f}, over {tolerance}."
                )
            largest = max(largest, gap)
    return largest


def _figures(scores: ProtocolResult) -> dict[str, np.ndarray]:
    """What the board shows or ranks by."""
    figures = {
        "AP": scores.ap,
        "AUROC": scores.auroc,
        "the folds": scores.folds,
        "the replicates": scores.replicates,
        "the best shortcut": scores.shortcut.ap if scores.shortcut else 0,
    }
    return {what: np.asarray(value) for what, value in figures.items()}
