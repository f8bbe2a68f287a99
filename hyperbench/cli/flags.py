"""Flags made from the fields of a builder's options."""

from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click
from click.core import ParameterSource
from pydantic.fields import FieldInfo

_TYPES: dict[Any, click.ParamType] = {int: click.INT, float: click.FLOAT, Path: click.Path()}


def flag(name: str, field: FieldInfo) -> click.Option:
    """Pydantic validates the value and supplies the default; click only has to collect it."""
    long = f"--{name.replace('_', '-')}"
    kind = field.annotation
    if type(None) in get_args(kind):
        kind = get_args(kind)[0]
    shown = "" if field.is_required() or field.default in (None, (), []) else f"  [default: {field.default}]"
    about = f"{field.description or ''}{shown}"
    if kind is bool:
        return click.Option([f"{long}/--no-{long[2:]}", name], help=about)
    if get_origin(kind) is Literal:
        return click.Option([long, name], type=click.Choice(get_args(kind), case_sensitive=False), help=about)
    return click.Option(
        [long, name], type=_TYPES.get(kind), multiple=get_origin(kind) in (list, tuple), help=about
    )


def given_only(values: dict[str, Any]) -> dict[str, Any]:
    """Those that the user typed."""
    source_of = click.get_current_context().get_parameter_source
    return {key: value for key, value in values.items() if source_of(key) != ParameterSource.DEFAULT}
