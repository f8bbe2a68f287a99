"""`hyperbench.load`: a dataset's name to a task."""

import re
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeVar

from hyperbench.datasets.api import open_dataset
from hyperbench.errors import require_known
from hyperbench.names import TASKS
from hyperbench.tasks.data import TaskData

if TYPE_CHECKING:
    from hyperbench.evaluation.result import Result

T = TypeVar("T", bound=TaskData)


class Task(TaskData):
    """A task's data and its evaluator."""

    def evaluate(
        self,
        submission: Any,
        *,
        head: str | None = None,
        breakdown: bool = False,
        protocols: str | Sequence[str] | None = None,
    ) -> "Result":
        """Score node embeddings (NumPy or torch, a row per node), `Rankings`, `PairScores`, or a file."""
        from hyperbench.evaluation.evaluator import evaluate

        return evaluate(self, submission, head=head, breakdown=breakdown, protocols=protocols)

    def validate(self, submission: Any) -> float:
        """The `search` AP of embeddings or `Rankings` on the validation queries: all that tuning may see."""
        from hyperbench.evaluation.search_scores import validate

        return validate(self, submission)

    def to_pyg(self) -> Any:
        """The hypergraph and features as PyG's `HyperGraphData`."""
        from hyperbench.nn.pyg import to_pyg

        self._check_features()
        return to_pyg(self)


def load(dataset: str | PathLike[str], task: str, *, uncut: bool = False, features: Any = None) -> Task:
    """Open one task of a dataset, given by name or path. A download of up to 1 GB starts by itself.

    `uncut` gives clustering the source hypergraph, as the paper does. `features` replaces the dataset's own
    with an array, a sparse matrix or a file that has a row for each node; or, as `text:MODEL` or
    `text:MODEL:MAX_TOKENS`, with what `encode_text` makes.
    """
    require_known("task", task, TASKS)
    return with_features(Task(open_dataset(dataset), task, uncut), features)


def with_features(task: T, features: Any, device: Any = "cpu") -> T:
    if features is None:
        return task
    from hyperbench.evaluation.readers.features import read_features

    if isinstance(features, str) and (named := re.fullmatch(r"text:(.*?)(?::([0-9]{1,9}))?", features)):
        from hyperbench.api.encode import encode_text

        features = encode_text(task, named[1], max_tokens=int(named[2]) if named[2] else None, device=device)
    return replace(task, _other=read_features(features, task))


def share_features(tasks: Sequence[T], features: Any, device: Any = "cpu") -> list[T]:
    """Tasks of one dataset with these features, which are read once."""
    if features is None:
        return list(tasks)
    other = with_features(tasks[0], features, device)._other
    return [replace(task, _other=other) for task in tasks]


def load_tasks(dataset: str | PathLike[str], *, uncut: bool = False) -> list[Task]:
    """Every task that the dataset has. `uncut` applies to those whose answers it does not hold."""
    archive = open_dataset(dataset)
    tasks = [Task(archive, name) for name in archive.manifest.tasks]
    return [replace(task, uncut=uncut and not task.needs_cut) for task in tasks]
