"""The one reader of people's tables: CSV, TSV and their kin in UTF-8 (gzipped or not), and Parquet.

Rows stream through Arrow. Cells of a text file stay text until they are asked for as numbers, so that `007`
and `NA` survive as ids. Columns are addressed by their position in `Table.names`.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial, reduce
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hyperbench.errors import HyperbenchError
from hyperbench.tables.delimited import read_rows
from hyperbench.tables.dialect import Dialect, column_name, find_dialect, headerless_dialect, missing_columns

_BATCH_VALUES = 2**21
_ROW_LABELS = ("index", "idx", "unnamed:_0", "__index_level_0__")
_FLOAT = r"^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf(inity)?)$"
_GROUPED = r"^[-+]?[1-9]\d{0,2},\d{3}$"
"""A number whose comma may mark decimals or thousands."""


@dataclass(eq=False)
class Table:
    origin: str
    names: list[str]
    """As `column_name` spells them; empty text for a column with none."""
    batches: Callable[[], Iterator[pa.RecordBatch]]
    """Reads the rows, from the top."""
    metadata: dict[bytes, bytes] = field(default_factory=dict)
    _marks: set[str] = field(default_factory=set)
    """The decimal marks met so far."""

    def column(self, name: str) -> int:
        name = column_name(name)
        if name not in self.names:
            raise missing_columns(self.origin, [name], self.names)
        if self.names.count(name) > 1:
            raise HyperbenchError(f"{self.origin} has two columns named {name!r}. Remove or rename one.")
        return self.names.index(name)

    def has(self, name: str) -> bool:
        return column_name(name) in self.names

    def numbered(self, choice: str, usual: int, kind: str) -> int:
        """Without a header: the column whose number, from 1, is `choice`; `usual` if that is still `kind`."""
        number = str(usual) if choice == kind else choice
        if not (number.isdecimal() and 1 <= int(number) <= len(self.names)):
            raise HyperbenchError(
                f"{self.origin} has no column {number}: without a header, its columns are numbered from 1 to "
                f"{len(self.names)}. Check the file and --{kind}-column."
            )
        return int(number) - 1

    def holds_words(self, batch: pa.RecordBatch, column: int) -> bool:
        """Whether most of its filled cells are not numbers."""
        if not _is_text(batch[column].type):
            return False
        cells = pc.replace_substring(self.text(batch, column, lines=True), ",", ".")
        numbers = pc.match_substring_regex(cells, _FLOAT, ignore_case=True)
        return numbers.false_count > numbers.true_count

    def row_labels(self) -> list[int]:
        """The columns that look like a data frame's saved index."""
        unnamed_first = [0] if not self.names[0] and any(self.names) else []
        return unnamed_first + [at for at, name in enumerate(self.names) if name in _ROW_LABELS]

    def text(self, batch: pa.RecordBatch, column: int, *, lines: bool = False) -> pa.Array:
        """The cells without surrounding space; null where empty. Only with `lines` may one have several."""
        cells = batch[column]
        if pa.types.is_floating(cells.type):  # As pandas stores whole numbers that have gaps.
            cells = pc.if_else(pc.is_nan(cells), None, cells)
            if pc.all(pc.equal(cells, pc.floor(cells))).as_py():
                with _reporting(self.origin):
                    cells = cells.cast(pa.int64())
        with _reporting(self.origin):
            cells = pc.utf8_trim_whitespace(cells.cast(pa.string()))
        if not lines and b"\n" in (cells.buffers()[2] or pa.py_buffer(b"")).to_pybytes():
            raise _unclosed(self.origin, cells.filter(pc.match_substring(cells, "\n"))[0].as_py())
        return pc.if_else(pc.equal(cells, ""), None, cells)

    def numbers(self, batch: pa.RecordBatch, columns: Sequence[int], dtype: type = np.float32) -> np.ndarray:
        """Rows x values. A column of lists gives several values, and a null gives NaN."""
        if all(_is_text(batch[column].type) for column in columns):
            return self._parse(batch, columns, dtype).reshape(len(columns), len(batch)).T
        return np.concatenate([self._values(batch, column, dtype) for column in columns]).T

    def matrix(self, columns: Sequence[int], key: int | None, file: IO[bytes]) -> tuple[np.ndarray, Any]:
        """All `numbers`, written to the empty `file` and mapped from it, and the `key` column's text."""
        if not columns:
            raise HyperbenchError(f"{self.origin} has no columns of numbers.")
        keys, widths, count = [], set(), 0
        for batch in self.batches():
            block = self.numbers(batch, columns)
            file.write(np.ascontiguousarray(block).data)
            widths.add(block.shape[1])
            count += len(block)
            if key is not None:
                keys.append(self.text(batch, key))
        if len(widths) != 1 or 0 in widths:
            raise HyperbenchError(f"{self.origin} has {'rows of unequal length' if count else 'no rows'}.")
        file.flush()
        values = np.memmap(file, np.float32, "r", shape=(count, *widths))
        return np.asarray(values), pa.chunked_array(keys, pa.string())

    def value_names(self, columns: Sequence[int]) -> list[str]:
        """A name for each of a row's `numbers`: a column of lists gives its name to several."""
        batch, names = next(self.batches(), None), []
        for at in columns:
            nested = batch is not None and pa.types.is_nested(batch[at].type)
            names += [self.names[at]] * (self.numbers(batch[:1], [at]).shape[1] if batch and nested else 1)
        return names

    def _values(self, batch: pa.RecordBatch, column: int, dtype: type) -> np.ndarray:
        """Values x rows."""
        cells, width = batch[column], 1
        if _is_text(cells.type):
            return self._parse(batch, [column], dtype)[None]
        with _reporting(self.origin):
            if pa.types.is_nested(cells.type):
                lengths = pc.min_max(pc.list_value_length(cells).fill_null(0))
                if lengths["min"] != lengths["max"]:
                    raise HyperbenchError(
                        f"{self.origin} has rows of unequal length in {self.names[column]!r}."
                    )
                cells, width = cells.flatten(), lengths["max"].as_py()
            cells = cells.cast(pa.from_numpy_dtype(dtype), safe=False)
        return cells.to_numpy(zero_copy_only=False).reshape(len(batch), width).T

    def _parse(self, batch: pa.RecordBatch, columns: Sequence[int], dtype: type) -> np.ndarray:
        """The columns' text as numbers, one column after another."""
        kind = pa.from_numpy_dtype(dtype)
        cells = pa.chunked_array([batch[column].cast(pa.string()) for column in columns])
        if "," in self._marks or (plain := _cast(cells, kind)) is None:
            return self._parse_untidy(pc.utf8_trim_whitespace(cells), columns, kind)
        if "." not in self._marks and pc.any(pc.match_substring(cells, ".")).as_py():
            self._marks.add(".")
        return plain

    def _parse_untidy(self, cells: pa.ChunkedArray, columns: Sequence[int], kind: pa.DataType) -> np.ndarray:
        def fault(at: int, cause: str) -> HyperbenchError:
            column = columns[at * len(columns) // len(cells)]
            place = repr(self.names[column]) if self.names[column] else column + 1
            return HyperbenchError(
                f"{self.origin} has {cells[at].as_py()[:40]!r} in column {place}, {cause}."
            )

        plain = pc.replace_substring(cells, ",", ".")
        values = _cast(plain, kind)
        if values is None:
            first = pc.index(pc.match_substring_regex(plain, _FLOAT, ignore_case=True), False).as_py()
            raise fault(first, "where a number belongs. Give plain numbers, or remove the row or the column")
        commas = pc.match_substring(cells, ",")
        if pc.any(pc.match_substring(cells, ".")).as_py():
            self._marks.add(".")
        if (first := pc.index(commas, True).as_py()) >= 0:
            doubtful = pc.all(pc.match_substring_regex(cells.filter(commas), _GROUPED)).as_py()
            if doubtful and "," not in self._marks:
                raise fault(first, "whose comma may mark decimals or thousands. Save with decimal points")
            self._marks.add(",")
        if len(self._marks) > 1:
            raise HyperbenchError(f"{self.origin} mixes commas and points in its numbers. Use points only.")
        return values


def open_table(path: Path, *headers: Sequence[str], numeric: bool = False, origin: str = "") -> Table:
    """The table in `path`, whose header has all the names of one of `headers`.

    With `numeric`, rows of numbers under any header or none will also do. Messages call the file `origin`.
    """
    wanted = [list(map(column_name, header)) for header in headers]
    return _open(path, origin, partial(find_dialect, headers=wanted, numeric=numeric))


def open_headerless(path: Path, origin: str = "") -> Table:
    """The table in `path`, whose first line is a row. Address its columns with `Table.numbered`."""
    return _open(path, origin, headerless_dialect)


def _open(path: Path, origin: str, find: Callable[[IO[bytes], str], Dialect]) -> Table:
    if not path.is_file():
        raise HyperbenchError(f"There is no file {path}. Check the path.")
    origin = origin or str(path)
    with _reporting(origin), path.open("rb") as file:
        if file.read(4) == b"PAR1":
            return _open_parquet(path, origin)
        dialect = find(pa.input_stream(path), origin)
    return Table(origin, list(dialect.names.values()), partial(_text_batches, path, origin, dialect))


def table_of(frame: Any) -> Table:
    """From an Arrow table, or a pandas frame, whose index becomes a column."""
    with _reporting("The table"):
        if not isinstance(frame, pa.Table):
            frame = pa.Table.from_pandas(frame.rename(columns=str), preserve_index=True)
    names = list(map(column_name, frame.column_names))
    return Table("The table", names, lambda: filter(len, frame.to_batches(2**14)))


def _open_parquet(path: Path, origin: str) -> Table:
    schema = pq.read_schema(path)
    # pandas stores an evenly spaced index in the metadata instead of a column.
    indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    spans = [index for index in indexes if isinstance(index, dict)]
    spans = [span for span in spans if span["name"] or (span["start"], span["step"]) != (0, 1)]

    def batches() -> Iterator[pa.RecordBatch]:
        with _reporting(origin), pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            size = 2**14 if any(map(pa.types.is_nested, schema.types)) else _BATCH_VALUES // len(schema)
            start = 0
            for batch in filter(len, file.iter_batches(max(size, 1))):
                rows = np.arange(start, start := start + len(batch))
                for span in spans:
                    batch = batch.append_column("", pa.array(span["start"] + span["step"] * rows))
                yield batch

    names = [*schema.names, *(str(span["name"] or "index") for span in spans)]
    return Table(origin, list(map(column_name, names)), batches, schema.metadata or {})


def _text_batches(path: Path, origin: str, dialect: Dialect) -> Iterator[pa.RecordBatch]:
    """Without blank rows, or repeats of the header where files were joined."""
    ragged: list[Any] = []

    def on_ragged(row: Any) -> str:
        if not row.text.replace(dialect.separator, "").strip():
            return "skip"
        ragged.append(row)
        return "error"

    with _reporting(origin, ragged), read_rows(path, dialect, on_ragged) as reader:
        for batch in filter(len, reader):
            if open_cells := [text for cells in batch.columns if (text := cells[-1].as_py()).endswith("\n")]:
                raise _unclosed(origin, open_cells[0])
            batch = _without(_without(batch, [""] * len(dialect.names)), list(dialect.names.values()))
            if len(batch):
                yield batch


def _without(batch: pa.RecordBatch, names: list[str]) -> pa.RecordBatch:
    """`batch` less the rows whose cells spell `names`."""
    matches = []
    for cells, name in zip(batch.columns, names, strict=True):
        spelling = "[ _-]".join(map(re.escape, name.split("_")))
        matches.append(pc.match_substring_regex(cells, f"^[\\s\ufeff]*{spelling}\\s*$", ignore_case=True))
        if not pc.any(matches[-1]).as_py():
            return batch
    return batch.filter(pc.invert(reduce(pc.and_, matches)))


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string())


def _cast(cells: Any, kind: pa.DataType) -> np.ndarray | None:
    try:
        return cells.cast(kind).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _unclosed(origin: object, cell: str) -> HyperbenchError:
    return HyperbenchError(f"{origin} has a line break in the cell {cell[:40]!r}. Close or remove its quote.")


@contextmanager
def _reporting(origin: object, ragged: Sequence[Any] = ()) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, UnicodeError, OSError) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        if ragged:
            row = ragged[0]
            cause = f"has {row.actual_columns} cells instead of {row.expected_columns} in the row"
            fix = "Mend or remove it, or check that the file is complete"
            raise HyperbenchError(f"{origin} {cause} {row.text[:60]!r}. {fix}.") from None
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            raise HyperbenchError(f"{origin} is not UTF-8 text. Save it as UTF-8 CSV, or Parquet.") from None
        raise HyperbenchError(f"{origin} is damaged, or has a column of the wrong type: {error}") from None
