"""Chosen values of JSON objects as Arrow columns, from JSON lines or from one array of any size."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from hyperbench_builders.readers.blocks import MAX_RECORD, Block, Blocks, allocate, pieces, too_long
from hyperbench_builders.readers.containers import Member, truncated

ARRAY = re.compile(rb"(\xef\xbb\xbf)?\s{0,500}\[\s*\{")

_SPACE, _CLOSE = b" ]"
_OBJECT_A_LINE = re.compile(rb'[^\n{]*\n,?\{"[^\n]*\},?\r?\n,?\{"')
_MARGIN = re.compile(rb"[^\[]*\[\s*\n([ \t]*)\{[ \r]*\n\1[ \t]")


class JsonRecords:
    """A format whose columns are text, each from the first of its paths that has a value.

    A path is keys joined by dots. `[]` steps into an array, and makes a list column with an entry for each
    element: `authors.[].id`. Values lose the spaces around them; null and "" are NULL. So are objects and
    arrays, but in the columns named in `whole`, which take them as JSON. `NumberInt(n)` and `n.0` are n.
    The lists named in `compact` leave their NULLs out.
    """

    def __init__(
        self, columns: Mapping[str, Sequence[str]], whole: Collection[str] = (), compact: Collection[str] = ()
    ) -> None:
        self._names, self._whole, self._compact = list(columns), whole, compact
        ends = {
            tuple(path.split(".")): (column, rank, name in whole)
            for column, (name, paths) in enumerate(columns.items())
            for rank, path in enumerate(paths)
        }
        # The tree of paths, breadth first, so that a step's children are neighbours.
        tree = sorted(
            {path[:size] for path in ends for size in range(len(path) + 1)}, key=lambda p: (len(p), p)
        )
        place = {path: step for step, path in enumerate(tree)}
        steps, keys = [], b""
        for path in tree:
            children = [place[child] for child in tree if child and child[:-1] == path] or [-1]
            key = "".join(path[-1:]).encode()
            element = place.get((*path, "[]"), -1)
            links = (max(children[0], 0), children[-1] + 1, len(keys), len(keys + key), element)
            steps.append((*links, *ends.get(path, (-1, 0, False))))
            keys += key
        self._steps, self._keys = np.array(steps, np.int64), np.frombuffer(keys, np.uint8)
        firsts = [tuple(paths[0].split(".")) for paths in columns.values()]
        self._owners = np.array([place[p[: p.index("[]") + 1]] if "[]" in p else 0 for p in firsts], np.int64)

    def __call__(self, member: Member, size: int) -> Blocks:
        head = member.head()
        if not ARRAY.match(head):
            return (partial(self.parse, data) for data, _ in pieces(member, size))
        if _OBJECT_A_LINE.match(head):
            return (partial(self.parse, data) for data, _ in _inside_array(member, size, whole_lines=True))
        indent = _MARGIN.match(head[:1000])
        return (partial(self.parse, *cut) for cut in _objects(member, size, len(indent[1]) if indent else -1))

    def parse(self, data: np.ndarray, starts: np.ndarray | None = None) -> Block:
        """The records that begin at `starts`; by default, one on each line."""
        from hyperbench_builders.readers import json_scanner as scanner

        offsets = np.append(scanner.find_lines(data) if starts is None else starts, len(data))
        room, needed = 0, 6 * len(offsets)
        while room < needed:
            room = needed
            status, spans, slots = scanner.locate(data, offsets, self._steps, self._keys, self._owners, room)
            needed = int(slots[:, -1].max())
        columns = {"position": pa.array(np.flatnonzero(status == scanner.VALID))}
        for name, owner, found, firsts in zip(self._names, self._owners, spans, slots, strict=True):
            found = found[: firsts[-1]]
            lengths = found[:, 1] - found[:, 0]
            if name in self._compact:
                filled = lengths > 0
                firsts = np.append(0, np.cumsum(filled))[firsts].astype(np.int32)
                found, lengths = found.compress(filled, axis=0), lengths[filled]
            text = allocate(int(lengths.sum()))
            ends = scanner.gather(data, found, name in self._whole, text)
            buffers = [np.packbits(lengths > 0, bitorder="little"), ends, text]
            values = pa.Array.from_buffers(pa.binary(), len(found), list(map(pa.py_buffer, buffers)))
            columns[name] = pa.ListArray.from_arrays(firsts, values) if owner else values
        rejected = np.flatnonzero(status == scanner.INVALID).tolist()
        return Block(
            data, pa.table(columns), lambda: offsets[:-1], rejected, len(status) if starts is None else None
        )


def _inside_array(member: Member, size: int, *, whole_lines: bool) -> Iterator[tuple[np.ndarray, bool]]:
    """`pieces`, with spaces for the outer brackets."""
    for number, (data, last) in enumerate(pieces(member, size, whole_lines=whole_lines)):
        if number == 0:
            data[data[:1000].tobytes().index(b"[")] = _SPACE
        if last:
            end = len(data.tobytes().rstrip()) - 1
            if data[end] != _CLOSE:
                raise truncated(member.path, "the array is not closed")
            data[end] = _SPACE
        yield data, last


def _objects(member: Member, size: int, margin: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    from hyperbench_builders.readers.json_scanner import find_objects

    carried = np.empty(0, np.uint8)
    for piece, last in _inside_array(member, size, whole_lines=False):
        data = np.concatenate([carried, piece], out=allocate(len(carried) + len(piece)))
        starts = find_objects(data, margin)
        if not last:
            end = starts[-1] if len(starts) else 0
            data, carried, starts = data[:end], data[end:], starts[:-1]
        if len(carried) > MAX_RECORD:
            raise too_long(member)
        yield data, starts
