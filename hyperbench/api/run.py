"""`hyperbench.run`: train, then evaluate."""

from collections.abc import Iterator, Sequence
from typing import Any

from hyperbench.api.train import require_tasks, train
from hyperbench.evaluation.evaluator import evaluate, require_protocols
from hyperbench.evaluation.result import Result
from hyperbench.methods.registry import get_method, is_built_in
from hyperbench.support.progress import note
from hyperbench.tasks.data import TaskData
from hyperbench.training.method import Method


def run(task: TaskData, method: str | Method = "pcl", **options: Any) -> Result | None:
    """`train`, with the same arguments, then evaluate. `protocols` is as in `task.evaluate`."""
    return next(run_tasks([task], method, **options))


def run_tasks(
    tasks: Sequence[TaskData], method: str | Method, protocols: Sequence[str] | None = None, **options: Any
) -> Iterator[Result | None]:
    """`run` on each task. One training serves the tasks for which it would be the same."""
    require_tasks(*tasks)
    protocols, method = (
        require_protocols(protocols),
        get_method(method) if isinstance(method, str) else method,
    )
    # A user's method may read which task it has, and tuning reads the task's validation queries.
    blind_to_task = is_built_in(method) and method.embeds and not (options.get("tune") and method.grid)
    settings = {key: value for key, value in options.items() if key in method.config.model_fields}
    submission, last = None, None
    for task in tasks:
        config = method.config.parse({**method.by_task.get(task.name, {}), **settings})
        identity = (task.digest, task.view, task._other, config)
        if blind_to_task and identity == last:
            note(f"The same embeddings serve {task.name}.")
        else:
            submission, last = train(task, method, **options), identity
        yield None if submission is None else evaluate(task, submission, protocols=protocols)
