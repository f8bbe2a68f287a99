"""A table with a row for each incidence, or with a list of nodes or of hyperedges in a cell."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from hyperbench.errors import HyperbenchError
from hyperbench.tables.cells import list_mark, split, tidy_lists
from hyperbench.tables.reader import Table
from hyperbench_builders.layouts.items import rows
from hyperbench_builders.layouts.options import LayoutOptions
from hyperbench_builders.steps.scan import Tally

_KINDS = ("node", "hyperedge")
_SAMPLE = 20_000


def table_parts(table: Table, columns: list[int], options: LayoutOptions, tally: Tally) -> Iterator[pa.Table]:
    """A row that lacks an id is malformed: an empty cell never becomes one. An empty list is no fault."""
    marks, before = (options.split_nodes, options.split_hyperedges), 0
    for batch in table.batches():
        sides = [_cells(table, batch, column, mark) for column, mark in zip(columns, marks, strict=True)]
        if not before:
            _refuse_lists(table, sides, marks)
        examples = [
            f"{table.origin}, data row {before + row + 1}: no {kind} id"
            for kind, cells in zip(_KINDS, sides, strict=True)
            for row in pc.indices_nonzero(cells.is_null())[:5].to_pylist()
        ]
        whole = pa.record_batch(sides, _KINDS).drop_null()
        tally.add(Tally(records=len(batch), malformed=len(batch) - len(whole), examples=examples))
        before += len(batch)
        yield from _unlisted(dict(zip(_KINDS, whole.columns, strict=True)))


def _cells(table: Table, batch: pa.RecordBatch, column: int, mark: str | None) -> pa.Array:
    cells = batch[column]
    if hasattr(cells, "flatten") and not pa.types.is_struct(cells.type):
        items = table.text(pa.record_batch([cells.flatten()], ["item"]), 0)
        ends = pc.cumulative_sum(pc.list_value_length(cells).fill_null(0).cast(pa.int32()))
        return tidy_lists(
            pa.ListArray.from_arrays(pa.concat_arrays([pa.array([0], pa.int32()), ends]), items)
        )
    text = table.text(batch, column)
    return split(text, mark) if mark else text


def _refuse_lists(table: Table, sides: list[pa.Array], marks: tuple[str | None, str | None]) -> None:
    if any(pa.types.is_list(cells.type) for cells in sides):
        return
    sides = [cells[:_SAMPLE] for cells in sides]
    found = [
        (mark, kind, cells)
        for kind, given, cells, keys in zip(_KINDS, marks, sides, sides[::-1], strict=True)
        if given is None and (mark := list_mark(cells, keys))
    ]
    if found:
        mark, kind, cells = min(found, key=lambda each: each[0] not in ";|")
        example = cells.filter(pc.match_substring(cells, mark))[0].as_py()[:60]
        raise HyperbenchError(
            f"{table.origin} has cells like {example!r}, which may list several {kind}s. If they do, pass "
            f"--split-{kind}s '{mark}'. If each cell is one id, pass --split-{kind}s ''."
        )


def _unlisted(sides: dict[str, pa.Array]) -> Iterator[pa.Table]:
    """A row for each item of a list. The id beside a list is declared, since the list may be empty."""
    listed = [kind for kind in _KINDS if pa.types.is_list(sides[kind].type)]
    for kind in listed:
        other = _KINDS[kind == "node"]
        if other not in listed:
            yield from rows(**{other: sides[other].filter(pc.equal(pc.list_value_length(sides[kind]), 0))})
        sides = {kind: sides[kind].flatten(), other: sides[other].take(pc.list_parent_indices(sides[kind]))}
    yield from rows(**sides)
