"""Finding where objects start in JSON that has no line for each. It validates nothing: DuckDB does."""

import numba
import numpy as np

_LF, _SPACE, _QUOTE, _BACKSLASH, _COMMA, _OPEN, _CLOSE, _LEFT, _RIGHT, _N = b'\n "\\,{}()N'
_WRAPPER = len("NumberInt")


@numba.njit(cache=True, nogil=True)
def find_objects(data: np.ndarray, margin: int) -> np.ndarray:
    """Offsets of the outermost objects. Blanks the commas between them, and `NumberInt(...)` around numbers.

    A brace that opens a line after `margin` spaces starts an object at any depth, so that a record with a
    missing brace spoils no other.
    """
    starts = []
    depth, line, previous, at, end = 0, -1, -1, 0, len(data)
    while at < end:
        byte = data[at]
        if byte <= _SPACE:
            if byte == _LF:
                line = at + 1
            at += 1
            continue
        if byte == _QUOTE:
            at += 1
            while at < end and data[at] != _QUOTE and data[at] != _LF:
                at += 2 if data[at] == _BACKSLASH else 1
        elif byte == _OPEN:
            if depth <= 0 or (previous < line and at - line == margin):
                starts.append(at)
                depth = 0
                if previous >= 0 and data[previous] == _COMMA:
                    data[previous] = _SPACE
            depth += 1
        elif byte == _CLOSE:
            depth -= 1
        elif byte == _LEFT and at >= _WRAPPER and data[at - _WRAPPER] == _N:
            data[at - _WRAPPER : at + 1] = _SPACE
        elif byte == _RIGHT:
            data[at] = _SPACE
        previous = at
        at += 1
    return np.array(starts, np.int64)
