"""`hyperbench.load`: a dataset's name to a task."""

from os import PathLike
from typing import TYPE_CHECKING, Any

from hyperbench.datasets.api import open_dataset
from hyperbench.errors import require_known
from hyperbench.names import TASKS
from hyperbench.tasks.data import TaskData

if TYPE_CHECKING:
    from hyperbench.evaluation.result import Result


class Task(TaskData):
    """A task's data and its evaluator."""

    def evaluate(self, submission: Any, *, head: str | None = None, breakdown: bool = False) -> "Result":
        """Score node embeddings (NumPy or torch, a row per node), `PairScores`, or a file of either."""
        from hyperbench.evaluation.evaluator import evaluate

        return evaluate(self, submission, head=head, breakdown=breakdown)

    def to_pyg(self) -> Any:
        """The hypergraph and features as PyG's `HyperGraphData`."""
        from hyperbench.exchange.pyg import to_pyg

        return to_pyg(self)


def load(dataset: str | PathLike[str], task: str) -> Task:
    """Open one task of a dataset, given by name or path. A download of up to 1 GB starts by itself."""
    require_known("task", task, TASKS)
    return Task(open_dataset(dataset), task)
