"""`hyperbench.compare`."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from hyperbench.errors import HyperbenchError, require_known
from hyperbench.leaderboard.render.records import to_csv
from hyperbench.leaderboard.side_by_side import formats
from hyperbench.leaderboard.side_by_side.rows import Finder
from hyperbench.leaderboard.side_by_side.table import Table, make_table
from hyperbench.names import TASKS
from hyperbench.tasks.protocols import PAIR_PROTOCOLS
from hyperbench.tasks.search import SEARCH


@dataclass(frozen=True, repr=False)
class Comparison:
    """Methods by datasets and tasks. It prints as Markdown."""

    table: Table

    def markdown(self) -> str:
        return formats.markdown(self.table)

    __repr__ = _repr_markdown_ = markdown

    def latex(self, *, standalone: bool = False) -> str:
        """A `table` for a document that uses booktabs and graphicx, or a whole `standalone` document."""
        return formats.latex(self.table, standalone)

    def to_list(self) -> list[dict[str, Any]]:
        """A record for each method, dataset and task; `pandas.DataFrame` takes them."""
        return formats.records(self.table)

    def csv(self) -> str:
        return to_csv(formats.COLUMNS, self.to_list())

    def plot(self, path: str | PathLike[str]) -> None:
        """Save a figure as .pdf, .svg or .png."""
        from hyperbench.leaderboard.side_by_side.plot import save_plot

        save_plot(self.table, Path(path))


def compare(
    *methods: Any,
    datasets: str | Sequence[str] = (),
    task: str | None = None,
    protocol: str = SEARCH,
    name: str | None = None,
    against: str | Sequence[str] = (),
    leaderboard: str | PathLike[str] | None = None,
) -> Comparison:
    """One table of results, their files, and methods on the board; a dictionary gives its values names.

    The first method is set `against` the others, by default all. The columns are the results' datasets and
    tasks, unless `datasets` or `task` choose. `name` is for all results that do not name their method.
    """
    require_known("protocol", protocol, [SEARCH, *PAIR_PROTOCOLS])
    if task is not None:
        require_known("task", task, TASKS)
    rows = Finder(protocol, name, None if leaderboard is None else Path(leaderboard)).rows(methods)
    if not rows:
        raise HyperbenchError("There is nothing to compare. Give results, or names of methods on the board.")
    datasets, against = ([each] if isinstance(each, str) else each for each in (datasets, against))
    return Comparison(make_table(rows, protocol, datasets, task, against))
