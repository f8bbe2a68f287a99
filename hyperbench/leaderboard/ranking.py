"""Ranks. Entries meet only on the same digest, task and protocol."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hyperbench.datasets.catalog import Listing
from hyperbench.evaluation.result import Result, Shortcut, interval
from hyperbench.leaderboard.board import Board
from hyperbench.leaderboard.entry import Entry
from hyperbench.names import TASKS
from hyperbench.tasks.protocols import PAIR_PROTOCOLS

PROTOCOL_ORDER = tuple(reversed(PAIR_PROTOCOLS))


@dataclass(frozen=True)
class Row:
    entry: Entry
    rank: int
    shared: bool
    ap: float
    ci95: tuple[float, float]
    status: str

    @property
    def place(self) -> str:
        return f"{self.rank}{'=' * self.shared}"


@dataclass(frozen=True)
class Standings:
    listing: Listing
    task: str
    protocol: str
    rows: list[Row]
    shortcut: Shortcut | None
    unrunnable: dict[str, str]
    """The reason, by method."""
    pending: dict[str, list[int]]
    """Planned seeds that have not been run, by method."""

    @property
    def dataset(self) -> str:
        return f"{self.listing.name}@{self.listing.version}"

    @property
    def title(self) -> str:
        return f"{self.dataset}, {self.task}, {self.protocol}"


def ranks(aps: Sequence[float], replicates: Sequence[np.ndarray]) -> list[int]:
    """The rank of each. Going down by AP, one shares the rank of its group's first while the paired
    interval of their difference includes zero, and otherwise starts a group."""
    places, first = [0] * len(aps), None
    for position, index in enumerate(sorted(range(len(aps)), key=lambda index: -aps[index]), 1):
        if first is None or interval(replicates[first] - replicates[index])[0] > 0:
            first, places[index] = index, position
        places[index] = places[first]
    return places


def ranked(board: Board, entries: Sequence[Entry], protocol: str) -> list[Row]:
    aps, replicates = [e.mean(protocol) for e in entries], [e.replicates(protocol) for e in entries]
    places = ranks(aps, replicates)
    rows = (
        Row(entry, place, places.count(place) > 1, ap, interval(draws), board.status(entry))
        for entry, place, ap, draws in zip(entries, places, aps, replicates, strict=True)
    )
    return sorted(rows, key=lambda row: -row.ap)


def tables(board: Board, track: str | None = None) -> list[Standings]:
    """One for each real dataset, task and protocol, with or without rows. The fullest datasets come first."""
    counts = Counter(entry.digest for entry in board.entries.values())
    planned = [run for run in board.plan.runs() if not board.has(run)]
    found = []
    for listing in sorted(board.listings, key=lambda item: (-counts[item.digest or ""], not item.digest)):
        for task in () if listing.synthetic else TASKS:
            unrunnable: dict[str, str] = {}
            pending: dict[str, list[int]] = {}
            for run in planned:
                if (run.dataset, run.version, run.task) != (listing.name, listing.version, task):
                    continue
                if refusal := board.unrunnable.get(run.name):
                    unrunnable[run.method] = refusal.reason
                else:
                    pending.setdefault(run.method, []).append(run.seed)
            for protocol in PROTOCOL_ORDER:
                entries = _entries(board, listing.digest, task, protocol)
                rows = ranked(board, [entry for entry in entries if track in (None, entry.track)], protocol)
                found.append(
                    Standings(
                        listing, task, protocol, rows, _shortcut(entries, protocol), unrunnable, pending
                    )
                )
    return found


def placement(result: Result) -> list[str]:
    """For each protocol that has entries on the result's digest, a line that says where it would rank."""
    if result.synthetic:
        return []
    board, lines = Board.open(prefix=f"{result.dataset}-v"), []
    for protocol, scores in result.protocols.items():
        entries = _entries(board, result.digest, result.task, protocol)
        if not entries:
            continue
        aps = [entry.mean(protocol) for entry in entries]
        replicates = [entry.replicates(protocol) for entry in entries]
        *others, place = ranks([*aps, scores.ap], [*replicates, np.array(scores.replicates)])
        level = [entry.method for entry, other in zip(entries, others, strict=True) if other == place]
        more = f" and {len(level) - 3} more" if len(level) > 3 else ""
        shared = f", level with {', '.join(level[:3])}{more}" if level else ""
        best = entries[aps.index(max(aps))]
        lines.append(
            f"On the leaderboard, {protocol}: would rank {place} of {len(entries) + 1}{shared}. "
            f"The best entry is {best.method}, with AP {max(aps):.4f}."
        )
    if lines and result.blind_to_cut:
        lines.insert(0, "These scores count only if the model never saw an uncut hypergraph.")
    return lines


def _entries(board: Board, digest: str | None, task: str, protocol: str) -> list[Entry]:
    entries = (entry for entry in board.entries.values() if (entry.digest, entry.task) == (digest, task))
    return [entry for entry in entries if protocol in entry.protocols]


def _shortcut(entries: Sequence[Entry], protocol: str) -> Shortcut | None:
    """Each entry copies it from the archive. Taking the commonest keeps one entry from moving the line."""
    stated = Counter(entry.protocols[protocol].shortcut for entry in entries)
    return stated.most_common(1)[0][0] if stated else None
