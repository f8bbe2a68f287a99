"""JSON objects, one a line or in one array of any size. This finds where each starts; DuckDB parses it."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hyperbench_builders.readers import blocks
from hyperbench_builders.readers.containers import Member, truncated

TEXT = "VARCHAR"
"""A leaf that is a string, a number or a truth value. An object or an array in its place is NULL."""
ANY = "TEXT"
"""A leaf that may also be an object or an array, which comes as JSON. To DuckDB, both are the same type."""
ARRAY = re.compile(rb"\s{0,500}\[\s*\{")

_OBJECT_A_LINE = re.compile(rb'[^\n{]*\n,?\{"[^\n]*\},?\r?\n,?\{"')
_MARGIN = re.compile(rb"[^\[]*\[\s*\n([ \t]*)\{[ \r]*\n\1[ \t]")
_QUOTE, _OPEN, _CLOSE, _SPACE = b'"{} '
_IS_MARK = bytes(code in b'"{}\n' for code in range(256))
_WRAPPED = r'^(?:(-?\d+)\.0|\{"\$\w+":"(\w+)"\})$'
"""An id that went through a float, or that MongoDB exported."""
_REPAIRS = (
    "record",
    # NumberInt(n) after a key, as AMiner V13 has it. This is much quicker than the next.
    r"""regexp_replace(record, '(\w"\s*:\s*)NumberInt\((-?\d+)\)', '\1\2', 'g')""",
    # NumberInt(n) anywhere outside strings, and half a surrogate pair, which JSON allows and DuckDB does not.
    r"""replace(replace(regexp_replace(
        regexp_replace(record, '("(?:[^"\\]|\\.)*")|NumberInt\((-?\d+)\)', '\1\2', 'g'),
        '(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|(\\u)d[89a-f]..', '\1\2' || chr(1), 'g'
    ), '\u' || chr(1), '\ufffd'), chr(1), '')""",
)
_REPAIRED = "CASE " + " ".join(f"WHEN json_valid({text}) THEN {text}" for text in _REPAIRS) + " END"


class JsonRecords:
    """A format with the columns `record`, each object's text, and `doc`, its parts that `structure` names.

    `structure` is that of DuckDB's `from_json`, with `TEXT` or `ANY` for leaves. Values lose the spaces
    around them, "" is NULL, and an id that is the number n.0 is n.
    """

    def __init__(self, structure: dict) -> None:
        self._structure = structure
        self._doc = f"from_json(record, '{json.dumps(structure)}')"
        self._db = duckdb.connect(config={"threads": 1})

    def __call__(self, member: Member, size: int) -> blocks.Blocks:
        if ARRAY.match(member.head()):
            return ((data, partial(self.parse, starts=starts)) for data, starts in _array(member, size))
        return ((data, self.parse) for data in blocks.whole_lines(member, size))

    def parse(self, data: blocks.Bytes, starts: np.ndarray | None = None) -> blocks.Block:
        """The records that begin at `starts`; by default, one on each line."""
        block = blocks.records(data, starts)
        rows, rejected = block.rows, []
        try:
            docs = self._select(self._doc, rows)
        except (duckdb.InvalidInputException, UnicodeDecodeError):  # Its message may cut a character in two.
            # Only now is it worth checking the records one by one.
            rows = rows.set_column(0, "record", pc.ascii_trim(rows["record"], ", \t\r\n"))
            rows = rows.filter(pc.not_equal(rows["record"], ""))
            rows = rows.set_column(0, "record", self._select(_REPAIRED, rows))
            rejected = rows["position"].filter(rows["record"].is_null()).to_pylist()
            rows = rows.drop_null()
            docs = self._select(self._doc, rows)
        written = cache(lambda: self._select(self._doc.replace(f'"{TEXT}"', '"JSON"'), rows))
        docs = _tidy(docs, self._structure, written)
        return replace(block, rows=rows.append_column("doc", docs), rejected=rejected)

    def _select(self, expression: str, rows: pa.Table) -> pa.Array:
        with self._db.cursor() as cursor:
            return cursor.from_arrow(rows).select(expression).to_arrow_table()[0].combine_chunks()


def is_nested(leaf: str) -> str:
    """SQL: whether a leaf holds an object or an array, and not a string."""
    return rf"""CASE WHEN regexp_matches({leaf}, '^(\{{["}}]|\[[]"{{])') THEN json_valid({leaf}) END"""


def _tidy(values: pa.Array, structure: Any, written: Callable[[], pa.Array], key: str = "") -> pa.Array:
    """`written` gives the same values as JSON, which alone tells 7.0 from "7.0". It is seldom needed."""
    if isinstance(structure, dict):

        def part(name: str) -> pa.Array:
            return _tidy(
                pc.struct_field(values, name), structure[name], lambda: pc.struct_field(written(), name), name
            )

        return pa.StructArray.from_arrays(list(map(part, structure)), list(structure))
    if isinstance(structure, list):
        return pa.ListArray.from_arrays(
            values.offsets, _tidy(values.values, structure[0], lambda: written().values)
        )
    if structure == TEXT:
        is_id = key.endswith("id")
        odd = [pc.starts_with(values, "{"), pc.and_(pc.starts_with(values, "["), pc.ends_with(values, "]"))]
        odd += [pc.ends_with(values, ".0"), pc.is_in(values, pa.array(["true", "false"]))] if is_id else []
        if any(found.true_count for found in odd):
            bare = pc.replace_substring_regex(values, _WRAPPED, r"\1\2") if is_id else values
            bare = pc.if_else(
                pc.match_substring_regex(bare, r"^[\[{]" + "|^(true|false)$" * is_id), None, bare
            )
            values = pc.if_else(pc.starts_with(written().cast(pa.string()), '"'), values, bare)
    values = pc.ascii_trim(values, " ")
    return pc.if_else(pc.equal(values, ""), None, values)


def _array(member: Member, size: int) -> Iterator[tuple[bytes, np.ndarray]]:
    """`whole_records`, with spaces for the outer brackets."""
    by_line, indent = _OBJECT_A_LINE.match(member.head()), _MARGIN.match(member.head()[:1000])

    def find_starts(data: bytes) -> np.ndarray:
        if by_line:
            return blocks.line_starts(data.rstrip())
        return _object_starts(data, len(indent[1]) if indent else -1)

    for number, (data, starts) in enumerate(blocks.whole_records(member, size, find_starts)):
        if number == 0:
            data = data.replace(b"[", b" ", 1)
        if not member.stream.peek(1):
            data, bracket, rest = data.rpartition(b"]")
            if rest.strip() or not bracket:
                raise truncated(member.path, "the array is not closed")
            data += b" " + rest
        yield data, starts


def _object_starts(data: bytes, margin: int) -> np.ndarray:
    """Offsets of the outermost objects.

    A string ends with its line at the latest, and a brace that opens a line after `margin` spaces starts an
    object at any depth. So a record with a missing quote or brace spoils no other.
    """
    plain = data.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    codes, at = np.frombuffer(plain, np.uint8), np.flatnonzero(np.frombuffer(plain.translate(_IS_MARK), bool))
    marks = codes[at]
    quoted = _sums(marks == _QUOTE, marks == blocks.LF) % 2 == 1
    at = at[~quoted & ((marks == _OPEN) | (marks == _CLOSE))]
    opens = codes[at] == _OPEN
    at_margin = opens & (codes.take(at - margin - 1, mode="clip") == blocks.LF)
    at_margin &= codes[at - 1] <= _SPACE
    return at[opens & (_sums(np.where(opens, 1, -1), at_margin) <= 1)]


def _sums(steps: np.ndarray, restarts: np.ndarray) -> np.ndarray:
    """Running totals of `steps`, which start afresh wherever `restarts` is true."""
    totals, at = np.cumsum(steps, dtype=np.int32), np.flatnonzero(restarts)
    before = np.append(0, totals[at] - steps[at]).astype(np.int32)
    return totals - np.repeat(before, np.diff(at, prepend=0, append=len(steps)))
