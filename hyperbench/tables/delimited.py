"""The one CSV parser, for people's tables and publishers' dumps alike."""

from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.csv

from hyperbench.tables.dialect import MAX_LINE, Dialect


def read_rows(
    source: Any,
    dialect: Dialect,
    on_ragged: Callable[[pyarrow.csv.InvalidRow], str] | None = None,
    kind: pa.DataType | None = None,
    block_size: int = 2 * MAX_LINE,
) -> pa.RecordBatchReader:
    """The columns in `dialect.names` of a path or binary stream, as text or else as `kind`.

    `on_ragged` answers "skip" or "error" to a row of another width. No row may exceed `block_size` bytes.
    """
    places = [str(at) for at in range(dialect.width)]
    types = {places[at]: kind or pa.string() for at in dialect.names}
    return pyarrow.csv.open_csv(
        source,
        pyarrow.csv.ReadOptions(
            use_threads=False, block_size=block_size, skip_rows=dialect.skip, column_names=places
        ),
        pyarrow.csv.ParseOptions(
            delimiter=dialect.separator,
            quote_char=dialect.quoted and '"',
            newlines_in_values=dialect.quoted,
            invalid_row_handler=on_ragged,
        ),
        pyarrow.csv.ConvertOptions(column_types=types, include_columns=list(types), null_values=[]),
    )
