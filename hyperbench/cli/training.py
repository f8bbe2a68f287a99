"""`methods`, `train` and `run`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from hyperbench.cli.common import (
    device_option,
    json_option,
    print_json,
    print_table,
    protocol_option,
    set_option,
    uncut_option,
)
from hyperbench.errors import HyperbenchError
from hyperbench.names import TASKS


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
            "--features", metavar="FILE", help="A row for each node, in place of the dataset's own."
        ),
        uncut_option,
        device_option,
        set_option("A setting of the method."),
        click.option("--seed", type=int, default=0, show_default=True),
        click.option("--method", required=True, help="See `hyperbench methods`."),
        click.argument("dataset"),
    ):
        command = option(command)
    return command


def _check_settings(method: str, settings: dict[str, Any]) -> None:
    """Before any download, so that a typo costs nothing."""
    from hyperbench.methods.registry import get_method
    from hyperbench.training.distributed import leave

    click.get_current_context().call_on_close(leave)
    for option in {"seed", "device", "dtype", "tune", "features", "uncut"} & set(settings):
        raise HyperbenchError(f"{option} is not a setting of a method. Use --{option}.")
    get_method(method).config.parse(settings)


@click.command()
@_method_options
@click.option("--task", required=True, help=" or ".join(TASKS))
@click.option(
    "--out", required=True, type=click.Path(path_type=Path), help="The file to write, such as z.npy."
)
def train_command(
    dataset: str, method: str, settings: dict[str, Any], task: str, uncut: bool, **options: Any
) -> None:
    """Train a method on DATASET, and save its embeddings or scores.

    Run it again after a kill, and it resumes.
    """
    from hyperbench.api.load import load
    from hyperbench.api.train import train

    _check_settings(method, settings)
    if train(load(dataset, task, uncut=uncut), method, **options, **settings) is not None:
        click.echo(options["out"])


@click.command()
@_method_options
@click.option("--task", help=f"{' or '.join(TASKS)}. Default: each task that the dataset has.")
@protocol_option
@json_option
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Save the result as JSON.")
def run_command(
    dataset: str,
    method: str,
    settings: dict[str, Any],
    task: str | None,
    as_json: bool,
    out: Path | None,
    **options: Any,
) -> None:
    """Train a method on DATASET, then evaluate it.

    Without --task, --json prints an array, and --out r.json writes r-TASK.json for each task.
    """
    from hyperbench.api.load import load, load_tasks
    from hyperbench.api.run import run_tasks
    from hyperbench.cli.evaluate import print_result
    from hyperbench.evaluation.result import Result
    from hyperbench.support.progress import note

    _check_settings(method, settings)
    given = {key: options.pop(key) for key in ("uncut", "features")}
    tasks = [load(dataset, task, **given)] if task else load_tasks(dataset, **given)
    names = [each.name for each in tasks]
    paths = {name: out if task else out.with_stem(f"{out.stem}-{name}") for name in names} if out else {}
    for path in paths.values():
        Result.require_savable(path)
    results = []
    for name, result in zip(names, run_tasks(tasks, method, **options, **settings), strict=True):
        if result is None:
            continue
        results.append(result.to_dict())
        if out:
            result.save(paths[name])
            note(f"Saved {paths[name]}")
        if not as_json:
            print_result(result)
    if as_json and results:
        print_json(results[0] if task else results)
