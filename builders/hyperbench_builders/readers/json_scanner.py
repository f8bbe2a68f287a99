"""Compiled loops over JSON bytes. They copy out the few wanted values and build nothing for the rest.

`json_records` is the interface; the arrays that describe the wanted paths are explained there.
"""

import numba
import numpy as np

from hyperbench_builders.readers.simd import LANES, before_line_end, before_string_stop, byte_at, copy_lanes

VALID, BLANK, INVALID = range(3)
MAX_DEPTH = 64
CHILDREN, CHILDREN_END, KEY, KEY_END, ELEMENT, COLUMN, RANK, RAW = range(8)
"""The fields of a step in the tree of paths."""

_LF, _SPACE, _QUOTE, _BACKSLASH, _COMMA, _COLON, _BRACE, _BRACKET, _PAREN = b'\n "\\,:{[('
_TO_CLOSER = 2  # From { to }, and from [ to ].
_VALUE, _KEY, _AFTER = range(3)
_UNSET = 1 << 30
_WRAPPER = len("NumberInt(")
_N, _U, _NULL, _POINT, _ZERO = b"Nun.0"
_IN_LITERAL = np.array([(chr(byte).isalnum() and byte < 128) or chr(byte) in "+-.()" for byte in range(256)])
_STARTS_LITERAL = np.array([chr(byte) in "0123456789-tfnNI" for byte in range(256)])
_WORD_LENGTH = np.array([{"t": 4, "f": 5, "n": 4}.get(chr(byte), 0) for byte in range(256)])
_UNESCAPED = np.frombuffer(bytes.maketrans(b"bfnrt", b"\b\f\n\r\t"), np.uint8)
_HEX = np.array([int(chr(byte), 16) if chr(byte) in "0123456789abcdefABCDEF" else 0 for byte in range(256)])

_compiled = numba.njit(cache=True, nogil=True)


@_compiled
def _string_end(base: np.int64, size: int, at: int, end: int) -> int:
    """Where the string whose text starts `at` stops: its quote, a line end, or `end` or beyond."""
    while at < end:
        if at + LANES <= size:
            plain = before_string_stop(base + at)
            at += plain
            if plain == LANES:
                continue
        byte = byte_at(base + at)
        if byte in (_QUOTE, _LF):
            break
        at += 2 if byte == _BACKSLASH else 1
    return at


@_compiled
def find_lines(data: np.ndarray) -> np.ndarray:
    starts, at, base = [0], 0, numba.int64(data.ctypes.data)
    while at < len(data) - 1:
        plain = before_line_end(base + at) if at + LANES < len(data) else 0
        at += plain
        if plain < LANES:
            at += 1
            if data[at - 1] == _LF:
                starts.append(at)
    return np.array(starts, np.int64)


@_compiled
def find_objects(data: np.ndarray, margin: int) -> np.ndarray:
    """Offsets of the outermost objects.

    A brace that opens a line after `margin` spaces starts an object at any depth, so that a record with a
    missing brace spoils no other.
    """
    starts, base = [], numba.int64(data.ctypes.data)
    depth, line, previous, at = 0, -1, -1, 0
    while at < len(data):
        byte = data[at]
        if byte == _QUOTE:
            at = _string_end(base, len(data), at + 1, len(data))
        elif byte == _LF:
            line = at + 1
        elif byte == _BRACE:
            if depth <= 0 or (previous < line and at - line == margin):
                starts.append(at)
                depth = 0
            depth += 1
        elif byte == _BRACE + _TO_CLOSER:
            depth -= 1
        if byte > _SPACE:
            previous = at
        at += 1
    return np.array(starts, np.int64)


@_compiled
def locate(
    data: np.ndarray, offsets: np.ndarray, steps: np.ndarray, keys: np.ndarray, owners: np.ndarray, room: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Check each record's brackets, quotes and commas, and find the wanted values.

    Returns each record's status; `spans[column, slot]`, the start and end of a value; and `slots[column, i]`,
    the first slot of the i-th valid record. A column gains a slot whenever the step that owns it ends.
    Slots beyond `room` are counted and not stored.
    """
    status = np.full(len(offsets) - 1, INVALID, np.int8)
    spans = np.empty((len(owners), room, 2), np.int32)
    slots = np.zeros((len(owners), len(offsets)), np.int32)
    best = np.empty((len(owners), 4), np.int32)  # start, end, rank, next slot
    opened = np.empty((MAX_DEPTH, 2), np.int64)  # step, start
    valid, base = 0, numba.int64(data.ctypes.data)
    for record in range(len(status)):
        at, end = offsets[record], offsets[record + 1]
        while at < end and (data[at] <= _SPACE or data[at] == _COMMA):
            at += 1
        while at < end and (data[end - 1] <= _SPACE or data[end - 1] == _COMMA):
            end -= 1
        if at == end:
            status[record] = BLANK
        if at == end or data[at] != _BRACE:
            continue
        for column in range(len(owners)):
            best[column, 0] = best[column, 1] = 0
            best[column, 2], best[column, 3] = _UNSET, slots[column, valid]
        state, step, depth, parent, opener = _VALUE, 0, 0, -1, 0
        while at < end:
            byte, start = byte_at(base + at), at
            at += 1
            if byte <= _SPACE:
                continue
            if state == _KEY:
                at = _string_end(base, len(data), at, end)
                if byte != _QUOTE or at >= end or byte_at(base + at) != _QUOTE:
                    break
                step = -1
                if parent >= 0:
                    for child in range(steps[parent, CHILDREN], steps[parent, CHILDREN_END]):
                        key, length = steps[child, KEY], at - start - 1
                        if steps[child, KEY_END] - key == length:
                            while length and keys[key + length - 1] == data[start + length]:
                                length -= 1
                            if length == 0:
                                step = child
                at += 1
                while at < end and byte_at(base + at) <= _SPACE:
                    at += 1
                if at == end or byte_at(base + at) != _COLON:
                    break
                at, state = at + 1, _VALUE
                continue

            if state == _VALUE and byte in (_BRACE, _BRACKET):
                if depth == MAX_DEPTH:
                    break
                opened[depth, 0], opened[depth, 1] = step, start
                depth, parent, opener = depth + 1, step, byte
                while at < end and byte_at(base + at) <= _SPACE:
                    at += 1
                empty = at < end and data[at] == opener + _TO_CLOSER
                state = _AFTER if empty else _KEY if opener == _BRACE else _VALUE
                step = steps[parent, ELEMENT] if parent >= 0 else -1
                continue
            if state == _AFTER and byte == _COMMA:
                state = _KEY if opener == _BRACE else _VALUE
                step = steps[parent, ELEMENT] if parent >= 0 else -1
                continue

            # What is left ends a value, which then lies between `start` and `stop`.
            if state == _AFTER:
                if byte != opener + _TO_CLOSER:
                    break
                depth -= 1
                step, start = opened[depth, 0], opened[depth, 1]
                stop = at if step >= 0 and steps[step, RAW] else start
                if depth:
                    parent, opener = opened[depth - 1, 0], data[opened[depth - 1, 1]]
            elif byte == _QUOTE:
                stop = _string_end(base, len(data), at, end)
                if stop >= end or byte_at(base + stop) != _QUOTE:
                    break
                start, at = at, stop + 1
            elif _STARTS_LITERAL[byte]:
                while at < end and _IN_LITERAL[data[at]]:
                    at += 1
                if _WORD_LENGTH[byte] and at - start != _WORD_LENGTH[byte]:
                    break
                stop = start if byte == _NULL else at
                if byte == _N and at - start > _WRAPPER and data[start + _WRAPPER - 1] == _PAREN:
                    start, stop = start + _WRAPPER, at - 1
                elif data[at - 1] == _ZERO and data[at - 2] == _POINT:
                    stop = at - 2
            else:
                break
            state = _AFTER
            if step < 0:
                continue
            column = steps[step, COLUMN]
            if column >= 0 and steps[step, RANK] < best[column, 2]:
                while start < stop and data[start] <= _SPACE:
                    start += 1
                while start < stop and data[stop - 1] <= _SPACE:
                    stop -= 1
                if start < stop:
                    best[column, 0], best[column, 1], best[column, 2] = start, stop, steps[step, RANK]
            for column in range(len(owners)):
                if owners[column] == step:
                    slot = best[column, 3]
                    if slot < room:
                        spans[column, slot, 0], spans[column, slot, 1] = best[column, 0], best[column, 1]
                    best[column, 0] = best[column, 1] = 0
                    best[column, 2], best[column, 3] = _UNSET, slot + 1
            if depth == 0:
                if at == end:
                    status[record] = VALID
                    valid += 1
                    for column in range(len(owners)):
                        slots[column, valid] = best[column, 3]
                break
    return status, spans, slots[:, : valid + 1]


@_compiled
def gather(data: np.ndarray, spans: np.ndarray, whole: bool, out: np.ndarray) -> np.ndarray:
    """Copy `spans` to `out` end to end, decoding the escapes of strings, and return their offsets.

    With `whole`, a span outside quotes is an object or array, and is copied as it is.
    """
    offsets = np.zeros(len(spans) + 1, np.int32)
    size, base, target = 0, numba.int64(data.ctypes.data), numba.int64(out.ctypes.data)
    for slot in range(len(spans)):
        at, end = numba.int64(spans[slot, 0]), numba.int64(spans[slot, 1])
        raw = whole and at < end and data[at - 1] != _QUOTE
        while at < end:
            while at < end and at + LANES <= len(data) and size + LANES <= len(out):
                copy_lanes(base + at, target + size)
                plain = min(before_string_stop(base + at), end - at)
                at, size = at + plain, size + plain
                if plain < LANES:
                    break
            while at < end and (raw or data[np.uint64(at)] != _BACKSLASH):
                out[np.uint64(size)] = data[np.uint64(at)]
                at, size = at + 1, size + 1
            if at + 6 <= end and data[at + 1] == _U:
                code, at = _code_unit(data, at), at + 6
                if (
                    0xD800 <= code < 0xDC00
                    and at + 6 <= end
                    and data[at] == _BACKSLASH
                    and data[at + 1] == _U
                ):
                    low = _code_unit(data, at)
                    if 0xDC00 <= low < 0xE000:
                        code, at = 0x10000 + ((code - 0xD800) << 10) + low - 0xDC00, at + 6
                size = _put_utf8(out, size, 0xFFFD if 0xD800 <= code < 0xE000 else code)
            elif at < end:
                out[size] = _UNESCAPED[data[at + 1]]
                at, size = at + 2, size + 1
        offsets[slot + 1] = size
    return offsets


@_compiled
def _code_unit(data: np.ndarray, at: int) -> int:
    code = 0
    for index in range(at + 2, at + 6):
        code = code * 16 + _HEX[data[index]]
    return code


@_compiled
def _put_utf8(out: np.ndarray, size: int, code: int) -> int:
    more = int(code >= 0x80) + int(code >= 0x800) + int(code >= 0x10000)
    out[size] = ((0xFF80 >> more) & 0xFF if more else 0) | (code >> 6 * more)
    for index in range(1, more + 1):
        out[size + index] = 0x80 | ((code >> 6 * (more - index)) & 0x3F)
    return size + more + 1
