"""The board's tables as cells of plain text, for every format that people read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from hyperbench.leaderboard import ranking
from hyperbench.leaderboard.board import Board
from hyperbench.leaderboard.entry import COSINE, PROBE, REPRODUCTION, Entry, slug
from hyperbench.leaderboard.plan import OVERALL
from hyperbench.leaderboard.ranking import Row, Standings
from hyperbench.tasks.protocols import PAIR_PROTOCOLS
from hyperbench.tasks.search import SEARCH

NONE = "-"
PAPER = "paper"
MOST_NAMED = 6
"""Of the methods that a note lists."""


@dataclass(frozen=True)
class Sheet:
    title: str
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    notes: Sequence[str] = ()
    links: dict[int, str | None] = field(default_factory=dict)
    """For a row's number, where its method's name leads."""


def score(ap: float | None) -> str:
    return NONE if ap is None else f"{ap:.4f}"


def span(row: Row) -> str:
    return "{:.4f} to {:.4f}".format(*row.ci95) if row.ci95 else NONE


def duration(seconds: float | None) -> str:
    if seconds is None:
        return NONE
    if seconds < 120:
        return f"{seconds:.{1 if seconds < 10 else 0}f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def training(entry: Entry) -> str:
    several = entry.seconds is not None and not entry.trained_once
    return duration(entry.seconds) + " (several)" * several


def budget(entry: Entry) -> int | None:
    """Before `search`, a built-in method's entry left out the search that chose its defaults."""
    return None if entry.built_in and entry.predates_search else entry.search_budget


def of_tables(board: Board, tables: Sequence[Standings]) -> list[Sheet]:
    """The datasets that have nothing to show share the last."""
    found, empty = [], []
    for table in tables:
        if table.rows or table.unranked or table.pending or table.unrunnable:
            found += [ranked(table), *([unranked(table)] if table.unranked else [])]
        else:
            empty.append(table)
    found += reproductions(board, tables)
    notes = []
    for pinned, why in ((True, "No entries yet"), (False, "Unpinned, as never built from the real files")):
        names = (t.title if pinned else t.dataset for t in empty if bool(t.listing.digest) == pinned)
        if listed := "; ".join(dict.fromkeys(names)):
            notes.append(f"{why}: {listed}.")
    return found + [Sheet("Tables without rows", notes=notes)] * bool(notes)


def ranked(table: Standings) -> Sheet:
    floor = table.floor
    line = (
        [f"Line to beat: {floor.entry.method}, the best floor, with AP {score(floor.ap)}."] if floor else []
    )
    return _sheet(
        table.title, table.protocol, table.rows, [*line, *table.notes, *facts(table), *absences(table)]
    )


def unranked(table: Standings) -> Sheet:
    reasons = dict.fromkeys(row.entry.unranked for row in table.unranked)
    note = f"An entry is here because {', or '.join(map(str, reasons))}."
    sheet = _sheet(f"{table.dataset}, {table.task}, not ranked", SEARCH, table.unranked, [note])
    kept = [index for index in range(len(sheet.header)) if any(row[index] != NONE for row in sheet.rows)]
    header, *rows = ([line[index] for index in kept] for line in (sheet.header, *sheet.rows))
    return Sheet(sheet.title, header, rows, sheet.notes, sheet.links)


def facts(table: Standings) -> Iterator[str]:
    if search := table.search:
        yield f"{search.queries:,} queries, {search.candidates:,} candidates, chance {search.chance:.2g}."
        if table.spread.freedom:
            spread, pooled = table.spread.variance**0.5, _some([entry.method for entry in table.pooled])
            yield f"One seed takes a spread over seeds of {spread:.4f}, pooled from {pooled}."
        else:
            yield "No entry has seeds that differ, so intervals and ranks leave out their spread."
    elif table.rows:
        yield f"Scores under {table.protocol} give no ranks."


def absences(table: Standings) -> Iterator[str]:
    if not table.rows:
        yield "No ranked entries yet." if table.protocol == SEARCH else f"No scores under {table.protocol}."
    for method, reason in table.unrunnable.items():
        yield f"{method} cannot run: {reason}"
    for begun, what in ((False, "Planned, but not run yet"), (True, "More seeds are planned")):
        if names := [method for method in table.pending if (slug(method) in table.begun) == begun]:
            yield f"{what}: {_some(names)}."


def overall(board: Board, suite: Sequence[Standings]) -> Sheet:
    filled = [table for table in suite if table.rows]
    tasks = list(dict.fromkeys(table.task for table in filled))
    header = ["Method", "Marks", "Mean rank", *(f"Mean rank, {task}" for task in tasks), "Tables"]
    rows = [
        [
            each.method,
            ", ".join(each.marks),
            *(f"{mean:.1f}" for mean in (each.mean_rank, *each.by_task.values())),
            f"{len(each.present)} of {len(filled)}",
            *(score(row.ap if row else None) for row in each.rows),
        ]
        for each in ranking.overall(filled)
    ]
    header += [f"{table.listing.name}, {table.task}" for table in filled]
    filters = [
        *(tasks if len({table.task for table in suite}) == 1 else []),
        *{table.track for table in suite},
    ]
    return Sheet(
        ", ".join(filter(None, ["Overall", *filters])), header, rows, list(_overall_notes(board, suite))
    )


def _overall_notes(board: Board, suite: Sequence[Standings]) -> Iterator[str]:
    if not any(table.rows for table in suite):
        yield "The core suite has no ranked entries yet."
        return
    yield "Scores are AP under search. A method that lacks a table is placed one below that table's last row."
    if empty := [f"{table.listing.name} {table.task}" for table in suite if not table.rows]:
        yield f"Left out, as they have no ranked entries yet: {', '.join(empty)}."
    yield from board.plan.note(OVERALL)


def reproductions(board: Board, tables: Sequence[Standings]) -> list[Sheet]:
    """The paper's experiment, if any of it has been run."""
    theirs = {(each.dataset, each.task, each.method): each for each in board.plan.authors_figures}
    rows = []
    for entry in (row.entry for table in tables for row in table.unranked if row.entry.reproduction):
        figures = theirs.get((entry.dataset, entry.task, entry.method))
        cosine = entry.ap(PAPER, COSINE) if entry.kind == "embeddings" else None
        rows.append(
            [
                *(entry.method, entry.dataset, entry.task, str(len(entry.runs))),
                *(score(entry.ap(PAPER, PROBE)), _figures(figures.trained_head if figures else [])),
                *(score(cosine), _figures(figures.cosine if figures else [])),
            ]
        )
    header = ["Method", "Dataset", "Task", "Seeds", "Probe", "Probe, authors", "Cosine", "Cosine, authors"]
    notes = [
        "AP under paper, with the authors' settings, and clustering on the uncut hypergraph. A supervised "
        "method's own scorer stands in for the probe.",
        "The authors' columns come from running their code, not from their paper: the mean, then each seed. "
        "There a seed is one split, so expect agreement in the mean only.",
        *board.plan.note(REPRODUCTION),
    ]
    return [Sheet("Reproducing the paper", header, rows, notes)] * bool(rows)


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
    return ", ".join(names[:MOST_NAMED]) + more


def _figures(aps: Sequence[float]) -> str:
    each = f" ({', '.join(f'{ap:.3f}' for ap in aps)})" if len(aps) > 1 else ""
    return f"{fmean(aps):.3f}{each}" if aps else NONE


def _sheet(title: str, protocol: str, rows: Sequence[Row], notes: Sequence[str]) -> Sheet:
    beside = [name for name in (SEARCH, *PAIR_PROTOCOLS) if name != protocol]
    header = [
        "Rank",
        "Method",
        "AP",
        "95% interval",
        *beside,
        "Marks",
        "Seeds",
        "Budget",
        "Training",
        "Status",
    ]
    cells = [
        [
            *(row.place, row.entry.method, score(row.ap), span(row)),
            *(score(row.entry.ap(name)) for name in beside),
            ", ".join(row.marks + ["as in the paper"] * row.entry.reproduction),
            *(str(len(row.entry.runs)), str(budget(row.entry) or NONE), training(row.entry), row.status),
        ]
        for row in rows
    ]
    return Sheet(title, header, cells, notes, dict(enumerate(row.entry.code_url for row in rows)))
