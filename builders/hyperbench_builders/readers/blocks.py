"""Cutting a stream into blocks of whole records, which threads then turn into Arrow tables."""

import codecs
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hyperbench.errors import HyperbenchError
from hyperbench.hypergraph import chunks
from hyperbench_builders.readers.containers import Member

MAX_RECORD = 64 << 20
INCOMPLETE = "incomplete or invalid record"
"""The fault that means a truncated file when the last record has it and no line end follows."""

LF, CR = b"\n\r"
_SLACK = 1 << 16
_CACHED = 1 << 18


@dataclass(frozen=True)
class Block:
    data: np.ndarray
    """The bytes."""
    rows: pa.Table
    """Columns with bytes for text, and `position`: the record's number in the block."""
    starts: Callable[[], np.ndarray]
    """Where in `data` each record starts. Asked for only to report a fault."""
    rejected: list[int] = field(default_factory=list)
    """Positions of the records that gave no row."""
    lines: int | None = None
    """How many lines `data` holds, if parsing found that out."""


Blocks = Iterator[Callable[[], Block]]
"""What a format yields: work for other threads."""


def too_long(member: Member) -> HyperbenchError:
    return HyperbenchError(
        f"{member.path} has a record of over {MAX_RECORD >> 20} MB. Check that it is the right kind of file."
    )


def allocate(size: int) -> np.ndarray:
    """Bytes from Arrow's pool, which reuses them. NumPy's are fresh pages, as dear as parsing them."""
    return np.frombuffer(pa.allocate_buffer(size), np.uint8)


def pieces(member: Member, size: int, *, whole_lines: bool = True) -> Iterator[tuple[np.ndarray, bool]]:
    """About `size` writable bytes at a time, and whether nothing but white space follows them."""
    stream = member.stream
    if stream.peek(3).startswith(codecs.BOM_UTF8):
        stream.read(3)
    last = not stream.peek(1)
    while not last:
        data = allocate(size + _SLACK)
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
    found = [np.flatnonzero(data[part] == LF) + (part.start + 1) for part in chunks(len(data), _CACHED)]
    starts = np.concatenate([[0], *found]).astype(np.int64)
    return starts[starts < len(data)]


def count_lines(data: np.ndarray) -> int:
    return sum(int(np.count_nonzero(data[part] == LF)) for part in chunks(len(data), _CACHED))


def _paragraphs(data: np.ndarray, starts: np.ndarray) -> Block:
    rows = pa.table({"record": _slices(data, starts).view(pa.binary()), "position": np.arange(len(starts))})
    return Block(data, rows, lambda: starts)


def _slices(data: np.ndarray, starts: np.ndarray) -> pa.StringArray:
    offsets = np.append(starts, len(data)).astype(np.int32)
    return pa.StringArray.from_buffers(len(starts), pa.py_buffer(offsets), pa.py_buffer(data))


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
        yield partial(_paragraphs, data, starts)


@dataclass(frozen=True)
class Delimited:
    """Lines of `width` fields, of which `columns` names the wanted ones by their place."""

    width: int
    columns: Mapping[str, int]
    delimiter: str = "\t"
    quoted: bool = False
    header_lines: int = 0
    integers: Collection[str] = ()
    """Columns that are int64 where a whole block allows it, else text. With any, empty fields are NULL."""

    def __call__(self, member: Member, size: int) -> Blocks:
        for number, (data, _) in enumerate(pieces(member, size)):
            if number == 0 and self.header_lines:
                head = data[: np.append(line_starts(data), len(data))[self.header_lines]]
                head[head != LF] = CR  # Blank lines now, so that the others keep their numbers.
            yield partial(self._block, member.path, data)

    def _block(self, path: str, data: np.ndarray) -> Block:
        try:
            _slices(data, np.zeros(1)).validate(full=True)
        except pa.ArrowInvalid:  # Arrow cannot hand a line that is not UTF-8 to `reject`: make it one field.
            for line in np.split(data, line_starts(data)[1:]):
                if line.tobytes().decode(errors="ignore").encode() != line.tobytes():
                    line[line != LF] = ord("?")
        return self._parse(path, data, self.integers)

    def _parse(self, path: str, data: np.ndarray, integers: Collection[str]) -> Block:
        names = [str(place) for place in range(self.width)]
        types = {
            names[at]: pa.int64() if name in integers else pa.binary() for name, at in self.columns.items()
        }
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
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 20),
                pyarrow.csv.ParseOptions(
                    delimiter=self.delimiter, quote_char=self.quoted and '"', invalid_row_handler=reject
                ),
                pyarrow.csv.ConvertOptions(
                    include_columns=list(types),
                    column_types=types,
                    null_values=[""],
                    strings_can_be_null=bool(self.integers),
                ),
            )
        except pa.ArrowInvalid as error:
            if integers:
                return self._parse(path, data, ())
            reason = ascii(str(error)[:80])
            raise HyperbenchError(f"Cannot read {path} ({reason}). Download or copy it again.") from None
        positions = np.arange(len(rows) + len(rejected), dtype=np.int32)
        if rejected:
            positions = np.delete(positions, rejected)
        rows = rows.rename_columns(list(self.columns)).append_column("position", pa.array(positions))
        return Block(data, rows, starts, rejected)
