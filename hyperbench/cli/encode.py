"""`hyperbench encode`."""

from pathlib import Path
from typing import Any

import click

from hyperbench.cli.common import device_option


@click.command()
@click.argument("dataset")
@click.option("--model", required=True, help="A sentence-transformers model: a folder, or a name on the hub.")
@click.option(
    "--out", required=True, type=click.Path(path_type=Path), help="The file to write, for --features."
)
@click.option("--max-tokens", type=int, help="Read this much of each text. Default: all that the model can.")
@device_option
def encode_command(dataset: str, **options: Any) -> None:
    """Turn the text of DATASET's nodes into features with a language model.

    Run it again after a kill, and it resumes. Results made from the features name the model as outside data.
    """
    from hyperbench.api.encode import encode_text
    from hyperbench.api.load import load_tasks

    encode_text(load_tasks(dataset)[0], **options)
    click.echo(options["out"])
