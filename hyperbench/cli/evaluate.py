"""`hyperbench evaluate`, and printing a result."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hyperbench.cli.common import json_option, print_json, print_table, protocol_option, uncut_option
from hyperbench.names import HEADS, TASKS

if TYPE_CHECKING:
    from hyperbench.evaluation.result import Band, ProtocolResult, QueryBand, Result, SearchResult


@click.command("evaluate")
@click.argument("dataset")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--task", required=True, metavar="|".join(TASKS), help="The task to score.")
@click.option("--head", metavar="|".join(HEADS), help="Run only this head on the pairs. Default: both.")
@click.option("--breakdown", is_flag=True, help="Add AP by hyperedge size or node degree.")
@protocol_option
@uncut_option
@json_option
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Save the result, for `submit`.")
def evaluate_command(
    dataset: str, file: Path, task: str, uncut: bool, as_json: bool, out: Path | None, **options: Any
) -> None:
    """Score the node embeddings, rankings or pair scores in FILE.

    FILE is .npy, .npz, .pt, .safetensors, Parquet, CSV, TSV or word2vec text. Rows that carry a node id are
    aligned by it.
    """
    from hyperbench.api.load import load
    from hyperbench.evaluation.result import Result

    if out:
        Result.require_savable(out)
    result = load(dataset, task, uncut=uncut).evaluate(file, **options)
    if out:
        result.save(out)
    if as_json:
        print_json(result.to_dict())
    else:
        print_result(result)


def print_result(result: "Result") -> None:
    """The scores, any breakdown, and where the result would rank."""
    from hyperbench.leaderboard.ranking import placement

    facts = [f"{result.dataset}{' (synthetic)' if result.synthetic else ''}", result.task]
    facts += [result.provenance.method] if result.provenance else []
    click.echo(", ".join(facts + ["uncut"] * result.uncut + ["other features"] * bool(result.features)))
    if result.search:
        _print_search(result.search)
    if pairs := result.pairs:
        heads = list(next(iter(pairs.values())).heads)[1:]
        click.echo()
        print_table(
            ["pairs", "AP", "95% interval", "fold sd", "AUROC", "head", *heads, "best shortcut"],
            (_row(name, scores, heads) for name, scores in pairs.items()),
        )
    if bands := [
        (name, band) for name, scores in result.protocols.items() for band in scores.breakdown or []
    ]:
        click.echo()
        header = ["protocol", bands[0][1].by, "queries or pairs", "AP", "chance"]
        print_table(header, (_band_row(name, band) for name, band in bands))
    for name, reason in result.omitted.items():
        click.echo(f"No score under {name}: {reason}")
    for line in placement(result):
        click.echo(line)


def _print_search(scores: "SearchResult") -> None:
    cells = {
        "protocol": "search",
        "AP": f"{scores.ap:.4f}",
        "95% interval": "{:.4f}-{:.4f}".format(*scores.ci95),
        "chance": _chance(scores.chance),
        **{name: f"{share:.4f}" for name, share in scores.top.items()},
        "valid AP": "-" if scores.valid_ap is None else f"{scores.valid_ap:.4f}",
    }
    print_table(list(cells), [list(cells.values())])
    click.echo(f"{scores.queries:,} queries, {scores.candidates:,} candidates")


def _chance(ap: float) -> str:
    return f"{ap:.4f}" if ap >= 0.001 or not ap else f"{ap:.1e}"


def _row(protocol: str, scores: "ProtocolResult", heads: list[str]) -> list[str]:
    return [
        protocol,
        f"{scores.ap:.4f}",
        "{:.4f}-{:.4f}".format(*scores.ci95),
        f"{scores.fold_std:.4f}",
        f"{scores.auroc:.4f}",
        scores.head,
        *(f"{scores.heads[head].ap:.4f}" for head in heads),
        f"{scores.shortcut.ap:.4f} {scores.shortcut.name}" if scores.shortcut else "-",
    ]


def _band_row(protocol: str, band: "Band | QueryBand") -> list[str]:
    span = f"{band.low}-{band.high}" if band.low < band.high else str(band.low)
    ap = "-" if band.ap is None else f"{band.ap:.4f}"
    return [protocol, span, f"{band.count:,}", ap, _chance(band.chance)]
