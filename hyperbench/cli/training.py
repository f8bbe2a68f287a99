"""`methods`, `train` and `run`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hyperbench.cli.common import (
    device_option,
    escape_option,
    json_option,
    print_json,
    print_table,
    protocol_option,
    set_option,
    uncut_option,
)
from hyperbench.errors import HyperbenchError
from hyperbench.names import TASKS

if TYPE_CHECKING:
    from hyperbench.api.load import Task
    from hyperbench.training.method import Method


@click.command()
@click.argument("name", required=False)
@json_option
def methods_command(name: str | None, as_json: bool) -> None:
    """List the methods, or the settings of the method NAME."""
    from hyperbench.methods.registry import get_method, method_names

    methods = [get_method(each) for each in ([name] if name else method_names())]
    if as_json:
        print_json(
            [
                {
                    "name": method.name,
                    "track": method.track,
                    "tasks": method.tasks,
                    "summary": method.summary,
                    "settings": method.config().model_dump(mode="json"),
                    "by_task": method.by_task,
                    "grid": method.grid,
                }
                for method in methods
            ]
        )
    elif name:
        fields, grid = methods[0].config.model_fields, methods[0].grid
        click.echo(methods[0].summary)
        print_table(
            ("setting", "default", "tuned over", "meaning"),
            (
                (key, field.default, ", ".join(map(str, grid.get(key, ()))), field.description or "")
                for key, field in fields.items()
            ),
        )
        for task, defaults in methods[0].by_task.items():
            click.echo(f"For {task}: " + ", ".join(f"{key}={value}" for key, value in defaults.items()))
    else:
        print_table(("name", "track", "summary"), ((m.name, m.track, m.summary) for m in methods))


def _method_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option(
            "--dtype", type=click.Choice(["float32", "float16"]), default="float32", help="Of embeddings."
        ),
        click.option("--tune", is_flag=True, help="Search the method's grid on validation queries."),
        click.option(
            "--features",
            metavar="FILE|text:MODEL",
            help="In place of the dataset's own: a row for each node, or what `encode` makes of their text.",
        ),
        uncut_option,
        device_option,
        set_option("A setting of the method."),
        click.option("--seed", type=int, default=0, show_default=True),
        click.option(
            "--method", required=True, help="See `hyperbench methods`. Or your own: FILE.py[:NAME]."
        ),
    ):
        command = option(command)
    return command


def _checked(name: str, settings: dict[str, Any]) -> "Method":
    """The method, if it has these settings. Before any download, so that a typo costs nothing."""
    from hyperbench.api.own_method import find_method

    for option in {"seed", "seeds", "device", "dtype", "tune", "features", "uncut"} & set(settings):
        raise HyperbenchError(f"{option} is not a setting of a method. Use --{option}.")
    method = find_method(name)
    method.config.parse(settings)
    return method


@click.command()
@click.argument("dataset")
@_method_options
@click.option("--task", required=True, help=" or ".join(TASKS))
@click.option(
    "--out", required=True, type=click.Path(path_type=Path), help="The file to write, such as z.npy."
)
@click.option("--source-ids", is_flag=True, help="Write the embeddings under the source's ids.")
@click.option(
    "--hyperedge-ids", is_flag=True, help="Write hyperedges' vectors under theirs. Gives away the answers."
)
@escape_option
def train_command(
    dataset: str, method: str, settings: dict[str, Any], task: str, uncut: bool, **options: Any
) -> None:
    """Train a method on DATASET, and save its embeddings or scores.

    Run it again after a kill, and it resumes.
    """
    from hyperbench.api.load import load
    from hyperbench.api.train import train

    found = _checked(method, settings)
    by_node, by_hyperedge, escape = (
        options.pop(key) for key in ("source_ids", "hyperedge_ids", "escape_ids")
    )
    loaded, out = load(dataset, task, uncut=uncut), options.pop("out")
    if by_node or by_hyperedge:
        from hyperbench.api.source_ids import by_source_id, require_writable

        require_writable(loaded, found, out, by_hyperedge, escape)
        if (made := train(loaded, found, **options, **settings)) is not None:
            by_source_id(loaded, made, out, hyperedge_ids=by_hyperedge, escape_ids=escape)
    else:
        made = train(loaded, found, out=out, **options, **settings)
    if made is not None:
        click.echo(out)


@click.command()
@click.argument("datasets", metavar="DATASET...", nargs=-1, required=True)
@_method_options
@click.option("--seeds", type=click.IntRange(1), metavar="N", help="Run N seeds, counting up from --seed.")
@click.option("--fresh", is_flag=True, help="Repeat the runs that an earlier command finished.")
@click.option("--task", help=f"{' or '.join(TASKS)}. Default: each that the dataset and the method have.")
@protocol_option
@json_option
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Save the result as JSON.")
def run_command(
    datasets: tuple[str, ...],
    method: str,
    settings: dict[str, Any],
    seeds: int | None,
    fresh: bool,
    task: str | None,
    uncut: bool,
    as_json: bool,
    out: Path | None,
    **options: Any,
) -> None:
    """Train a method on each DATASET, then evaluate it.

    With --seeds or several datasets, --out writes one file of all results, for `compare` and `submit`. After
    a kill, the same command skips the runs that were finished.

    Otherwise, and without --task, --json prints an array and --out r.json writes r-TASK.json for each task.
    """
    from hyperbench.api.load import load, load_tasks
    from hyperbench.api.run import run_seeds
    from hyperbench.api.train import require_supported
    from hyperbench.cli.evaluate import report
    from hyperbench.evaluation.results import Results

    found = _checked(method, settings)
    tasks: list[Task] = []
    for dataset in datasets:
        asked = [load(dataset, task, uncut=uncut)] if task else load_tasks(dataset, uncut=uncut)
        tasks += require_supported(found, asked, options["features"])
    if seeds is None and len(datasets) == 1:
        _run_once(tasks, found, options | settings, bool(task), as_json, out)
        return
    if out:
        Results.require_savable(out)
    if results := Results(run_seeds(tasks, found, seeds or 1, fresh=fresh, **options, **settings)):
        report(results, as_json, out)


def _run_once(
    tasks: "list[Task]",
    method: "Method",
    options: dict[str, Any],
    alone: bool,
    as_json: bool,
    out: Path | None,
) -> None:
    """`alone` is a task that the user named, whose result is no array."""
    from hyperbench.api.run import run_tasks
    from hyperbench.cli.evaluate import print_result
    from hyperbench.evaluation.result import Result
    from hyperbench.support.progress import note

    names = [each.name for each in tasks]
    paths = {name: out if alone else out.with_stem(f"{out.stem}-{name}") for name in names} if out else {}
    for path in paths.values():
        Result.require_savable(path)
    results = []
    for name, result in zip(names, run_tasks(tasks, method, **options), strict=True):
        if result is None:
            continue
        results.append(result.to_dict())
        if out:
            result.save(paths[name])
            note(f"Saved {paths[name]}")
        if not as_json:
            print_result(result)
    if as_json and results:
        print_json(results[0] if alone else results)
