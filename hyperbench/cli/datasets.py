"""`list`, `info`, `download`, `verify` and `pin`."""

from collections.abc import Iterator
from typing import Any

import click

from hyperbench.cli.common import json_option, print_json, print_table
from hyperbench.datasets import api, summary
from hyperbench.datasets.catalog import in_units
from hyperbench.errors import HyperbenchError, require_known

_COUNTS = {f"num_{kind}": kind for kind in ("nodes", "hyperedges", "incidences", "classes")}


@click.command()
@json_option
def list_command(as_json: bool) -> None:
    """List the datasets, with size and status."""
    rows = summary.overview()
    if as_json:
        return print_json(rows)
    header = ("name", "status", "nodes", "hyperedges", "download", "cached", "about")
    print_table(
        header,
        (
            (
                row["name"] if row["version"] == 1 else f"{row['name']}@{row['version']}",
                row["status"],
                _count(row["num_nodes"]),
                _count(row["num_hyperedges"]),
                _size(row["download_bytes"]),
                _size(row["disk_bytes"]),
                row["summary"],
            )
            for row in rows
        ),
    )


@click.command()
@click.argument("dataset")
@json_option
def info_command(dataset: str, as_json: bool) -> None:
    """Describe a dataset, without downloading it."""
    details = summary.details(dataset)
    if as_json:
        return print_json(details)
    print_facts(details)


@click.command()
@click.argument("dataset")
@click.option("--force", is_flag=True, help="Replace the cached copy with a fresh one.")
def download_command(dataset: str, force: bool) -> None:
    """Fetch a dataset into the cache, from a mirror or from upstream."""
    print_facts(summary.details(str(api.download(dataset, force=force).path)))


@click.command()
@click.argument("dataset")
def verify_command(dataset: str) -> None:
    """Re-hash a dataset on disk, and recompute its digest."""
    from hyperbench.datasets.verify import verify

    if not (archive := api.cached(dataset)):
        require_known("dataset", dataset.partition("@")[0], api.known_names())
        raise HyperbenchError(f"{dataset} is not in the cache. Run: hyperbench download {dataset}")
    verify(archive)
    manifest = archive.manifest
    click.echo(
        f"{manifest.name}@{manifest.version}: {len(manifest.files)} files intact, digest {manifest.digest}"
    )


@click.command()
@click.argument("dataset")
@click.option("--force", is_flag=True, help="Build afresh, and replace an earlier pin.")
def pin_command(dataset: str, force: bool) -> None:
    """Record a dataset's hashes, counts and digest in the catalog. For maintainers, in a checkout."""
    from hyperbench.datasets.pin import pin

    click.echo(f"Pinned {dataset} in {pin(dataset, force=force)}")


def print_facts(details: dict[str, Any]) -> None:
    for label, value in _facts(details):
        click.echo(f"{label:<16}{value}")


def _facts(details: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield "dataset", f"{details['name']}@{details['version']} ({details['status']})"
    yield "about", details["summary"]
    yield "digest", details["digest"] or "known once it is built"
    yield from ((kind, _count(details[key])) for key, kind in _COUNTS.items() if details[key] is not None)
    if not details["cached"]:
        yield "download", _size(details["download_bytes"]) or "of unknown size"
        yield from (("file", file["url"] or file["name"]) for file in details["recipe"]["files"])
        yield (
            "not cached",
            f"{details['recipe']['obtain'] or ''} Run: hyperbench download {details['name']}".strip(),
        )
        return
    if isolated := details["num_isolated_nodes"]:
        yield "isolated", f"{isolated:,} of {details['num_nodes']:,} nodes are in no hyperedge"
    features = details["features"]
    yield "features", "{width:,}, {layout} {dtype}".format(**features) if features else "none"
    yield from _protocols(details["tasks"])
    yield from (("left out", f"{part}: {reason}") for part, reason in details["omitted"].items())
    yield from (("dropped", f"{reason}: {count:,}") for reason, count in details["recipe"]["dropped"].items())
    yield "licence", details["terms"]["licence"]
    yield "credit", details["terms"]["credit"]
    yield "path", f"{details['path']} ({_size(details['disk_bytes'])})"


def _protocols(tasks: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Those under which each task is scored, and why any that has pairs is not."""
    from hyperbench.archive.manifest import ProtocolRecord
    from hyperbench.tasks.protocols import PAIR_PROTOCOLS
    from hyperbench.tasks.search import SEARCH

    for task, record in tasks.items():
        failures = {
            name: PAIR_PROTOCOLS[name].failure(ProtocolRecord.model_validate(stored))
            for name, stored in record["protocols"].items()
        }
        yield task, ", ".join([SEARCH, *(name for name, why in failures.items() if not why)])
        yield from (("left out", f"{task}/{name}: {why}") for name, why in failures.items() if why)


def _count(count: int | None) -> str:
    return "" if count is None else f"{count:,}"


def _size(size: int | None) -> str:
    return in_units(size) if size else ""
