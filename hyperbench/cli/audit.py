"""`hyperbench audit`."""

from typing import TYPE_CHECKING

import click

from hyperbench.cli.common import json_option, print_json, print_table
from hyperbench.errors import HyperbenchError

if TYPE_CHECKING:
    from hyperbench.api.audit import Audit


@click.command("audit")
@click.argument("dataset")
@click.option(
    "--partitions",
    type=click.IntRange(min=0),
    metavar="N",
    help="Partitions for the 'same partition' shortcut; 0 skips it. Default: PCL's.",
)
@json_option
def audit_command(dataset: str, partitions: int | None, as_json: bool) -> None:
    """Score shortcuts on DATASET and check its splits. Exits with 1 on a leak."""
    from hyperbench.api.audit import audit

    report = audit(dataset, partitions=partitions)
    if as_json:
        print_json(report.to_dict())
    else:
        _print(report)
    if report.leaks:
        raise HyperbenchError(
            "\n  ".join([f"{report.dataset} leaks, so scores on it mislead:", *report.leaks])
        )


def _print(report: "Audit") -> None:
    click.echo(f"{report.dataset}{' (synthetic)' if report.synthetic else ''}: test AP without learning")
    for task, search in report.search.items():
        rows = {
            name: f"{ap:.4f}" for name, ap in (search.shortcuts | {"random order": search.random}).items()
        }
        click.echo()
        print_table([task, "search"], (rows | _checks(search.checks)).items())
    for task, protocols in report.tasks.items():
        columns = [
            {name: f"{ap:.3f}" for name, ap in found.shortcuts.items()}
            | (
                {}
                if found.feature_cosine is None
                else {"feature cosine (context)": f"{found.feature_cosine:.3f}"}
            )
            | {"positives kept": f"{found.positives_kept:.0%}"}
            | _checks(found.checks)
            for found in protocols.values()
        ]
        click.echo()
        print_table(
            [f"{task} (chance: 0.5)", *protocols],
            ([name, *(cells[name] for cells in columns)] for name in columns[0]),
        )
    click.echo()
    for part, reason in report.omitted.items():
        click.echo(f"Left out {part}: {reason}")
    if not report.leaks:
        click.echo("What remains has no leak." if report.omitted else "No leak found.")


def _checks(checks: dict[str, bool]) -> dict[str, str]:
    return {name: "ok" if passed else "FAILED" for name, passed in checks.items()}
