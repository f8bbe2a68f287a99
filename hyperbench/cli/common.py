"""Options and printing that several commands share."""

import json
from collections.abc import Callable, Iterable, Sequence

import click
from rich import box
from rich.console import Console
from rich.table import Table

from hyperbench.errors import HyperbenchError

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
uncut_option = click.option(
    "--uncut", is_flag=True, help="Give clustering the uncut hypergraph, as the paper does. Not ranked."
)
protocol_option = click.option(
    "--protocol", "protocols", multiple=True, metavar="NAME", help="Score only this one; may be repeated."
)
escape_option = click.option(
    "--escape-ids", is_flag=True, help="In CSV, put an apostrophe before ids that look like formulas."
)
device_option = click.option("--device", default="cpu", show_default=True, help="cpu, cuda or cuda:N.")


def set_option(help: str) -> Callable:
    """`--set KEY=VALUE`, repeated, as the dictionary `settings`."""

    def parse(context: click.Context, option: click.Parameter, assignments: Sequence[str]) -> dict[str, str]:
        settings = {}
        for assignment in assignments:
            key, equals, value = assignment.partition("=")
            if not equals:
                raise HyperbenchError(f"--set takes KEY=VALUE, such as epochs=50, and got {assignment!r}.")
            settings[key.strip().replace("-", "_")] = value.strip()
        return settings

    return click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", callback=parse, help=help)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Cells are plain text. They wrap in a narrow terminal and are never cut short."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in header:
        table.add_column(title, overflow="fold")
    for row in rows:
        table.add_row(*map(str, row))
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    console.print(table)
