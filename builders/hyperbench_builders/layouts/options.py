"""How a user says what a file's content cannot."""

from typing import Literal, Self

from pydantic import Field, model_validator

from hyperbench.tables.dialect import column_name
from hyperbench_builders.steps.options import OwnOptions, added


class LayoutOptions(OwnOptions):
    hyperedge_column: str = Field("hyperedge", description="The column of hyperedge ids.")
    layout: Literal["auto", "table", "lines", "named", "hmetis", "matrix", "index"] = added(
        "auto",
        "For a file that can be read in two ways. lines: a hyperedge a line. named: the same, after its "
        "name. index: PyG's.",
    )
    transpose: bool = added(False, "Swap nodes and hyperedges, as for a matrix whose rows are hyperedges.")
    variable: str | None = added(None, "The array to read, in a file that has several.")
    split_nodes: str | None = added(None, "Cells list nodes with this between them; '' if none does.")
    split_hyperedges: str | None = added(None, "Likewise for cells that list hyperedges.")

    @model_validator(mode="after")
    def _two_columns(self) -> Self:
        if column_name(self.node_column) == column_name(self.hyperedge_column):
            raise ValueError("nodes and hyperedges need a column each")
        return self
