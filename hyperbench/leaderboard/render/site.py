"""Publishing a board: its README, and a site of one file that needs no server and no other host."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from hyperbench.datasets.catalog import in_units
from hyperbench.errors import HyperbenchError
from hyperbench.leaderboard import ranking
from hyperbench.leaderboard.board import Board
from hyperbench.leaderboard.entry import TRACKS, Entry, web_link
from hyperbench.leaderboard.plan import ENTRY_MARKS
from hyperbench.leaderboard.ranking import Row, Standings
from hyperbench.leaderboard.render import formats, plot, records, sheets
from hyperbench.methods.registry import get_method, is_built_in
from hyperbench.support import files
from hyperbench.tasks.protocols import PAIR_PROTOCOLS

MARK = "<!-- Written by `hyperbench leaderboard build`. Edits are lost. -->"


@dataclass(frozen=True)
class MethodPage:
    entry: Entry
    """Its first."""
    about: str | None
    marks: list[str]
    rows: list[tuple[Standings, Row]]


def readme(board: Board) -> str:
    tables = ranking.tables(board)
    printed = [sheets.overall(board, ranking.core_suite(board, tables)), *sheets.of_tables(board, tables)]
    return _render("README.md.j2", tables=formats.markdown(printed))


def page(board: Board, repository: str | None = None) -> str:
    """Without the URL of the `repository`, links lead to the site's own pages."""
    try:
        repository = repository and web_link(repository).rstrip("/").removesuffix(".git")
    except ValueError as error:
        raise HyperbenchError(f"The repository {error}.") from None
    tables = ranking.tables(board)
    suite = ranking.core_suite(board, tables)
    filled = [table for table in suite if table.rows]
    by_track = [ranking.tables(board, track) for track in TRACKS]
    return _render(
        "index.html.j2",
        board=board,
        repository=repository,
        tables=tables,
        suite=suite,
        filled=filled,
        overall=ranking.overall(filled),
        methods=_methods(board, tables),
        views=list(zip(tables, *by_track, strict=True)),
        places_in_track={row.entry.name: row.place for of in by_track for table in of for row in table.rows},
        tracks=TRACKS,
        entry_marks=ENTRY_MARKS,
        pair_protocols=list(PAIR_PROTOCOLS),
        in_units=in_units,
        formats=formats,
        plot=plot,
        ranking=ranking,
        records=records,
        sheets=sheets,
    )


def build(board: Board, out: Path, repository: str | None = None) -> list[Path]:
    """Write the board's README.md and `out`/index.html. Neither may replace a file that a person wrote."""
    board.require_sound()
    texts = {board.folder / "README.md": readme(board), out / "index.html": page(board, repository)}
    for path in texts:
        if path.exists() and MARK.encode() not in path.read_bytes():
            raise HyperbenchError(
                f"{path} was not written by this command. Move it, or choose another folder."
            )
    for path, text in texts.items():
        files.write_text(path, text)
    return list(texts)


def _methods(board: Board, tables: Sequence[Standings]) -> list[MethodPage]:
    by_method = defaultdict(list)
    for table, row in [(t, row) for t in tables for row in t.rows] + [
        (t, r) for t in tables for r in t.unranked
    ]:
        by_method[row.entry.slug].append((table, row))
    pages = []
    for _, rows in sorted(by_method.items()):
        entry = rows[0][1].entry
        summary = (
            get_method(entry.built_in).summary if entry.built_in and is_built_in(entry.built_in) else None
        )
        marks = [mark for mark in board.plan.marks(entry) if mark not in ENTRY_MARKS]
        pages.append(MethodPage(entry, entry.description or summary, marks, rows))
    return pages


def _render(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=template.endswith(".html.j2"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["json"] = json.dumps
    return environment.get_template(template).render(mark=MARK, **values)
