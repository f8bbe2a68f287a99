"""The objects of one JSON array, however large, as records. Brackets and commas between them become spaces."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np

from hyperbench_builders.blocks import CR, MAX_RECORD, Block, Blocks, line_starts, pieces, records, too_long
from hyperbench_builders.inputs import Member, truncated

_SPACE, _COMMA, _CLOSE = b" ,]"
_OBJECT_A_LINE = re.compile(rb'\A[^\n]*\n(?:[^\n]*\n)??,?\{"[^\n]*\},?\r?\n(?:,?\{"|\])')
_MARGIN = re.compile(rb"\[\s*\n([ \t]*)\{[ \r]*\n\1[ \t]")


def objects(member: Member, size: int) -> Blocks:
    head = member.head()
    if _OBJECT_A_LINE.match(head) and b"}" not in head.partition(b"\n")[0]:
        yield from (partial(_object_a_line, data) for data, _ in _inside(member, size, True))
        return
    from hyperbench_builders.json_scanner import find_objects

    indent = _MARGIN.search(head[:1000])
    margin = len(indent[1]) if indent else -1
    carried = np.empty(0, np.uint8)
    for piece, last in _inside(member, size, False):
        data = np.concatenate([carried, piece])
        starts = find_objects(data, margin)
        if not last:
            end = starts[-1] if len(starts) else 0
            data, carried, starts = data[:end], data[end:], starts[:-1]
        if len(carried) > MAX_RECORD:
            raise too_long(member)
        yield partial(records, data, starts)


def _inside(member: Member, size: int, whole_lines: bool) -> Iterator[tuple[np.ndarray, bool]]:
    for number, (data, last) in enumerate(pieces(member, size, whole_lines=whole_lines)):
        if number == 0:
            data[data[:1000].tobytes().index(b"[")] = _SPACE
        if last:
            end = len(data.tobytes().rstrip()) - 1
            if data[end] != _CLOSE:
                raise truncated(member.path, "the array is not closed")
            data[end] = _SPACE
        yield data, last


def _object_a_line(data: np.ndarray) -> Block:
    starts = line_starts(data)
    ends = np.maximum(np.append(starts[1:], len(data)) - 2, 0)
    ends -= (data[ends] == CR) & (ends > 0)
    for places in (starts, ends):
        data[places[data[places] == _COMMA]] = _SPACE
    return records(data, starts)
