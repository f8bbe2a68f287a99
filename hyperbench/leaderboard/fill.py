"""Making a board's planned runs. Each is saved in its entry as it ends, so a kill loses at most one."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from hyperbench.datasets.api import open_dataset
from hyperbench.errors import HyperbenchError, require_known
from hyperbench.evaluation.result import Result
from hyperbench.leaderboard import checks
from hyperbench.leaderboard.board import PLAN, UNRUNNABLE, VERIFIED, Board
from hyperbench.leaderboard.entry import Unrunnable, to_json
from hyperbench.leaderboard.plan import PlannedRun
from hyperbench.leaderboard.submit import add_runs, make_entries, save_entries
from hyperbench.leaderboard.worker import REFUSED
from hyperbench.support import files, places
from hyperbench.support.claims import Busy, claim
from hyperbench.support.hardware import describe_hardware
from hyperbench.support.progress import note


def remaining(board: Board, *, retry: bool = False, **filters: Sequence[str | int]) -> list[PlannedRun]:
    """The planned runs not yet made, in order. `filters` lists the values to keep of a field of theirs."""
    board.require_sound()
    runs = board.planned()
    if not runs:
        raise HyperbenchError(f"{board.folder / PLAN} plans no runs. Name a board that has a plan.")
    for field, values in filters.items():
        for value in values:
            known = dict.fromkeys(str(getattr(run, field)) for run in runs)
            require_known(f"planned {field}", str(value), known)
    return [
        run
        for run in runs
        if _is_open(board, run, retry)
        and all(not values or getattr(run, field) in values for field, values in filters.items())
    ]


def fill(board: Board, runs: Sequence[PlannedRun], device: str, *, retry: bool = False) -> Iterator[str]:
    """Make `runs`, yielding a line for each. A failure stops nothing, and is raised at the end.

    Several fills can share a board: each passes over the runs that another is making.
    """
    for dataset, version in dict.fromkeys((run.dataset, run.version) for run in runs):
        if not any(item.digest for item in board.listings if (item.name, item.version) == (dataset, version)):
            raise HyperbenchError(checks.how_to_pin(dataset))
    failed = []
    for number, run in enumerate(runs, 1):
        try:
            with claim(places.own("work") / f"fill-{run.name}-{run.seed}", str(run), wait=False):
                if _is_open(_reread(board, run), run, retry):
                    note(f"[{number}/{len(runs)}] {run}")
                    open_dataset(f"{run.dataset}@{run.version}")  # So that no run's memory counts a build.
                    yield f"{run}: {_keep(board, run, _in_own_process(run, device))}"
        except Busy:
            yield f"{run}: left to another fill"
        except HyperbenchError as error:
            failed.append(f"{run}: {error}")
            yield f"{run}: failed. {error}"
    if failed:
        raise HyperbenchError("\n".join(["These runs failed and are still to be made:", *failed]))


def _is_open(board: Board, run: PlannedRun, retry: bool) -> bool:
    return not board.has(run) and (retry or run.name not in board.unrunnable)


def _reread(board: Board, run: PlannedRun) -> Board:
    return Board.open(board.folder, prefix=f"{run.dataset}-v{run.version}-{run.task}-")


def _keep(board: Board, run: PlannedRun, outcome: Result | Unrunnable) -> str:
    refusal = board.path(UNRUNNABLE, run.name)
    if isinstance(outcome, Unrunnable):
        files.write_text(refusal, to_json(outcome))
        return f"cannot run. {outcome.reason}"
    (entry,) = make_entries([outcome], board, authors=board.plan.authors, reproduction=run.reproduction)
    if run.features:
        command = entry.how_to_repeat(entry.runs[0], run.method, run.features)
        entry = entry.model_copy(update={"command": command})
    # Another fill may be adding another seed.
    with claim(places.own("work") / f"fill-{run.name}", run.name):
        board = _reread(board, run)
        if not board.has(run):
            earlier = board.current(run)
            whole = add_runs(earlier, entry) if earlier else entry
            save_entries(board, [whole], force=run.name in board.entries)
            board.path(VERIFIED, run.name).unlink(missing_ok=True)
    refusal.unlink(missing_ok=True)
    scores = ", ".join(f"{protocol} AP {scores.ap:.4f}" for protocol, scores in outcome.protocols.items())
    return f"{scores}, {entry.seconds:.1f} s"


def _in_own_process(run: PlannedRun, device: str) -> Result | Unrunnable:
    """So that the time and the peak memory are this run's alone."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "outcome")
        arguments = [run.model_dump_json(), device, str(out)]
        command = [sys.executable, "-P", "-m", "hyperbench.leaderboard.worker", *arguments]
        status = subprocess.run(command, stdin=subprocess.DEVNULL).returncode
        if status == REFUSED:
            reason = " ".join(out.read_text(encoding="utf-8").split())[:1000]
            return Unrunnable(reason=reason, hardware=describe_hardware())
        if status:
            raise HyperbenchError(f"Its process ended with status {status}.")
        return Result.load(out)
