"""`hyperbench evaluate`, and printing a result."""

from itertools import product
from pathlib import Path
from statistics import fmean, stdev
from typing import TYPE_CHECKING, Any

import click

from hyperbench.cli.common import json_option, print_json, print_table, protocol_option, uncut_option
from hyperbench.errors import HyperbenchError
from hyperbench.names import HEADS, TASKS

if TYPE_CHECKING:
    from hyperbench.evaluation.result import Band, ProtocolResult, QueryBand, Result, SearchResult
    from hyperbench.evaluation.results import Results


@click.command("evaluate")
@click.argument("dataset")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--task", "tasks", required=True, multiple=True, metavar="|".join(TASKS), help="May be repeated."
)
@click.option("--head", metavar="|".join(HEADS), help="Run only this head on the pairs. Default: both.")
@click.option("--breakdown", is_flag=True, help="Add AP by hyperedge size or node degree.")
@protocol_option
@uncut_option
@json_option
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Save the result, for `submit`.")
def evaluate_command(
    dataset: str,
    files: tuple[Path, ...],
    tasks: tuple[str, ...],
    uncut: bool,
    as_json: bool,
    out: Path | None,
    **options: Any,
) -> None:
    """Score the node embeddings, rankings or pair scores in FILE. Several files are the seeds of one method.

    FILE is .npy, .npz, .pt, .safetensors, Parquet, CSV, TSV or word2vec text. Rows that carry a node id are
    aligned by it.
    """
    from hyperbench.api.load import load
    from hyperbench.evaluation.result import Result
    from hyperbench.evaluation.results import Results
    from hyperbench.support.progress import note

    several = len(files) > 1 or len(set(tasks)) > 1
    if out:
        (Results if several else Result).require_savable(out)
    loaded = [load(dataset, task, uncut=uncut) for task in dict.fromkeys(tasks)]
    if several:
        for file in (file for file in files if not file.expanduser().is_file()):
            raise HyperbenchError(f"There is no file {file}. Check the path.")
        results = Results()
        for task, file in product(loaded, files):
            note(f"{file}, {task.name}")
            results.append(task.evaluate(file, **options))
        report(results, as_json, out, each=len(files) == 1 or options["breakdown"])
        return
    result = loaded[0].evaluate(files[0], **options)
    if out:
        result.save(out)
    if as_json:
        print_json(result.to_dict())
    else:
        print_result(result)


def report(results: "Results", as_json: bool, out: Path | None, *, each: bool = False) -> None:
    """Save the results. Print them as JSON, or `each` in full, or else each method's mean and spread."""
    from hyperbench.support.progress import note

    if out:
        results.save(out)
        note(f"Saved {out}")
    if as_json:
        print_json(results.to_list())
        return
    if not each:
        _print_means(results)
    for result in results if each else ():
        print_result(result)
        click.echo()


def _print_means(results: "Results") -> None:
    scores: dict[tuple[str, ...], list[float]] = {}
    for result in results:
        for protocol, each in result.protocols.items():
            scores.setdefault((_title(result), protocol), []).append(each.ap)
    print_table(
        ["result", "protocol", "mean AP", "sd", "each run"],
        (
            [
                *key,
                f"{fmean(aps):.4f}",
                f"{stdev(aps):.4f}" if aps[1:] else "-",
                " ".join(f"{ap:.4f}" for ap in aps),
            ]
            for key, aps in scores.items()
        ),
    )
    omitted = (
        f"{_title(each)}: no score under {name}: {why}"
        for each in results
        for name, why in each.omitted.items()
    )
    for line in dict.fromkeys(omitted):
        click.echo(line)


def _title(result: "Result") -> str:
    facts = [f"{result.dataset}{' (synthetic)' if result.synthetic else ''}", result.task]
    facts += [result.provenance.method] if result.provenance else []
    return ", ".join(facts + ["uncut"] * result.uncut + ["other features"] * bool(result.features))


def print_result(result: "Result") -> None:
    """The scores, any breakdown, and where the result would rank."""
    from hyperbench.leaderboard.ranking import placement

    click.echo(_title(result))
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
    if result.blind_to_cut:
        click.echo("These scores count only if the model never saw an uncut hypergraph.")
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
