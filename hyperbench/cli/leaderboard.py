"""`submit` and `leaderboard`."""

import os
import shlex
from pathlib import Path
from typing import Any

import click

from hyperbench.cli.common import json_option, print_json, print_table
from hyperbench.errors import HyperbenchError, require_known
from hyperbench.evaluation.result import Result
from hyperbench.files import write_text
from hyperbench.leaderboard import checks, formats
from hyperbench.leaderboard.board import PLAN, VERIFIED, Board, refuse_maintainer_edits
from hyperbench.leaderboard.entry import TRACKS, to_json
from hyperbench.leaderboard.ranking import tables
from hyperbench.names import PROTOCOLS, TASKS
from hyperbench.progress import note

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_NEW_FOLDER = click.Path(file_okay=False, path_type=Path)
_TEXTS = {"markdown": formats.markdown, "latex": formats.latex, "csv": formats.as_csv}


def _board_option(kind: click.Path = _FOLDER) -> Any:
    return click.option("--leaderboard", "folder", type=kind, help="The board. Default: ./leaderboard.")


_device_option = click.option("--device", default="cpu", show_default=True, help="cpu, cuda or cuda:N.")


@click.command()
@click.argument("paths", metavar="RESULT...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--method", "--name", help="Its name on the board. Default: the name that `train` recorded.")
@click.option("--authors", "--author", multiple=True, required=True, help="Separated by commas, or repeated.")
@click.option("--description", help="A sentence or two.")
@click.option("--code", "--code-url", "code_url", metavar="URL", help="Link to the code.")
@click.option("--paper", "--paper-url", "paper_url", metavar="URL", help="Link to the paper.")
@click.option("--files", "submission_url", metavar="URL", help="Link to the scored files, for rescoring.")
@click.option("--command", help="The command that repeats the run.")
@click.option("--track", type=click.Choice(TRACKS), help="Default: supervised for pair scores only.")
@click.option("--outside-data", metavar="WHAT", help="Data or pretrained models used besides the task's own.")
@click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE", help="A setting of your method.")
@click.option("--search-budget", type=int, help="How many configurations you compared on validation pairs.")
@click.option("--seed", "seeds", type=int, multiple=True, help="One for each RESULT, in order.")
@click.option("--seconds", type=float, help="Training time of one run.")
@click.option("--peak-memory", type=click.FloatRange(0, 1e9), metavar="GB", help="Of one run.")
@click.option("--hardware", help="What it was trained on.")
@click.option("--force", is_flag=True, help="Replace an entry of the same name.")
@_board_option(_NEW_FOLDER)
def submit_command(
    paths: tuple[Path, ...], assignments: tuple[str, ...], force: bool, folder: Path | None, **stated: Any
) -> None:
    """Turn results into a leaderboard entry. Several results on one task are its seeds.

    Settings, seed, time, memory and hardware come from the result if `train` or `run` made it.
    """
    from hyperbench.leaderboard.submitting import make_entries, save_entries

    if not all("=" in assignment for assignment in assignments):
        raise HyperbenchError("--set takes KEY=VALUE, such as epochs=50.")
    stated["settings"] = dict(assignment.split("=", 1) for assignment in assignments) or None
    stated["authors"] = [
        name.strip() for names in stated["authors"] for name in names.split(",") if name.strip()
    ]
    if (gigabytes := stated.pop("peak_memory")) is not None:
        stated["peak_memory"] = round(gigabytes * 1e9, 0)
    results, board = [Result.load(path) for path in paths], Board.open(folder)
    entries = make_entries(results, board, **stated)
    written = [os.path.relpath(path) for path in save_entries(board, entries, force=force)]
    click.echo("\n".join(f"Wrote {path}" for path in written))
    for dataset in {entry.dataset for entry in entries if board.faults_of(entry)}:
        click.echo(checks.how_to_pin(dataset))
    if (board.folder / PLAN).is_file():
        click.echo("\nTo open the pull request, from your fork of this repository:")
    else:
        click.echo("\nTo open the pull request, copy it to leaderboard/entries/ in your fork, then:")
        written = [f"leaderboard/entries/{entry.name}.json" for entry in entries]
    click.echo(
        "  hyperbench leaderboard check\n"
        f"  git switch -c {entries[0].name}\n  git add {shlex.join(written)}\n"
        f"  git commit -m 'Add {entries[0].name}'\n  git push -u origin HEAD\n  gh pr create --fill"
    )


@click.group()
def leaderboard_command() -> None:
    """Show, check, verify, fill or build the leaderboard."""


@leaderboard_command.command()
@click.argument("name", metavar="[DATASET]", required=False)
@click.option("--dataset", help="The same as DATASET.")
@click.option("--task", type=click.Choice(TASKS))
@click.option("--protocol", type=click.Choice(PROTOCOLS), help="Default: hard, then paper.")
@click.option("--track", type=click.Choice(TRACKS), help="Rank within one track.")
@click.option("--format", "form", type=click.Choice(["table", *_TEXTS, "json"]), default="table")
@json_option
@_board_option()
def show(
    name: str | None, track: str | None, form: str, as_json: bool, folder: Path | None, **wanted: str | None
) -> None:
    """Print the rankings."""
    board = Board.open(folder)
    for fault in board.faults:
        note(f"Left out {fault}")
    everything, dataset = tables(board, track), name or wanted["dataset"]
    if dataset:
        names = (table.dataset if "@" in dataset else table.listing.name for table in everything)
        require_known("leaderboard dataset", dataset, dict.fromkeys(names))
    chosen = [
        table
        for table in everything
        if dataset in (None, table.dataset, table.listing.name)
        and wanted["task"] in (None, table.task)
        and wanted["protocol"] in (None, table.protocol)
    ]
    if as_json or form == "json":
        print_json(formats.as_json(chosen))
    elif form in _TEXTS:
        click.echo(_TEXTS[form](chosen), nl=False)
    else:
        for title, table in formats.sections(chosen):
            click.secho(title, bold=True)
            if table.rows:
                print_table(formats.HEADER, map(formats.cells, table.rows))
            click.echo("\n".join([*formats.notes(table), ""]))


@leaderboard_command.command()
@click.option("--base", type=_FOLDER, help="A trusted copy of the board. Refuse any status that it lacks.")
@_board_option()
def check(base: Path | None, folder: Path | None) -> None:
    """Validate every entry. It runs no method and needs no dataset."""
    board = Board.open(folder)
    if base:
        refuse_maintainer_edits(board, base)
    board.require_sound()
    click.echo(f"Entries checked: {len(board.entries)}. No faults.")


@leaderboard_command.command()
@click.argument("entry")
@click.argument("submissions", metavar="[FILE]...", nargs=-1, type=_FILE)
@click.option("--tolerance", type=click.FloatRange(0, 0.02), default=0.002, show_default=True, help="In AP.")
@click.option("--record", is_flag=True, help="Award the status. For maintainers.")
@_device_option
@_board_option()
def verify(
    entry: str,
    submissions: tuple[Path, ...],
    tolerance: float,
    record: bool,
    device: str,
    folder: Path | None,
) -> None:
    """Rescore the FILEs of ENTRY, a name or a path; with no FILE, rerun its built-in method. Then compare."""
    from hyperbench.leaderboard import verifying

    path = Path(entry)
    board = Board.open(folder or (path.resolve().parent.parent if path.is_file() else None))
    found = board.entry(path)
    verification = verifying.verify(found, submissions, tolerance, device)
    click.echo(f"{found.name}: {verification.status}, with a largest gap of {verification.difference:.6f}.")
    if record and (board.status(found), verification.status) != ("reproduced", "rescored"):
        write_text(board.path(VERIFIED, found.name), to_json(verification))
        click.echo(f"Wrote {board.path(VERIFIED, found.name)}")


@leaderboard_command.command()
@click.option("--dataset", multiple=True, help="Only this dataset; may be repeated, as may the next three.")
@click.option("--method", multiple=True)
@click.option("--task", multiple=True)
@click.option("--seed", multiple=True, type=int)
@click.option("--retry", is_flag=True, help="Try again the methods that could not run.")
@click.option("--dry-run", is_flag=True, help="List the runs that remain, and make none.")
@_device_option
@_board_option()
def fill(retry: bool, dry_run: bool, device: str, folder: Path | None, **filters: Any) -> None:
    """Make the runs in the board's plan.json that it lacks. After a kill, run it again."""
    from hyperbench.leaderboard import filling

    board = Board.open(folder)
    runs = filling.remaining(board, retry=retry, **filters)
    note(f"Runs to make: {len(runs)}.")
    for line in runs if dry_run else filling.fill(board, runs, device, retry=retry):
        click.echo(line)


@leaderboard_command.command()
@click.option("--out", type=_NEW_FOLDER, help="The site's folder. Default: site/, beside the board.")
@_board_option()
def build(out: Path | None, folder: Path | None) -> None:
    """Write the board's README.md and the static site."""
    from hyperbench.leaderboard import site

    board = Board.open(folder)
    for path in site.build(board, out or board.folder.resolve().parent / "site"):
        click.echo(f"Wrote {os.path.relpath(path)}")
