"""Opening a user's table that has a row for a node: its labels, its features or its text."""

from hyperbench.errors import HyperbenchError
from hyperbench.tables.dialect import MissingColumns
from hyperbench.tables.reader import Table, open_headerless, open_table
from hyperbench_builders.readers.own_files import OwnFile
from hyperbench_builders.steps.options import OwnOptions


def node_table(file: OwnFile, options: OwnOptions, **wanted: str) -> tuple[Table, list[int]]:
    """The table, and its columns of ids and of `wanted`, which maps a default name to the user's.

    With `--no-header`, the table may still have a header with the default names.
    """
    if not file.is_text() and not file.head().startswith(b"PAR1"):
        raise HyperbenchError(
            f"{file.origin} is not a CSV, TSV or Parquet table. Labels and text must be one, with a column "
            "of node ids. Features may also be a matrix: .npy, .npz, .pt, .mtx or .mat."
        )
    columns = {"node": options.node_column, **wanted}
    header = [name if options.header or not name.isdigit() else default for default, name in columns.items()]
    # What `embed` wrote has its ids under this name.
    headers = [header, ["source_id", *header[1:]]]
    try:
        table = open_table(file.path, *headers, origin=file.origin)
        if "source_id" in table.names and not table.has(header[0]):
            header = headers[1]
        return table, [table.column(name) for name in header]
    except MissingColumns as error:
        if options.header:
            raise HyperbenchError(f"{error} If it has no header, pass --no-header.") from None
    table = open_headerless(file.path, file.origin)
    places = [table.numbered(name, at, default) for at, (default, name) in enumerate(columns.items(), 1)]
    if len(set(places)) < len(places):
        raise HyperbenchError(
            f"Column {places[0] + 1} of {file.origin} has two uses. Give the file a header."
        )
    return table, places
