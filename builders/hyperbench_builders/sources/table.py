"""A user's own hypergraph, from tables with a row for each incidence. Ids are text."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field, model_validator

from hyperbench.building.source import Builder, Job, Source
from hyperbench.support.progress import progress
from hyperbench.tables.dialect import column_name
from hyperbench_builders.steps.node_tables import TERMS, OwnOptions, finish, tables
from hyperbench_builders.steps.scan import Tally, report
from hyperbench_builders.steps.workspace import Staging, stage_in, write_part

_COLUMNS = ("node", "hyperedge")


class TableOptions(OwnOptions):
    hyperedge_column: str = Field("hyperedge", description="The column of hyperedge ids.")

    @model_validator(mode="after")
    def _two_columns(self) -> Self:
        if column_name(self.node_column) == column_name(self.hyperedge_column):
            raise ValueError("nodes and hyperedges need a column each")
        return self


def read(job: Job, options: TableOptions) -> Source:
    with stage_in(job) as staging:
        tally = Tally(**staging.stage("incidences", partial(_stage_incidences, staging, options)))
        report(staging, "incidences", tally)
        staging.view("incidences", sorted(staging.folder("incidences").glob("*.parquet")))
        incidences = "SELECT node, hyperedge FROM incidences"
        return finish(staging, options, nodes=incidences, labels=None, incidences=incidences)


def _stage_incidences(staging: Staging, options: TableOptions, folder: Path) -> dict:
    tally = Tally()
    with progress("Reading incidences", None):
        for number, part in enumerate(_incidences(staging, options, tally)):
            write_part(part, folder / f"{number:08}.parquet")
    return tally.model_dump()


def _incidences(staging: Staging, options: TableOptions, tally: Tally) -> Iterator[pa.Table]:
    """The rows with both ids. The others are malformed: an empty cell never becomes an id."""
    header = options.node_column, options.hyperedge_column
    yield pa.schema(dict.fromkeys(_COLUMNS, pa.string())).empty_table()
    for table in tables(staging, staging.job.paths, header):
        columns, before = [table.column(name) for name in header], 0
        for batch in table.batches():
            rows = pa.table([table.text(batch, column) for column in columns], _COLUMNS)
            whole = rows.drop_null()
            examples = [
                f"{table.origin}, data row {before + row + 1}: no {name} id"
                for name in _COLUMNS
                for row in pc.indices_nonzero(rows[name].is_null())[:5].to_pylist()
            ]
            tally.add(Tally(records=len(rows), malformed=len(rows) - len(whole), examples=examples))
            before += len(rows)
            yield whole


BUILDER = Builder(
    "Your own hypergraph, from CSV, TSV or Parquet tables of incidences.", read, TERMS, TableOptions
)
