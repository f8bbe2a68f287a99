"""Options and printing that several commands share."""

import json
from collections.abc import Callable, Iterable, Sequence

import click
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table

from hyperbench.errors import HyperbenchError

_UNBROKEN, _GAP = 30, 3
"""In a table: the width below which a cell stays on one line, and that between columns."""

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


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], key: int = 0) -> None:
    """Cells are plain text, and only long ones wrap.

    The columns that a terminal has no room for follow in further tables, each led by the column `key`.
    """
    columns = list(zip(header, *(map(str, row) for row in rows), strict=True))
    widths = [
        min(max(map(cell_len, [*title.split(), *cells]), default=0), _UNBROKEN) for title, *cells in columns
    ]
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = max(200, sum(widths) + _GAP * len(widths))
    blocks = [list(range(key + 1))]
    for index in range(key + 1, len(columns)):
        if sum(widths[each] + _GAP for each in blocks[-1]) + widths[index] > console.width and blocks[-1] != [
            key
        ]:
            blocks.append([key])
        blocks[-1].append(index)
    for block in blocks:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for index in block:
            fixed = console.is_terminal and widths[index] < _UNBROKEN
            table.add_column(header[index], overflow="fold", width=widths[index] if fixed else None)
        for row in zip(*(columns[index][1:] for index in block), strict=True):
            table.add_row(*row)
        console.line(block is not blocks[0])
        console.print(table)
