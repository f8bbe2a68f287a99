"""The figures of the table: each cell's mean and spread, the best, and the paired differences."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import stdev

from hyperbench.datasets import catalog
from hyperbench.errors import HyperbenchError, require_known
from hyperbench.leaderboard import comparison
from hyperbench.leaderboard.comparison import Estimate
from hyperbench.leaderboard.side_by_side.rows import Column, Row, ScoredRun
from hyperbench.names import TASKS
from hyperbench.support.progress import note


@dataclass(frozen=True)
class Cell:
    runs: list[ScoredRun]
    ap: Estimate
    best: bool
    difference: Estimate | None
    """The first method's AP less this one's."""

    @property
    def aps(self) -> list[float]:
        return [run.scores.ap for run in self.runs]

    @property
    def seed_std(self) -> float | None:
        return stdev(self.aps) if len(self.runs) > 1 else None


@dataclass(frozen=True)
class Table:
    protocol: str
    columns: list[Column]
    cells: dict[str, dict[Column, Cell]]
    """By method, in the order given. A method lacks the columns in which it has no score."""
    against: list[str]
    """The methods whose differences from the first are shown."""

    def heading(self, column: Column) -> str:
        """The dataset's name, with whatever else sets the column apart."""
        namesakes = [each for each in self.columns if each.dataset == column.dataset]
        facts = {
            "synthetic": column.synthetic,
            "uncut": column.uncut,
            f"digest {column.digest[:8]}": any(each.digest != column.digest for each in namesakes),
            f"search version {column.version}": any(each.version != column.version for each in self.columns),
        }
        shown = ", ".join(fact for fact, applies in facts.items() if applies)
        return f"{column.dataset} ({shown})" if shown else column.dataset


def make_table(
    rows: Sequence[Row], protocol: str, datasets: Sequence[str], task: str | None, against: Sequence[str]
) -> Table:
    columns = _columns(rows, datasets, task)
    if not columns:
        raise HyperbenchError(f"None of these has a score under {protocol} on those datasets and tasks.")
    first, *others = (row.method for row in rows)
    for name in against:
        require_known("other method", name, others)
    cells: dict[str, dict[Column, Cell]] = {row.method: {} for row in rows}
    for column in columns:
        runs = {row.method: own for row in rows if (own := [r for r in row.runs if r.column == column])}
        scores = {method: [run.scores for run in own] for method, own in runs.items()}
        of_board = (own[0].table_spread for own in runs.values() if own[0].table_spread.freedom)
        pooled = next(of_board, comparison.pooled_spread(scores.values()))
        means = {method: comparison.mean_ap(own, pooled) for method, own in scores.items()}
        # Means of the same scores can differ in the last bit.
        least = max(mean.value for mean in means.values()) - 1e-12
        for method, mean in means.items():
            paired = first in scores and method != first
            gap = comparison.compare(scores[first], scores[method], pooled) if paired else None
            low, high = mean.ci95
            ap = Estimate(mean.value, (max(low, 0), min(high, 1)))
            cells[method][column] = Cell(runs[method], ap, len(means) > 1 and mean.value >= least, gap)
    table = Table(protocol, columns, cells, list(against or others))
    for row in rows:
        _explain_gaps(table, row)
    return table


def _columns(rows: Sequence[Row], datasets: Sequence[str], task: str | None) -> list[Column]:
    """Those of the user's results; and the board's, for the datasets that no result is of."""
    own, on_board = (
        list(dict.fromkeys(run.column for row in rows if row.on_board == which for run in row.runs))
        for which in (False, True)
    )
    on_board = [column for column in on_board if not column.uncut]
    columns = [] if datasets else own or on_board
    pinned = {f"{each.name}@{each.version}": each.digest for each in catalog.listings()} if datasets else {}
    for name in datasets:
        found = [
            [c for c in some if name == c.dataset or pinned.get(name) == c.digest] for some in (own, on_board)
        ]
        if not any(found):
            require_known("dataset of these methods", name, dict.fromkeys(c.dataset for c in own + on_board))
        columns += found[0] or found[1]
    columns = [column for column in dict.fromkeys(columns) if task in (None, column.task)]
    order = list(dict.fromkeys(column.digest for column in columns))
    tasks = list(dict.fromkeys([*TASKS, *(column.task for column in columns)]))
    return sorted(
        columns, key=lambda c: (order.index(c.digest), c.uncut, c.version or 0, tasks.index(c.task))
    )


def _explain_gaps(table: Table, row: Row) -> None:
    elsewhere = {(run.column.dataset, run.column.task): run.column for run in row.runs}
    lacking = []
    for column in (column for column in table.columns if column not in table.cells[row.method]):
        where = f"{table.heading(column)} {column.task}"
        if other := elsewhere.get((column.dataset, column.task)):
            cause = "version of search" if other.uncut == column.uncut else "hypergraph, cut or uncut"
            cause = cause if other.digest == column.digest else "digest"
            note(f"{row.method} is not compared on {where}: its score is of another {cause}.")
        else:
            lacking.append(where)
    if lacking and row.on_board:
        note(
            f"The board has no {table.protocol} score of {row.method} on {', '.join(lacking)}. "
            "For a built-in method, `hyperbench run --out` makes results to give in its place."
        )
