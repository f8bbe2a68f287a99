"""Cutting a stream into blocks of whole records, which threads then turn into Arrow tables."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hyperbench.errors import HyperbenchError
from hyperbench.hypergraph import chunks
from hyperbench.tables.delimited import read_rows
from hyperbench.tables.dialect import Dialect
from hyperbench_builders.readers.containers import Member, truncated

MAX_RECORD = 64 << 20
INCOMPLETE = "incomplete or invalid record"
"""The fault that means a truncated file when the last record has it and no line end follows."""

LF, CR = b"\n\r"
_CACHED = 1 << 18


@dataclass(frozen=True)
class Block:
    rows: pa.Table
    """Columns of text, and `position`: the record's number in the block."""
    lines: np.ndarray
    """Where each line starts in the block's bytes."""
    starts: np.ndarray
    """Where each record starts."""
    rejected: Sequence[int] = ()
    """Positions of the records that gave no row."""


Bytes = bytes | memoryview
Parse = Callable[[Bytes], Block]
"""Raises `ArrowInvalid` if the bytes are not UTF-8."""
Blocks = Iterator[tuple[Bytes, Parse]]
"""What a format yields: bytes, and the function that another thread parses them with."""


def require_short(member: Member, record: bytes) -> bytes:
    if len(record) > MAX_RECORD:
        raise HyperbenchError(
            f"{member.path} has a record of over {MAX_RECORD >> 20} MB. Check that it is the right file."
        )
    return record


def whole_lines(member: Member, size: int) -> Iterator[memoryview]:
    """In buffers from Arrow's pool, which reuses them. Fresh pages are as dear as parsing them."""
    while member.stream.peek(1):
        buffer = pa.allocate_buffer(size + _CACHED, resizable=True)
        count = member.stream.readinto(memoryview(buffer)[:size])
        rest = require_short(member, member.stream.readline(MAX_RECORD + 1))
        buffer.resize(count + len(rest))
        data = memoryview(buffer).cast("B")
        data[count:] = rest
        yield data


def whole_records(
    member: Member, size: int, find_starts: Callable[[bytes], np.ndarray]
) -> Iterator[tuple[bytes, np.ndarray]]:
    """About `size` bytes at a time, and where their records start."""
    carried = b""
    while piece := member.stream.read(size):
        data = carried + piece
        starts = find_starts(data)
        if member.stream.peek(1):  # The last record may go on.
            end = starts[-1] if len(starts) > 1 else 0
            data, carried, starts = data[:end], require_short(member, data[end:]), starts[:-1]
        if data:
            yield data, starts


def line_starts(data: Bytes) -> np.ndarray:
    codes = np.frombuffer(data, np.uint8)[:-1]
    found = [np.flatnonzero(codes[part] == LF) + (part.start + 1) for part in chunks(len(codes), _CACHED)]
    return np.concatenate([[0], *found])


def _slices(data: Bytes, starts: np.ndarray) -> pa.Array:
    offsets = np.append(starts, len(data)).astype(np.int32)
    return pa.Array.from_buffers(pa.binary(), len(starts), [None, pa.py_buffer(offsets), pa.py_buffer(data)])


def records(data: Bytes, starts: np.ndarray | None = None) -> Block:
    """The text from each of `starts` to the next as a `record`; by default, each line."""
    lines = line_starts(data)
    starts = lines if starts is None else starts
    text = _slices(data, starts).cast(pa.string())
    return Block(pa.table({"record": text, "position": np.arange(len(starts))}), lines, starts)


def paragraphs(member: Member, size: int) -> Blocks:
    """A `record` between blank lines."""

    def find_starts(data: bytes) -> np.ndarray:
        lines = line_starts(data)
        blank = np.asarray(pc.ascii_is_space(_slices(data, lines).view(pa.string())))
        return np.append(0, lines[1:][blank[:-1] & ~blank[1:]])

    for data, starts in whole_records(member, size, find_starts):
        yield data, partial(records, starts=starts)


def delimited(dialect: Dialect, member: Member, size: int) -> Blocks:
    """The columns that `dialect` names. Lines of another width are rejected."""
    for number, data in enumerate(whole_lines(member, size)):
        if number == 0 and (skip := dialect.skip):  # Blank lines instead, so the others keep their numbers.
            data = memoryview(b"\n" * skip + b"".join(bytes(data).split(b"\n", skip)[skip:]))
        yield data, partial(_cells, replace(dialect, skip=0), member.path)


def _cells(dialect: Dialect, path: str, data: Bytes) -> Block:
    rejected: list[int] = []

    def reject(row: Any) -> str:
        rejected.append(row.number - 1)
        return "skip"

    lines = records(data).lines  # This decodes whole lines, as `reject` needs.
    try:
        rows = read_rows(pa.BufferReader(data), dialect, reject, block_size=1 << 20).read_all()
    except pa.ArrowInvalid as error:
        raise truncated(path, ascii(str(error)[:80])) from None
    positions = np.delete(np.arange(len(rows) + len(rejected)), rejected)
    rows = rows.rename_columns(list(dialect.names.values())).append_column("position", pa.array(positions))
    firsts = np.frombuffer(data, np.uint8)[lines]
    return Block(rows, lines, lines[(firsts != LF) & (firsts != CR)], rejected)
