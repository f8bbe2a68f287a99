"""`build`: a subcommand for each builder, whose flags are the fields of its options."""

from typing import Any

import click

from hyperbench.cli.datasets import print_facts
from hyperbench.cli.flags import flag, given_only
from hyperbench.datasets import api, summary
from hyperbench.support.plugins import load_plugin, plugin_names


class _Builders(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return plugin_names("builder")

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        builder = load_plugin("builder", cmd_name)

        @click.command(cmd_name, help=builder.summary)
        @click.argument("paths", nargs=-1, metavar="" if builder.synthetic else "PATH...")
        @click.option("--name", required=True, help="The dataset's name, or NAME@VERSION.")
        @click.option(
            "--memory-limit", metavar="SIZE", help="For joins and sorts, such as 6GB. Default: 4GB."
        )
        @click.option("--force", is_flag=True, help="Replace a dataset of this name.")
        def command(paths: tuple[str, ...], **values: Any) -> None:
            print_facts(summary.details(str(api.build(cmd_name, *paths, **given_only(values)).path)))

        command.params += [flag(*field) for field in builder.options.model_fields.items()]
        return command


@click.group(cls=_Builders, subcommand_metavar="SOURCE [PATH]... --name NAME")
def build_command() -> None:
    """Build a dataset from raw files. `hyperbench build SOURCE --help` lists a builder's options."""
