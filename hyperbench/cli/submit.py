"""`hyperbench submit`."""

import os
import re
import shlex
from pathlib import Path
from typing import Any

import click

from hyperbench.cli.common import set_option
from hyperbench.cli.leaderboard import NEW_FOLDER, board_option
from hyperbench.errors import HyperbenchError
from hyperbench.evaluation.results import Results
from hyperbench.leaderboard import checks
from hyperbench.leaderboard.board import PLAN, Board
from hyperbench.leaderboard.entry import TRACKS
from hyperbench.leaderboard.ranking import tables
from hyperbench.leaderboard.render.sheets import score, span
from hyperbench.leaderboard.submit import make_entries, save_entries


@click.command()
@click.argument("paths", metavar="RESULT...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--method", "--name", help="Its name on the board. Default: the name that `train` recorded.")
@click.option(
    "--authors",
    "--author",
    multiple=True,
    required=True,
    help="Parted by commas or semicolons, or one name for each use.",
)
@click.option("--description", help="A sentence or two.")
@click.option("--code", "--code-url", "code_url", metavar="URL", help="Link to the code.")
@click.option("--paper", "--paper-url", "paper_url", metavar="URL", help="Link to the paper.")
@click.option("--files", "submission_url", metavar="URL", help="Link to the scored files, for rescoring.")
@click.option("--command", help="The command that repeats the run.")
@click.option(
    "--track", type=click.Choice(TRACKS), help="Default: as recorded, or supervised for pair scores only."
)
@click.option("--outside-data", metavar="WHAT", help="Data or pretrained models used besides the task's own.")
@set_option("A setting of your method.")
@click.option("--search-budget", type=int, help="How many configurations you compared on validation data.")
@click.option("--seed", "seeds", type=int, multiple=True, help="One for each RESULT, in order: --seed 0 1 2.")
@click.option("--seconds", type=float, help="Time to train one model.")
@click.option("--peak-memory", type=click.FloatRange(0, 1e9), metavar="GB", help="Of one run.")
@click.option("--hardware", help="What it was trained on.")
@click.option(
    "--never-saw-uncut", is_flag=True, help="Submit in spite of `evaluate`'s warning of a possible leak."
)
@click.option("--force", is_flag=True, help="Replace an entry of the same name.")
@board_option(NEW_FOLDER)
def submit_command(paths: tuple[Path, ...], force: bool, folder: Path | None, **stated: Any) -> None:
    """Turn results into a leaderboard entry. Several results on one task are its seeds.

    Settings, seed, time, memory and hardware come from the result if `train` or `run` made it.
    """
    stated["settings"] = stated["settings"] or None
    stated["authors"] = _names(stated["authors"])
    paths, stated["seeds"] = _part_seeds(paths, stated["seeds"])
    if (gigabytes := stated.pop("peak_memory")) is not None:
        stated["peak_memory"] = round(gigabytes * 1e9, 0)
    results, board = Results.load(*paths), Board.open(folder)
    entries = make_entries(results, board, **stated)
    written = [os.path.relpath(path) for path in save_entries(board, entries, force=force)]
    joined = (Board.open(folder, prefix=prefix) for prefix in {f"{entry.dataset}-v" for entry in entries})
    rows = {row.entry.name: (row, table) for part in joined for table in tables(part) for row in table.rows}
    for path, entry in zip(written, entries, strict=True):
        click.echo(f"Wrote {path}\n  Authors: {'; '.join(entry.authors)}\n  Runs: {len(entry.runs)}")
        if entry.name in rows:
            row, table = rows[entry.name]
            click.echo(f"  AP {score(row.ap)} ({span(row)}), rank {row.place} of {len(table.rows)}")
        if entry.unranked:
            click.echo(f"  It will be shown but not ranked: {entry.unranked}.")
        if earlier := board.entries.get(entry.name):
            click.echo(f"  It replaces an entry by {earlier.byline}, with runs: {len(earlier.runs)}")
    for dataset in {entry.dataset for entry in entries if board.faults_of(entry)}:
        click.echo(checks.how_to_pin(dataset))
    click.echo(
        "\nTo see it on the site, run `hyperbench leaderboard build`, "
        f"and open site/index.html#method={entries[0].slug}"
    )
    if (board.folder / PLAN).is_file():
        click.echo("\nTo open the pull request, from the main branch of your fork of this repository:")
    else:
        click.echo(
            "\nTo open the pull request, fork the repository that you installed hyperbench from, "
            "copy the entry to its leaderboard/entries/, then:"
        )
        written = [f"leaderboard/entries/{entry.name}.json" for entry in entries]
    click.echo(
        "  hyperbench leaderboard check\n"
        f"  git switch -c {entries[0].name}\n  git add {shlex.join(written)}\n"
        f"  git commit -m 'Add {entries[0].name}'\n  git push -u origin HEAD\n  gh pr create --fill"
    )


def _part_seeds(paths: tuple[Path, ...], seeds: tuple[int, ...]) -> tuple[tuple[Path, ...], tuple[int, ...]]:
    """An option takes one value, so the 1 of `--seed 0 1` arrives among the paths."""
    more = [path for path in paths if seeds and str(path).isdecimal() and not path.is_file()]
    if more and len(seeds) > 1:
        raise HyperbenchError("The order of the seeds is unclear. Write --seed 0 1 2, or --seed before each.")
    return tuple(path for path in paths if path not in more), (*seeds, *(int(str(path)) for path in more))


def _names(values: tuple[str, ...]) -> list[str]:
    """A comma is part of a name if something else parts the names: repeats, semicolons or BibTeX's "and"."""
    text = values[0]
    bibtex = re.split(r"\s+and\s+", text)
    if len(values) > 1:
        names = list(values)
    elif ";" in text:
        names = text.split(";")
    elif len(bibtex) > 1 and all(re.fullmatch(r"[^,]+,[^,]+", name) for name in bibtex):
        names = bibtex
    else:
        names = text.split(",")
    return [name.strip() for name in names if name.strip()]
