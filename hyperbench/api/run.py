"""`hyperbench.run`: train, then evaluate; once, or for several seeds and datasets."""

import copy
from collections.abc import Iterator, Sequence
from itertools import groupby
from os import PathLike
from typing import Any

import torch

from hyperbench.api.kept_runs import KeptRuns
from hyperbench.api.load import load_tasks, share_features
from hyperbench.api.own_method import find_method
from hyperbench.api.train import require_supported, train
from hyperbench.errors import HyperbenchError
from hyperbench.evaluation.evaluator import evaluate, require_protocols
from hyperbench.evaluation.result import Result
from hyperbench.evaluation.results import Results
from hyperbench.methods.registry import is_built_in
from hyperbench.support.hardware import forget_peak_memory
from hyperbench.support.progress import note
from hyperbench.tasks.data import TaskData, require_tasks
from hyperbench.training import structure
from hyperbench.training.distributed import find_device, join
from hyperbench.training.method import Method

TaskOrDataset = TaskData | str | PathLike[str]
"""A task, or a dataset, which stands for each of its tasks that the method can do."""


def run(
    task: TaskOrDataset | Sequence[TaskOrDataset],
    method: str | Method = "pcl",
    *,
    seeds: int | None = None,
    fresh: bool = False,
    **options: Any,
) -> Result | Results | None:
    """`train`, with the same arguments, then evaluate. `protocols` is as in `task.evaluate`.

    One task gives a `Result`. A dataset's name, a list of tasks or names, or a number of `seeds`, which count
    up from `seed`, gives `Results`. Then each finished run is kept, and a second call skips it unless it is
    `fresh`. `encoder` may also be a class or function that makes the module from the features' width.
    """
    if isinstance(task, TaskData) and seeds is None:
        return next(run_tasks([task], method, **options))
    method, given = find_method(method), task if isinstance(task, list | tuple) else [task]
    uncut = not any(isinstance(each, TaskData) for each in given) and options.pop("uncut", False)
    tasks: list[Any] = []
    for each in given:
        if isinstance(each, str | PathLike):
            tasks += require_supported(method, load_tasks(each, uncut=uncut), options.get("features"))
        else:
            tasks.append(each)
    return Results(run_seeds(tasks, method, 1 if seeds is None else seeds, fresh=fresh, **options)) or None


def run_seeds(
    tasks: Sequence[TaskData],
    method: Method,
    seeds: int,
    *,
    fresh: bool = False,
    seed: int = 0,
    features: Any = None,
    **options: Any,
) -> Iterator[Result]:
    """Each seed's result on each task, dataset by dataset. Under `torchrun`, only the first rank has any."""
    _require_runnable(tasks, seeds, options)
    device = options.get("device", "cpu")
    world, encoder = join(find_device(device)), options.get("encoder")
    if isinstance(encoder, torch.nn.Module):
        note("Each run trains a copy of your module. For new first weights with each seed, give its class.")
    settings = {key: value for key, value in options.items() if key in method.config.model_fields}
    config = method.config.parse(settings) if settings else None
    stated = {key: getattr(config, key) for key in settings}
    how = {
        "protocols": require_protocols(options.get("protocols")),
        "device": str(device),
        "ranks": world.size,
    }
    kept = KeptRuns(method, {"tune": False, "dtype": "float32"} | options | stated | how)
    # All features are read first, so that a mistake in them costs no training.
    waiting = [share_features(list(same), features, device) for _, same in groupby(tasks, lambda t: t.digest)]
    while waiting:
        # Copies, so that what a dataset has read is dropped with them.
        of_dataset = [copy.copy(task) for task in waiting.pop(0)]
        for number in range(seed, seed + seeds):
            paths = [kept.path(task, number) for task in of_dataset]
            found = [kept.find(path) if world.leads and not fresh else None for path in paths]
            missing = world.from_leader([result is None for result in found])
            due = [task for task, lacks in zip(of_dataset, missing, strict=True) if lacks]
            made = run_tasks(due, method, apart=True, seed=number, **options)
            for task, path, result, lacks in zip(of_dataset, paths, found, missing, strict=True):
                if world.leads:
                    note(f"{task.dataset}, {task.name}, seed {number}{'' if lacks else ': done before'}")
                if lacks and (result := next(made)):
                    kept.keep(path, result)
                if result:
                    yield result
    if world.leads:
        kept.finish()


def _require_runnable(tasks: Sequence[TaskData], seeds: int, options: dict[str, Any]) -> None:
    require_tasks(*tasks)
    if not tasks:
        raise HyperbenchError("There is nothing to run on. Give a task or a dataset's name.")
    if not isinstance(seeds, int) or seeds < 1:
        raise HyperbenchError(f"`seeds` is how many to run, such as 3, not {seeds!r}. `seed` is the first.")
    if options.get("out"):
        raise HyperbenchError(
            "`out` holds one run's embeddings. To save the results, call .save(PATH) on what `run` returns."
        )
    named = [(task.digest, task.name, task.view, task._other) for task in tasks]
    for task in (task for task, key in zip(tasks, named, strict=True) if named.count(key) > 1):
        raise HyperbenchError(f"{task.dataset} is given twice for {task.name}. Give it once.")


def run_tasks(
    tasks: Sequence[TaskData],
    method: str | Method,
    protocols: Sequence[str] | None = None,
    *,
    apart: bool = False,
    encoder: Any = None,
    **options: Any,
) -> Iterator[Result | None]:
    """`run` on each task of one dataset. One training serves the tasks for which it would be the same.

    Trainings that are kept `apart` inherit neither a module's weights nor the process's peak memory.
    """
    require_tasks(*tasks)
    protocols, method = require_protocols(protocols), find_method(method)
    # A user's code may read which task it has, and tuning reads the task's validation queries.
    blind_to_task = is_built_in(method) and method.embeds and not (options.get("tune") and method.grid)
    settings = {key: value for key, value in options.items() if key in method.config.model_fields}
    tasks = share_features(tasks, options.pop("features", None), options.get("device", "cpu"))
    submission, last = None, None
    for task in tasks:
        config = method.configure(task.name, settings)
        identity = (task.digest, task.view, task._other, config)
        if blind_to_task and identity == last:
            note(f"The same embeddings serve {task.name}.")
        else:
            submission = None
            if apart:
                forget_peak_memory()
            module = _module(encoder, task, options.get("seed", 0), apart)
            submission, last = train(task, method, encoder=module, **options), identity
        yield None if submission is None else evaluate(task, submission, protocols=protocols)


def _module(encoder: Any, task: TaskData, seed: int, apart: bool) -> Any:
    if isinstance(encoder, torch.nn.Module) or not callable(encoder):
        return copy.deepcopy(encoder) if apart else encoder
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        return encoder(structure.WIDTH if task.features is None else task.features.shape[1])
