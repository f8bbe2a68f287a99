"""The board's tables. `search` alone ranks, among entries of one digest, task and version of it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from hyperbench.datasets.catalog import Listing
from hyperbench.evaluation.result import Result, SearchResult
from hyperbench.leaderboard.board import Board, tasks_of
from hyperbench.leaderboard.comparison import Spread, compare, mean_ap, ranks
from hyperbench.leaderboard.entry import Entry, why_unranked
from hyperbench.leaderboard.plan import ENTRY_MARKS, FLOOR, PlannedRun, pinned
from hyperbench.tasks.search import SEARCH


@dataclass(frozen=True)
class Row:
    entry: Entry
    ap: float | None
    ci95: tuple[float, float] | None
    status: str
    marks: list[str]
    rank: int | None = None
    shared: bool = False

    @property
    def place(self) -> str:
        return f"{self.rank}{'=' * self.shared}" if self.rank else "-"


@dataclass(frozen=True)
class Standings:
    """One dataset and task. Under a pair protocol, `rows` holds all that have a score, with no ranks."""

    listing: Listing
    task: str
    protocol: str
    track: str | None
    rows: list[Row]
    unranked: list[Row]
    spread: Spread
    pooled: list[Entry]
    """Those that `spread` comes from."""
    floor: Row | None
    """The best one, of any track: the line to beat."""
    unrunnable: dict[str, str]
    """The reason, by method."""
    pending: dict[str, list[int]]
    """Planned seeds that have not been run, by method."""
    begun: set[str]
    """The slugs of the methods that have a row, on any track."""
    notes: list[str]
    """The maintainers'."""

    @property
    def dataset(self) -> str:
        return f"{self.listing.name}@{self.listing.version}"

    @property
    def title(self) -> str:
        return ", ".join(filter(None, (self.dataset, self.task, self.protocol, self.track)))

    @property
    def search(self) -> SearchResult | None:
        """Some entry's, for the figures that all share."""
        return (self.floor or self.rows[0]).entry.runs[0].search if self.rows and self.rows[0].rank else None


@dataclass(frozen=True)
class Overall:
    """One method on the core suite."""

    method: str
    rows: list[Row | None]
    """For each of the suite's tables."""
    mean_rank: float
    by_task: dict[str, float]

    @property
    def present(self) -> list[Row]:
        return [row for row in self.rows if row]

    @property
    def marks(self) -> list[str]:
        marks = dict.fromkeys(mark for row in self.present for mark in row.marks)
        return [mark for mark in marks if mark not in ENTRY_MARKS]


def tables(board: Board, track: str | None = None, protocol: str = SEARCH) -> list[Standings]:
    """One for each real dataset and task, with or without rows. The core suite comes first."""
    entries, planned = defaultdict(list), defaultdict(list)
    for entry in board.entries.values():
        entries[entry.digest, entry.task].append(entry)
    for run in board.planned():
        if not (board.has(run) or run.reproduction):
            planned[run.dataset, run.version, run.task].append(run)
    core = [pinned(name) for name in board.plan.core]

    def order(listing: Listing) -> tuple[int, bool]:
        return [*core, key := (listing.name, listing.version)].index(key), not listing.digest

    return [
        _standings(
            board,
            listing,
            task,
            entries[listing.digest or "", task],
            planned[listing.name, listing.version, task],
            track,
            protocol,
        )
        for listing in sorted(board.listings, key=order)
        for task in tasks_of(listing)
    ]


def core_suite(board: Board, everything: Sequence[Standings]) -> list[Standings]:
    core = {pinned(name) for name in board.plan.core}
    return [table for table in everything if (table.listing.name, table.listing.version) in core]


def overall(suite: Sequence[Standings]) -> list[Overall]:
    """By mean rank over `suite`, whose tables all have rows.

    A method that lacks a table is placed one below its last row, so leaving a score out never helps.
    """
    by_method = [{row.entry.slug: row for row in table.rows} for table in suite]
    found = []
    for slug, named in {slug: row for rows in by_method for slug, row in rows.items()}.items():
        own, places = [rows.get(slug) for rows in by_method], defaultdict(list)
        for table, row in zip(suite, own, strict=True):
            places[table.task].append(row.rank if row and row.rank else len(table.rows) + 1)
        mean = fmean(place for each in places.values() for place in each)
        found.append(Overall(named.entry.method, own, mean, {task: fmean(of) for task, of in places.items()}))
    return sorted(found, key=lambda each: (each.mean_rank, each.method))


def leaders(methods: Sequence[Overall], task: str | None = None) -> list[Overall]:
    """Those with the best mean rank, overall or on a task's tables."""
    means = [(each, each.by_task.get(task) if task else each.mean_rank) for each in methods]
    best = min((mean for _, mean in means if mean), default=0)
    return [each for each, mean in means if mean == best]


def placement(result: Result) -> list[str]:
    """Lines that say where the result would rank, if the board has ranked entries on its digest and task."""
    if result.synthetic:
        return []
    board = Board.open(prefix=f"{result.dataset}-v")
    entries = [entry for entry in board.entries.values() if entry.table == (result.digest, result.task, None)]
    if not entries:
        return []
    if reason := why_unranked(result.search, result.uncut):
        return [f"On the leaderboard it would not be ranked: {reason}."]
    own, pooled = [result.protocols[SEARCH]], board.spread(entries, SEARCH)
    entries.sort(key=lambda entry: -(entry.ap(SEARCH) or 0))
    *_, place = ranks([*(entry.scores(SEARCH) for entry in entries), own], pooled)
    level = [
        entry.method for entry in entries if not compare(entry.scores(SEARCH), own, pooled).excludes_zero
    ]
    more = f" and {len(level) - 3} more" if len(level) > 3 else ""
    shared = f", level with {', '.join(level[:3])}{more}" if level else ""
    line = f"On the leaderboard it would rank {place} of {len(entries) + 1}{shared}."
    floors = [entry for entry in entries if FLOOR in board.plan.marks(entry)]
    for what, found in (("best entry", entries), ("line to beat", floors)):
        if found:
            line += f" The {what} is {found[0].method}, with AP {found[0].ap(SEARCH):.4f}."
    return [line]


def _standings(
    board: Board,
    listing: Listing,
    task: str,
    entries: Sequence[Entry],
    planned: Sequence[PlannedRun],
    track: str | None,
    protocol: str,
) -> Standings:
    ranking = protocol == SEARCH
    scored = [e for e in entries if (not e.unranked if ranking else e.ap(protocol) is not None)]
    scored.sort(key=lambda entry: -(entry.ap(protocol) or 0))
    spread = board.spread(scored, protocol)

    def row(entry: Entry, rank: int | None = None, shared: bool = False) -> Row:
        runs = entry.scores(protocol)
        low, high = mean_ap(runs, spread).ci95 if runs else (0, 0)
        ci95 = (max(low, 0), min(high, 1)) if runs else None
        return Row(
            entry, entry.ap(protocol), ci95, board.status(entry), board.plan.marks(entry), rank, shared
        )

    shown = [entry for entry in scored if track in (None, entry.track)]
    places = ranks([entry.scores(SEARCH) for entry in shown], spread) if ranking else [0] * len(shown)
    counts = Counter(places)
    rows = [
        row(e, place or None, ranking and counts[place] > 1) for e, place in zip(shown, places, strict=True)
    ]
    aside = [entry for entry in entries if ranking and entry.unranked and track in (None, entry.track)]
    floor = next((row(entry) for entry in scored if ranking and FLOOR in board.plan.marks(entry)), None)
    unrunnable: dict[str, str] = {}
    pending: dict[str, list[int]] = {}
    for run in planned:
        if refusal := board.unrunnable.get(run.name):
            unrunnable[run.label] = refusal.reason
        else:
            pending.setdefault(run.label, []).append(run.seed)
    unranked = [row(entry) for entry in sorted(aside, key=lambda entry: (entry.slug, entry.name))]
    return Standings(
        *(listing, task, protocol, track, rows, unranked, spread, board.pooled(scored, protocol), floor),
        unrunnable=unrunnable,
        pending=pending,
        begun={entry.slug for entry in scored},
        notes=board.plan.note(f"{listing.name} {task}"),
    )
