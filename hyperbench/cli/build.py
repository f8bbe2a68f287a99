"""`build`: a subcommand for each builder, whose flags are the fields of its options."""

from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click
from click.core import ParameterSource
from pydantic.fields import FieldInfo

from hyperbench.cli.datasets import print_facts
from hyperbench.datasets import api, summary
from hyperbench.support.plugins import load_plugin, plugin_names

_TYPES: dict[Any, click.ParamType] = {int: click.INT, float: click.FLOAT, Path: click.Path()}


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
            source_of = click.get_current_context().get_parameter_source
            given = {key: value for key, value in values.items() if source_of(key) != ParameterSource.DEFAULT}
            print_facts(summary.details(str(api.build(cmd_name, *paths, **given).path)))

        command.params += [_flag(*field) for field in builder.options.model_fields.items()]
        return command


def _flag(name: str, field: FieldInfo) -> click.Option:
    """Pydantic validates the value and supplies the default; click only has to collect it."""
    flag = f"--{name.replace('_', '-')}"
    kind = field.annotation
    if type(None) in get_args(kind):
        kind = get_args(kind)[0]
    shown = "" if field.is_required() or field.default in (None, (), []) else f"  [default: {field.default}]"
    about = f"{field.description or ''}{shown}"
    if kind is bool:
        return click.Option([f"{flag}/--no-{flag[2:]}", name], help=about)
    if get_origin(kind) is Literal:
        return click.Option([flag, name], type=click.Choice(get_args(kind), case_sensitive=False), help=about)
    return click.Option(
        [flag, name], type=_TYPES.get(kind), multiple=get_origin(kind) in (list, tuple), help=about
    )


@click.group(cls=_Builders, subcommand_metavar="SOURCE [PATH]... --name NAME")
def build_command() -> None:
    """Build a dataset from raw files. `hyperbench build SOURCE --help` lists a builder's options."""
