"""Streaming the columns of a table that a builder hands over, in memory or as a Parquet file."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

TEXT_COLUMNS = ("title", "abstract", "text")


def column_names(table: pa.Table | Path) -> list[str]:
    return (pq.read_schema(table) if isinstance(table, Path) else table.schema).names


def batches_of(table: pa.Table | Path, columns: Sequence[str], rows: int) -> Iterator[pa.RecordBatch]:
    """Those of `columns` that the table has, as text, up to `rows` at a time."""
    schema = pa.schema((name, pa.large_string()) for name in columns if name in column_names(table))
    if isinstance(table, Path):
        with pq.ParquetFile(table, buffer_size=1 << 20, pre_buffer=False) as file:
            yield from (batch.cast(schema) for batch in file.iter_batches(rows, columns=schema.names))
    else:
        yield from (batch.cast(schema) for batch in table.select(schema.names).to_batches(rows))


def texts_of(table: pa.Table | Path, columns: Sequence[str], rows: int) -> Iterator[pa.Array]:
    """Each row's cells under those of `columns` that the table has, a line each."""
    newline = pa.scalar("\n", pa.large_string())
    for batch in batches_of(table, columns, rows):
        joined = pc.binary_join_element_wise(*batch.columns, newline, null_handling="replace")
        yield pc.ascii_trim(joined, "\n")
