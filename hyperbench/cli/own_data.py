"""`embed` and `similar`. Their flags for reading a file are those of `build table`."""

from collections.abc import Callable
from inspect import signature
from typing import Any

import click

from hyperbench.api.embed import DEFAULT_METHOD, embed
from hyperbench.api.own_data import reader_options
from hyperbench.api.similar import similar
from hyperbench.cli.common import (
    device_option,
    escape_option,
    json_option,
    print_json,
    print_table,
    set_option,
)
from hyperbench.cli.flags import flag, given_only
from hyperbench.errors import HyperbenchError
from hyperbench.names import TASKS


def _reads_a_hypergraph(function: Callable[..., None]) -> click.Command:
    for option in (
        device_option,
        click.option("--seed", type=int, default=0, show_default=True),
        set_option("A setting of the method."),
        click.option("--method", help=f"A label-free one that embeds.  [default: {DEFAULT_METHOD}]"),
    ):
        function = option(function)
    command = click.command()(function)
    command.params += [flag(*field) for field in reader_options().items()]
    return command


def _arguments(
    function: Callable[..., Any], options: dict[str, Any], settings: dict[str, str]
) -> dict[str, Any]:
    for key in settings.keys() & {*options, *signature(function).parameters}:
        raise HyperbenchError(f"{key} is not a setting of a method. Use --{key.replace('_', '-')}.")
    return given_only(options) | settings


@_reads_a_hypergraph
@escape_option
@click.option("--task", help=f"Whose defaults the method takes: {' or '.join(TASKS)}.")
@click.option("--hyperedge", is_flag=True, help="A vector for each hyperedge instead: the sum of its nodes.")
@click.option("--out", required=True, type=click.Path(), help="A .parquet, .csv, .tsv or .npz file.")
@click.argument("file", type=click.Path())
def embed_command(file: str, out: str, settings: dict[str, str], **options: Any) -> None:
    """Write a vector for each node of the hypergraph in FILE, under its own ids.

    It needs no labels and no build. FILE is a table, a hyperedge a line, hMETIS, a matrix or another layout.
    """
    embed(file, out, **_arguments(embed, options, settings))
    click.echo(out)


@_reads_a_hypergraph
@json_option
@click.option("--overlapping", is_flag=True, help="With --hyperedge: list those that share the most nodes.")
@click.option("--hyperedge", is_flag=True, help="Each ID is a hyperedge; list its likely duplicates.")
@click.option("--top", type=click.IntRange(1), default=10, show_default=True, help="How many to list.")
@click.argument("file", type=click.Path())
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
def similar_command(
    file: str, ids: tuple[str, ...], settings: dict[str, str], as_json: bool, **options: Any
) -> None:
    """List the nodes of the hypergraph in FILE that are likely to share a cluster with each ID.

    These are suggestions to check, not matches: a score only orders them.
    """
    found = similar(file, ids, **_arguments(similar, options, settings))
    found = found.astype({name: str for name in found.columns if name != "score"})
    if as_json:
        return print_json(found.to_dict("records"))
    print_table(list(found.columns), found.assign(score=found["score"].map("{:.3f}".format)).to_numpy())
