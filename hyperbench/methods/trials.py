"""The equal search's record: for each method and task, the configurations tried and their validation AP.

`benchmarks/equal_search.py` writes it, and the best of a task's trials is the method's default.
"""

from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, JsonValue, TypeAdapter

from hyperbench.training.method import Method

PATH = Path(__file__).with_suffix(".json")


class Trial(BaseModel):
    settings: dict[str, JsonValue]
    """What differs from the published configuration."""
    valid_ap: float


Trials = dict[str, dict[str, list[Trial]]]
"""By method, then by task."""


def read() -> Trials:
    return TypeAdapter(Trials).validate_json(PATH.read_bytes())


def searched(method: Method, trials: dict[str, list[Trial]]) -> Method:
    """`method` with the winners as its defaults. Of equals, the first wins."""
    winners = {
        task: {**method.published.get(task, {}), **max(tried, key=lambda trial: trial.valid_ap).settings}
        for task, tried in trials.items()
    }
    budgets = {**method.budgets, **{task: len(tried) for task, tried in trials.items()}}
    return replace(
        method, by_task={**method.by_task, **winners}, budgets=budgets, published_budgets=method.budgets
    )
