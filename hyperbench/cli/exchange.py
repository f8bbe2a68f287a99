"""`export` and `release`."""

from typing import Any

import click

import hyperbench
from hyperbench.cli.common import uncut_option
from hyperbench.exchange.export import FORMATS, export
from hyperbench.names import TASKS


@click.command()
@click.argument("dataset")
@click.option("--task", required=True, metavar="|".join(TASKS))
@click.option("--format", required=True, type=click.Choice(FORMATS, case_sensitive=False))
@click.option("--out", required=True, type=click.Path(), help="A file; for parquet, a new or empty folder.")
@click.option("--labels", is_flag=True, help="With parquet: add the test answers and nodes' classes.")
@click.option("--source-ids", is_flag=True, help="With parquet: add the nodes' source ids and titles.")
@click.option(
    "--hyperedge-ids",
    is_flag=True,
    help="With parquet: add the hyperedges' source ids. Gives away the answers.",
)
@uncut_option
@click.option("--force", is_flag=True, help="Replace an earlier export.")
def export_command(**arguments: Any) -> None:
    """Write a task as HIF, hMETIS or Parquet. By default it holds only what a model may see."""
    click.echo(export(**arguments))


@click.command()
@click.argument("dataset")
@click.option("--out", required=True, type=click.Path(file_okay=False), help="The mirror's folder.")
@click.option("--private", is_flag=True, help="The mirror is not public, so restricted data may go there.")
@click.option("--url", help="Where the release will live, for its metadata.")
@click.option("--creator", help="Who publishes it, for its metadata. Default: the source's credit.")
@click.option("--licence", "--license", "licence", help="Of your own data, such as CC-BY-4.0.")
@click.option("--credit", help="Whom users of your own data should credit.")
def release_command(**arguments: Any) -> None:
    """Write compressed, hashed files that any static host can serve as a mirror."""
    for path in hyperbench.release(**arguments):
        click.echo(path)
