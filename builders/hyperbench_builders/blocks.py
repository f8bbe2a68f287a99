"""Cutting a stream into blocks of whole records, which threads then turn into Arrow tables."""

import codecs
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hyperbench.errors import HyperbenchError
from hyperbench_builders.inputs import Member

MAX_RECORD = 64 << 20
INCOMPLETE = "incomplete or invalid record"
"""The fault that means a truncated file when the last record has it and no line end follows."""

LF, CR = b"\n\r"
_SLACK = 1 << 16


@dataclass(frozen=True)
class Block:
    data: np.ndarray
    """The bytes."""
    rows: pa.Table
    """Binary columns, and `position`: the record's number in the block."""
    starts: Callable[[], np.ndarray]
    """Where in `data` each record starts. Asked for only to report a fault."""
    rejected: list[int] = field(default_factory=list)
    """Positions of the records that gave no row."""


Blocks = Iterator[Callable[[], Block]]
"""What a format yields: work for other threads."""


def too_long(member: Member) -> HyperbenchError:
    return HyperbenchError(
        f"{member.path} has a record of over {MAX_RECORD >> 20} MB. Check that it is the right kind of file."
    )


def pieces(member: Member, size: int, *, whole_lines: bool = True) -> Iterator[tuple[np.ndarray, bool]]:
    """About `size` writable bytes at a time, and whether nothing but white space follows them."""
    stream = member.stream
    if stream.peek(3).startswith(codecs.BOM_UTF8):
        stream.read(3)
    last = not stream.peek(1)
    while not last:
        data = np.empty(size + _SLACK, np.uint8)
        count = stream.readinto(data[:size].data)
        rest = stream.readline(MAX_RECORD) if whole_lines else b""
        while len(rest) < MAX_RECORD and (ahead := stream.peek(1)).isspace():
            rest += stream.read(len(ahead))
        if len(rest) >= MAX_RECORD:
            raise too_long(member)
        if whole_lines and not rest.endswith(b"\n"):
            rest += stream.readline(MAX_RECORD)
        if len(rest) > _SLACK:
            data = np.resize(data, count + len(rest))
        data[count : count + len(rest)] = np.frombuffer(rest, np.uint8)
        last = not stream.peek(1)
        yield data[: count + len(rest)], last


def line_starts(data: np.ndarray) -> np.ndarray:
    starts = np.concatenate([[0], np.flatnonzero(data == LF) + 1])
    return starts[starts < len(data)]


def records(data: np.ndarray, starts: np.ndarray) -> Block:
    """The column `record`: the bytes from each start to the next, uncopied. Blank ones are left out."""
    column = _slices(data, starts)
    rows = pa.table({"record": column.view(pa.binary()), "position": np.arange(len(starts))})
    blank = pc.ascii_is_space(column)
    return Block(data, rows.filter(pc.invert(blank)) if blank.true_count else rows, lambda: starts)


def _slices(data: np.ndarray, starts: np.ndarray) -> pa.StringArray:
    offsets = np.append(starts, len(data)).astype(np.int32)
    return pa.StringArray.from_buffers(len(starts), pa.py_buffer(offsets), pa.py_buffer(data))


def lines(member: Member, size: int) -> Blocks:
    """A `record` on each line."""
    return (partial(_lines, data) for data, _ in pieces(member, size))


def _lines(data: np.ndarray) -> Block:
    return records(data, line_starts(data))


def paragraphs(member: Member, size: int) -> Blocks:
    """A `record` between blank lines."""
    carried = np.empty(0, np.uint8)
    for piece, last in pieces(member, size):
        data = np.concatenate([carried, piece])
        starts = line_starts(data)
        blank = pc.ascii_is_space(_slices(data, starts)).to_numpy(zero_copy_only=False)
        starts = np.concatenate([[0], starts[1:][blank[:-1] & ~blank[1:]]])
        if not last:
            data, carried, starts = data[: starts[-1]], data[starts[-1] :], starts[:-1]
        if len(carried) > MAX_RECORD:
            raise too_long(member)
        yield partial(records, data, starts)


@dataclass(frozen=True)
class Delimited:
    """Lines of `width` fields, of which `columns` names the wanted ones by their place."""

    width: int
    columns: Mapping[str, int]
    delimiter: str = "\t"
    quoted: bool = False
    header_lines: int = 0

    def __call__(self, member: Member, size: int) -> Blocks:
        for number, (data, _) in enumerate(pieces(member, size)):
            if number == 0 and self.header_lines:
                head = data[: np.append(line_starts(data), len(data))[self.header_lines]]
                head[head != LF] = CR  # Blank lines now, so that the others keep their numbers.
            yield partial(self._parse, member.path, data)

    def _parse(self, path: str, data: np.ndarray) -> Block:
        names = [str(place) for place in range(self.width)]
        wanted = [names[place] for place in self.columns.values()]
        rejected: list[int] = []

        def reject(row: pyarrow.csv.InvalidRow) -> str:
            rejected.append(row.number - 1)
            return "skip"

        def starts() -> np.ndarray:
            starts = line_starts(data)
            return starts[(data[starts] != LF) & (data[starts] != CR)]

        try:
            rows = pyarrow.csv.read_csv(
                pa.BufferReader(pa.py_buffer(data)),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2 << 20),
                pyarrow.csv.ParseOptions(
                    delimiter=self.delimiter, quote_char=self.quoted and '"', invalid_row_handler=reject
                ),
                pyarrow.csv.ConvertOptions(
                    include_columns=wanted, column_types=dict.fromkeys(wanted, pa.binary())
                ),
            )
        except pa.ArrowInvalid as error:
            reason = ascii(str(error)[:80])
            raise HyperbenchError(f"Cannot read {path} ({reason}). Download or copy it again.") from None
        positions = np.arange(len(rows) + len(rejected), dtype=np.int32)
        if rejected:
            positions = np.delete(positions, rejected)
        rows = rows.rename_columns(list(self.columns)).append_column("position", pa.array(positions))
        return Block(data, rows, starts, rejected)
