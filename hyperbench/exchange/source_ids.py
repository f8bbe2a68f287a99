"""The ids that a task's nodes and hyperedges had in the source."""

import pyarrow as pa
import pyarrow.parquet as pq

from hyperbench.archive import layout
from hyperbench.support.progress import note
from hyperbench.tasks.data import TaskData


def ids_of(task: TaskData, *, hyperedges: bool = False) -> pa.Array:
    """As text, in the task's order. Both halves of a cut hyperedge have its id."""
    file = task._archive.file(layout.HYPEREDGES if hyperedges else layout.NODES)
    ids = pq.read_table(file, columns=["source_id"])[0].cast(pa.large_string()).combine_chunks()
    return ids.take(task._archive.array(layout.ORIGINS)) if hyperedges and task.view == layout.CUT else ids


def warn_of_halves(task: TaskData) -> None:
    if task.view == layout.CUT:
        note(
            "Both halves of a cut hyperedge have its source id, so this gives away the answers to "
            "disambiguation. Keep it from any model that you will score."
        )
