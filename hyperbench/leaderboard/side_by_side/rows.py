"""From what a user names, be it results or methods on the board, to the rows of a table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from hyperbench.errors import HyperbenchError, require_known
from hyperbench.evaluation.result import AnyResult, ProtocolResult, Result, SearchResult
from hyperbench.evaluation.results import Results
from hyperbench.leaderboard.board import Board
from hyperbench.leaderboard.comparison import Spread
from hyperbench.leaderboard.entry import PROBE, Entry, EntryRun, slug
from hyperbench.leaderboard.submit import configuration
from hyperbench.support.progress import note


@dataclass(frozen=True)
class Column:
    """Scores meet only where all of this but the dataset's name is the same."""

    dataset: str = field(compare=False)
    synthetic: bool = field(compare=False)
    digest: str
    task: str
    uncut: bool
    version: int | None
    """Of `search`."""


@dataclass(frozen=True)
class ScoredRun:
    column: Column
    scores: AnyResult
    seed: int | None
    sha256: str
    supervised: bool
    outside_data: str | None
    configuration: Mapping[str, Any] = field(default_factory=dict)
    """What the seeds of one method have in common."""
    table_spread: Spread = field(default_factory=Spread)
    """For a run on the board, the pooled spread of its table."""


@dataclass(frozen=True)
class Row:
    method: str
    runs: list[ScoredRun]
    on_board: bool = False
    origin: str | None = None
    """If the user gave the row no name: what tells it from another of the same method."""


class Finder:
    """Finds the rows. It reads the board only if a method on it is named."""

    def __init__(self, protocol: str, name: str | None, folder: Path | None) -> None:
        self._protocol, self._name, self._folder = protocol, name, folder

    @cached_property
    def board(self) -> Board:
        board = Board.open(self._folder)
        for fault in board.faults:
            note(f"Left out {fault}")
        return board

    def rows(self, items: Sequence[Any]) -> list[Row]:
        """In the order given. Results of one method make one row, unless their settings differ."""
        found = [row for number, item in enumerate(items, 1) for row in self._find(item, None, str(number))]
        clashing = {key for key, same in _grouped(found).items() if _clash(same.runs)}
        found = [
            replace(row, method=f"{row.method} ({row.origin})")
            if row.origin and (row.method, row.on_board) in clashing
            else row
            for row in found
        ]
        rows = _grouped(found)
        for row in rows.values():
            if cause := _clash(row.runs):
                raise HyperbenchError(
                    f"The results named {row.method} {cause}, so they are not the seeds of one method. "
                    'Give each method its own name, as in "Wide=a.json" "Deep=b.json".'
                )
        return [
            replace(row, method=f"{method} (board)") if on_board and (method, False) in rows else row
            for (method, on_board), row in rows.items()
        ]

    def _find(self, item: Any, name: str | None, origin: str) -> Iterator[Row]:
        if isinstance(item, Mapping):
            for key, value in item.items():
                yield from self._find(value, str(key), origin)
        elif isinstance(item, Result) or (isinstance(item, list | tuple) and _all_results(item)):
            yield from self._of_results([item] if isinstance(item, Result) else item, name, origin, None)
        elif isinstance(item, list | tuple):
            for number, each in enumerate(item, 1):
                yield from self._find(each, name, f"{origin}.{number}")
        elif isinstance(item, str | PathLike):
            yield from self._of_text(item, name)
        else:
            raise HyperbenchError(
                f"Cannot compare a {type(item).__name__}. Give what `run` or `evaluate` returns, a result's "
                "file, or the name of a method on the board."
            )

    def _of_text(self, item: str | PathLike[str], name: str | None) -> Iterator[Row]:
        if isinstance(item, str) and name is None and "=" in item and not Path(item).is_file():
            splits = [(item[:at], item[at + 1 :]) for at, character in enumerate(item) if character == "="]
            name, item = next((each for each in splits if Path(each[1]).expanduser().is_file()), splits[-1])
        path = Path(item).expanduser()
        if not isinstance(item, str) or path.is_file() or path.suffix.lower() == ".json":
            origin = str(path.with_suffix("")) if path.name else str(path)
            yield from self._of_results(Results.load(path), name, origin, path)
        else:
            yield self._of_board(item, name)

    def _of_results(
        self, results: Sequence[Result], name: str | None, origin: str, path: Path | None
    ) -> Iterator[Row]:
        runs = [(result, run) for result in results if (run := _run_of(result, self._protocol))]
        if not runs:
            raise HyperbenchError(
                f"{path or f'Result {origin}'} has no score under {self._protocol} to compare. "
                "Evaluate again, without --protocol or --head, or compare under another --protocol."
            )
        if any(result.blind_to_cut for result in results):
            note(
                f"The scores of {path or f'result {origin}'} count only if it never saw an uncut hypergraph."
            )
        for result, run in runs:
            if given := name or (not result.provenance and self._name):
                yield Row(_one_line(given), [run])
            elif method := run.configuration.get("method"):
                yield Row(_one_line(method), [run], origin=_one_line(origin))
            else:
                yield Row(_one_line(origin if path else f"Result {origin}"), [run])

    def _of_board(self, method: str, name: str | None) -> Row:
        entries = [entry for entry in self.board.entries.values() if not entry.reproduction]
        own = [entry for entry in entries if entry.slug == slug(method)]
        if not own:
            require_known("file or method on the board", method, sorted({each.method for each in entries}))
        runs = [run for entry in own for run in _runs_of(entry, self._protocol, self.board)]
        return Row(_one_line(name or own[0].method), runs, on_board=True)


def _all_results(items: Sequence[Any]) -> bool:
    return all(isinstance(each, Result) for each in items)


def _run_of(result: Result, protocol: str) -> ScoredRun | None:
    made, features = result.provenance, result.features
    unknown: dict[str, Any] = dict.fromkeys(("seed", "seconds", "peak_memory", "hardware"))
    run = EntryRun.model_construct(sha256=result.sha256, protocols=result.protocols, **unknown)
    scores = result.protocols.get(protocol)
    if (
        not scores
        or run.ap(protocol) is None
        or (isinstance(scores, ProtocolResult) and scores.head == PROBE)
    ):
        return None
    common = configuration(result)
    return ScoredRun(
        Column(result.dataset, result.synthetic, result.digest, result.task, result.uncut, _version(scores)),
        scores,
        made.seed if made else None,
        result.sha256,
        common["track"] == "supervised",
        _one_line(features.source or "Other features than the dataset's own") if features else None,
        common,
    )


def _runs_of(entry: Entry, protocol: str, board: Board) -> Iterator[ScoredRun]:
    spread = board.spread((each for each in board.entries.values() if each.table == entry.table), protocol)
    for run, scores in zip(entry.runs, entry.scores(protocol), strict=False):
        column = Column(entry.dataset, False, entry.digest, entry.task, entry.saw_uncut, _version(scores))
        marks = entry.track == "supervised", entry.outside_data
        yield ScoredRun(column, scores, run.seed, run.sha256, *marks, table_spread=spread)


def _version(scores: AnyResult) -> int | None:
    return scores.version if isinstance(scores, SearchResult) else None


def _grouped(rows: Sequence[Row]) -> dict[tuple[str, bool], Row]:
    """Rows of one name, joined. A run that is given twice counts once."""
    joined: dict[tuple[str, bool], Row] = {}
    for row in rows:
        runs = joined.setdefault((row.method, row.on_board), replace(row, runs=[])).runs
        for run in row.runs:
            if run not in runs:
                runs.append(run)
    return joined


def _clash(runs: Sequence[ScoredRun]) -> str | None:
    """Why these cannot be averaged, if they cannot."""
    firsts: dict[Column, ScoredRun] = {}
    seen = set()
    for run in runs:
        first, where = firsts.setdefault(run.column, run), f"on {run.column.dataset}, {run.column.task}"
        for key in {**first.configuration, **run.configuration}:
            if first.configuration.get(key) != run.configuration.get(key):
                return f"differ in their {key} {where}"
        if (identity := (run.column, run.sha256 if run.seed is None else run.seed)) in seen:
            return f"have one run twice {where}"
        seen.add(identity)
    return None


def _one_line(text: str) -> str:
    """A name in a file must not steer a terminal, or end a table's row."""
    return "".join(c if c.isprintable() else " " for c in text).strip() or "?"
