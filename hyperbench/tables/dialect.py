"""Finding the separator, the header and the first row of a delimited text file from its first lines."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO

from hyperbench.errors import HyperbenchError

SEPARATORS = "\t;|, "
"""By precedence: commas and spaces also turn up inside cells."""
MAX_LINE = 2**22
MAX_COLUMNS = 2**15
COMMENT = r"^([#%]([\s#%]|$)|sep=.\s*$)"
"""A comment, unlike a line that opens with the id #tag; or the line that tells Excel the separator."""
_SAMPLE_LINES = 200
_NUMBER = re.compile(r"[-+]?([\d.,]*\d[.,]?([eE][-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)

Line = tuple[int, list[str]]
"""The number of lines before a row, and its cells."""


@dataclass(frozen=True)
class Dialect:
    separator: str
    width: int
    names: dict[int, str]
    """By position, for the columns in use; empty text for one with no name."""
    skip: int = 0
    """Lines before the first row of data."""
    quoted: bool = True
    """Whether a cell may stand in double quotes. If not, they are letters like any other."""


class MissingColumns(HyperbenchError):
    """A table lacks a header with the wanted names."""

    seen: list[str]


def column_name(text: str) -> str:
    """Letter case, surrounding space, a leading # and the choice of `_`, `-` or space do not matter."""
    return re.sub(r"[\s-]+", "_", text.lstrip("# \t").strip().lower())


def find_dialect(
    file: IO[bytes], origin: str, headers: Sequence[Sequence[str]], numeric: bool = False
) -> Dialect:
    """Under the first row that has every name of one of `headers`; failing that, if `numeric`, by shape."""
    sample = _sample(file, origin)
    splits, fitting, width = _candidates(sample, origin)
    for separator in fitting:
        lines = splits[separator]
        for at, (_, cells) in enumerate(lines):
            names = set(map(column_name, cells)) if not _is_numbers(cells) else set()
            if any(names >= set(header) for header in headers) and _heads(cells, lines[at + 1 :]):
                return _dialect(separator, cells, lines[at + 1 :], len(sample))
    lines = splits[fitting[0]]
    full = [at for at, (_, cells) in enumerate(lines) if len(cells) == width and _is_data(cells)]
    if not numeric:
        seen = next(cells for _, cells in lines if len(cells) == width)
        raise missing_columns(origin, headers[0], seen)
    if not full:
        last = lines[-1][1]
        at = max((at for at, cell in enumerate(last) if not _is_numbers([cell])), default=0)
        raise HyperbenchError(
            f"{origin} has no rows of numbers in its first {len(sample)} lines: column {at + 1} has "
            f"{last[at][:40]!r}. Remove any column that is neither a number nor the id."
        )
    start = full[0] + _counts_columns(lines[full[0]][1])
    while start and len(lines[start - 1][1]) == width and _is_faulty_data(lines[start - 1][1]):
        start -= 1
    above = lines[start - 1][1] if start else []
    return _dialect(fitting[0], above if _heads(above, lines[start:]) else [], lines[start:], len(sample))


def headerless_dialect(file: IO[bytes], origin: str) -> Dialect:
    """Every line is a row, but for comments at the top, and every column keeps its place."""
    sample = _sample(file, origin)
    top = next((at for at, line in enumerate(sample) if line.strip() and not re.match(COMMENT, line)), 0)
    splits, (separator, *_), width = _candidates(sample[top:], origin)
    return Dialect(separator, width, dict.fromkeys(range(width), ""), top + splits[separator][0][0])


def missing_columns(origin: object, wanted: Sequence[str], seen: Sequence[str]) -> MissingColumns:
    error = MissingColumns(
        f"{origin} needs a header that names the columns {' and '.join(map(repr, wanted))}, with a cell for "
        f"each column. It has {', '.join(repr(cell[:40]) for cell in seen[:8])}. Add or rename them."
    )
    error.seen = list(seen)
    return error


def _candidates(sample: list[str], origin: str) -> tuple[dict[str, list[Line]], list[str], int]:
    """The rows under each separator; those that give several columns; and how many the first gives."""
    splits = {separator: _split(sample, separator) for separator in SEPARATORS}
    if not splits[","]:
        raise HyperbenchError(f"{origin} is empty.")
    widths = {separator: _usual_width(lines) for separator, lines in splits.items()}
    fitting = [separator for separator in SEPARATORS if widths[separator] > 1] or [","]
    if (width := widths[fitting[0]]) > MAX_COLUMNS:
        raise HyperbenchError(
            f"{origin} has {width:,} columns; the limit is {MAX_COLUMNS:,}. Is it transposed?"
        )
    return splits, fitting, width


def _sample(file: IO[bytes], origin: str) -> list[str]:
    lines: list[str] = []
    size = 0
    with io.TextIOWrapper(file, encoding="utf-8-sig") as text:
        while len(lines) < _SAMPLE_LINES and size < MAX_LINE and (line := text.readline(MAX_LINE)):
            if len(line) == MAX_LINE:
                raise HyperbenchError(
                    f"{origin} has a line of over {MAX_LINE:,} characters. Is it transposed?"
                )
            if "\0" in line:
                raise UnicodeError("it has zero bytes")
            lines.append(line)
            size += len(line)
    return lines


def _split(sample: list[str], separator: str) -> list[Line]:
    """The rows that are not blank."""
    reader, lines, before = csv.reader(sample, delimiter=separator), [], 0
    try:
        for cells in reader:
            if "".join(cells).strip():
                lines.append((before, [cell.strip() for cell in cells]))
            before = reader.line_num
    except csv.Error:  # A cell beyond the module's limit: a long line, under a separator that it lacks.
        lines.append((before, ["?"]))
    return lines


def _usual_width(lines: list[Line]) -> int:
    """Of equally common widths, that of the later rows."""
    counts = Counter(len(cells) for _, cells in reversed(lines))
    return max(counts, key=counts.__getitem__, default=0)


def _is_numbers(cells: list[str]) -> bool:
    return all(_NUMBER.fullmatch(cell) for cell in cells if cell)


def _is_data(cells: list[str]) -> bool:
    """Numbers, perhaps after an id."""
    filled = [cell for cell in cells if cell]
    return _is_numbers(filled[1:] or filled)


def _is_faulty_data(cells: list[str]) -> bool:
    """Unlike a header, a row with a bad cell has fractions, or mostly numbers from its id on."""
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    fractions = any(re.search(r"[.,]\d", cell) for cell in numbers)
    by_share = 2 * len(numbers) > len(cells) and bool(_NUMBER.fullmatch(cells[0]))
    return (fractions or by_share) and not _counts_columns(cells)


def _counts_columns(cells: list[str]) -> bool:
    """A header that numbers its columns, as pandas does: from 0, or after a name also from 1."""
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    starts = (0,) if _NUMBER.fullmatch(cells[0]) else (0, 1)
    return any(numbers == [str(start + at) for at in range(len(numbers))] for start in starts)


def _heads(cells: list[str], rows: list[Line]) -> bool:
    """Whether `cells` has one for each column of `rows`, apart from empty ones at the end."""
    width = _usual_width(rows) or len(cells)
    unnamed = (cell for _, row in rows if len(row) == width for cell in row[len(cells) :])
    return not any(cells[width:]) and not any(unnamed) and (width == 1 or any(cells[1:]))


def _dialect(separator: str, header: list[str], rows: list[Line], sampled: int) -> Dialect:
    width = _usual_width(rows) or len(header)
    names = [*map(column_name, header), *[""] * width]
    full = [cells for _, cells in rows if len(cells) == width]
    used = {at: names[at] for at in range(width) if names[at] or any(cells[at] for cells in full)}
    return Dialect(separator, width, used, rows[0][0] if rows else sampled)
