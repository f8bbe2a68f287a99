"""`hyperbench compare`."""

from pathlib import Path
from typing import Any

import click

from hyperbench.cli.common import json_option, print_json, print_table
from hyperbench.cli.leaderboard import board_option
from hyperbench.errors import HyperbenchError
from hyperbench.leaderboard.side_by_side import formats
from hyperbench.leaderboard.side_by_side.api import compare
from hyperbench.names import TASKS
from hyperbench.tasks.protocols import PAIR_PROTOCOLS
from hyperbench.tasks.search import SEARCH


@click.command()
@click.argument("methods", metavar="[NAME=]RESULT_OR_METHOD...", nargs=-1, required=True)
@click.option("--dataset", "datasets", multiple=True, help="May be repeated. Default: those of the results.")
@click.option("--task", type=click.Choice(TASKS))
@click.option("--protocol", type=click.Choice([SEARCH, *PAIR_PROTOCOLS]), default=SEARCH, show_default=True)
@click.option("--name", help="One name for all results that do not name their method.")
@click.option("--against", multiple=True, metavar="NAME", help="Show only the difference from this method.")
@click.option(
    "--format", "form", type=click.Choice(["table", "latex", "markdown", "csv", "json"]), default="table"
)
@click.option("--standalone", is_flag=True, help="Make the LaTeX a whole document.")
@json_option
@click.option("--plot", type=click.Path(path_type=Path), help="Also save a figure: .pdf, .svg or .png.")
@board_option()
def compare_command(
    methods: tuple[str, ...],
    form: str,
    standalone: bool,
    as_json: bool,
    plot: Path | None,
    folder: Path | None,
    **options: Any,
) -> None:
    """Print one table of result files and of methods on the board, by dataset and task.

    It gives the mean and spread over seeds, and the first method's paired difference from each other one.
    """
    if standalone and (as_json or form != "latex"):
        raise HyperbenchError("--standalone is for LaTeX. Add --format latex.")
    found = compare(*methods, leaderboard=folder, **options)
    if plot:
        found.plot(plot)
    if as_json or form == "json":
        print_json(found.to_list())
    elif form == "table":
        table, plain = found.table, formats.PLAIN
        print_table(
            formats.header(table, plain), formats.scores(table, plain) + formats.differences(table, plain)
        )
        click.echo(formats.caption(table, plain))
    else:
        text = found.latex(standalone=standalone) if form == "latex" else getattr(found, form)()
        click.echo(text.encode(), nl=False)  # UTF-8, whatever the locale says.
