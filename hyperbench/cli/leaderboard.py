"""`hyperbench leaderboard`."""

import os
from pathlib import Path
from typing import Any

import click

from hyperbench.cli.common import device_option, json_option, print_json, print_table
from hyperbench.errors import HyperbenchError, require_known
from hyperbench.leaderboard.board import ENTRIES, VERIFIED, Board, is_board, refuse_maintainer_edits
from hyperbench.leaderboard.entry import TRACKS, to_json
from hyperbench.leaderboard.ranking import core_suite, tables
from hyperbench.leaderboard.render import formats, records, sheets
from hyperbench.names import TASKS
from hyperbench.support.files import write_text
from hyperbench.support.progress import note
from hyperbench.tasks.protocols import PAIR_PROTOCOLS
from hyperbench.tasks.search import SEARCH

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
NEW_FOLDER = click.Path(file_okay=False, path_type=Path)
_TEXTS = {"markdown": formats.markdown, "latex": formats.latex}


def board_option(kind: click.Path = _FOLDER) -> Any:
    about = "The board. Default: the nearest leaderboard/ at or above the working folder."
    return click.option("--leaderboard", "folder", type=kind, help=about)


def _say_whose_entries(board: Board) -> None:
    """Outside a checkout, so that an entry submitted from another folder is missed at once."""
    own = sum(board.path(ENTRIES, name).exists() for name in board.entries)
    if shipped := len(board.entries) - own:
        note(f"Entries in {board.folder}: {own}. Shipped with the package: {shipped}.")


@click.group()
def leaderboard_command() -> None:
    """Show, check, verify, fill or build the leaderboard."""


@leaderboard_command.command()
@click.argument("name", metavar="[DATASET]", required=False)
@click.option("--dataset", help="The same as DATASET.")
@click.option("--task", type=click.Choice(TASKS))
@click.option("--overall", is_flag=True, help="Only the table of mean ranks on the core suite.")
@click.option(
    "--protocol",
    type=click.Choice([SEARCH, *PAIR_PROTOCOLS]),
    default=SEARCH,
    help="Order by a pair protocol's scores, which give no ranks.",
)
@click.option("--track", type=click.Choice(TRACKS), help="Rank within one track.")
@click.option("--format", "form", type=click.Choice(["table", *_TEXTS, "csv", "json"]), default="table")
@json_option
@board_option()
def show(
    name: str | None,
    track: str | None,
    protocol: str,
    overall: bool,
    form: str,
    as_json: bool,
    folder: Path | None,
    **wanted: str | None,
) -> None:
    """Print the rankings."""
    board = Board.open(folder)
    for fault in board.faults:
        note(f"Left out {fault}")
    everything, dataset = tables(board, track, protocol), name or wanted["dataset"]
    if overall and (dataset or protocol != SEARCH):
        raise HyperbenchError(
            "The overall table ranks by search on the core suite. Name no dataset or protocol."
        )
    if dataset:
        if any(listing.synthetic and listing.name == dataset for listing in board.listings):
            raise HyperbenchError(f"{dataset} is synthetic, and the leaderboard has real data only.")
        names = (table.dataset if "@" in dataset else table.listing.name for table in everything)
        require_known("leaderboard dataset", dataset, dict.fromkeys(names))
    chosen = [
        table
        for table in everything
        if dataset in (None, table.dataset, table.listing.name) and wanted["task"] in (None, table.task)
    ]
    suite = core_suite(board, chosen)
    if as_json or form == "json":
        print_json(records.of_overall(suite) if overall else records.of_tables(chosen))
    elif form == "csv":
        click.echo(records.overall_csv(suite) if overall else records.tables_csv(chosen), nl=False)
    else:
        printed = (
            [sheets.overall(board, suite)]
            if overall or (suite and not dataset and protocol == SEARCH)
            else []
        )
        printed += [] if overall else sheets.of_tables(board, chosen)
        if form in _TEXTS:
            click.echo(_TEXTS[form](printed), nl=False)
            return
        for sheet in printed:
            click.secho(sheet.title, bold=True)
            if sheet.rows:
                print_table(sheet.header, sheet.rows, key=sheet.header.index("Method"))
            click.echo("\n".join([*sheet.notes, ""]))


@leaderboard_command.command()
@click.option("--base", type=_FOLDER, help="A trusted copy of the board. Refuse any status that it lacks.")
@board_option()
def check(base: Path | None, folder: Path | None) -> None:
    """Validate every entry. It runs no method and needs no dataset."""
    board = Board.open(folder)
    if folder and not is_board(folder):
        raise HyperbenchError(f"{folder} has no {ENTRIES}/, so there is nothing to check. Name a board.")
    _say_whose_entries(board)
    if base:
        refuse_maintainer_edits(board, base)
    board.require_sound()
    click.echo(f"Entries checked: {len(board.entries)}. No faults.")


@leaderboard_command.command("verify")
@click.argument("entry")
@click.argument("submissions", metavar="[FILE]...", nargs=-1, type=_FILE)
@click.option("--tolerance", type=click.FloatRange(0, 0.02), default=0.002, show_default=True, help="In AP.")
@click.option("--record", is_flag=True, help="Award the status. For maintainers.")
@device_option
@board_option()
def verify_command(
    entry: str,
    submissions: tuple[Path, ...],
    tolerance: float,
    record: bool,
    device: str,
    folder: Path | None,
) -> None:
    """Rescore the FILEs of ENTRY, a name or a path; with no FILE, rerun its built-in method. Then compare."""
    from hyperbench.leaderboard.verify import verify

    path = Path(entry)
    board = Board.open(folder or (path.resolve().parent.parent if path.is_file() else None))
    found = board.entry(path)
    verification = verify(found, submissions, tolerance, device)
    click.echo(f"{found.name}: {verification.status}, with a largest gap of {verification.difference:.6f}.")
    if record and (board.status(found), verification.status) != ("reproduced", "rescored"):
        write_text(board.path(VERIFIED, found.name), to_json(verification))
        click.echo(f"Wrote {board.path(VERIFIED, found.name)}")


@leaderboard_command.command("fill")
@click.option("--dataset", multiple=True, help="Only this dataset; may be repeated, as may the next three.")
@click.option("--method", multiple=True)
@click.option("--task", multiple=True)
@click.option("--seed", multiple=True, type=int)
@click.option("--retry", is_flag=True, help="Try again the methods that could not run.")
@click.option("--dry-run", is_flag=True, help="List the runs that remain, and make none.")
@device_option
@board_option()
def fill_command(retry: bool, dry_run: bool, device: str, folder: Path | None, **filters: Any) -> None:
    """Make the runs in the board's plan.json that it lacks. After a kill, run it again."""
    from hyperbench.leaderboard.fill import fill, remaining

    board = Board.open(folder)
    runs = remaining(board, retry=retry, **filters)
    note(f"Runs to make: {len(runs)}.")
    for line in runs if dry_run else fill(board, runs, device, retry=retry):
        click.echo(line)


@leaderboard_command.command()
@click.option("--out", type=NEW_FOLDER, help="The site's folder. Default: site/, beside the board.")
@click.option("--repository", metavar="URL", help="The project's repository, for the site to link to.")
@board_option()
def build(out: Path | None, repository: str | None, folder: Path | None) -> None:
    """Write the board's README.md and the static site."""
    from hyperbench.leaderboard.render import site

    board = Board.open(folder)
    _say_whose_entries(board)
    for path in site.build(board, out or board.folder.resolve().parent / "site", repository):
        click.echo(f"Wrote {os.path.relpath(path)}")
