"""hMETIS: a header of the numbers of hyperedges and nodes, then a hyperedge a line, with ids from 1.

A third number in the header says that lines open with a weight (1), that the nodes' weights follow (10), or
both (11). Weights are left out.
"""

import numpy as np
import pyarrow as pa

from hyperbench.errors import HyperbenchError
from hyperbench.hypergraph import Rows
from hyperbench_builders.readers.lines import Lines

SURE = 10
"""Lines from which a regularity among them is no accident."""
_FORMATS = (0, 1, 10, 11)


def as_rows(lists: pa.ListArray) -> Rows:
    ids = lists.flatten().cast(pa.int64()).to_numpy()
    return Rows(lists.offsets.to_numpy(), ids, int(ids.max(initial=0)) + 1)


def is_hmetis(lines: Lines, rows: Rows) -> bool:
    """Whether the first line is its header. One that may be a header of some kind is refused."""
    header = rows.indices[: rows.indptr[1]].tolist() if len(rows) > 1 else []
    if not 1 <= len(header) <= 4:
        return False
    fault, rest = _fault(rows), len(rows) - 1
    if not fault and rest >= SURE:
        return True
    largest = int(rows.indices[len(header) :].max())
    counts = header[:2] if len(header) < 4 else header[1:3]  # PaToH's header opens with its first id.
    declares = len(counts) == 1 or max(counts) >= largest
    # Lines were lost or added, but the numbers are still of the right size.
    near = len(header) in (2, 3) and 2 * header[0] > rest and largest <= header[1]
    miscounted = near and (header[1] == largest or header[0] > largest)
    if not fault or (rest >= SURE and ((rest in counts and declares) or miscounted)):
        doubt, fix = (f", but then {fault}", "mend or remove it") if fault else ("", "pass --layout hmetis")
        raise lines.refusal(
            0,
            f"{lines.text[0].as_py()!r} may be a hyperedge, or a header as in hMETIS{doubt}. If it is a "
            f"hyperedge, pass --layout lines. If not, {fix}.",
        )
    return False


def hmetis_members(origin: str, rows: Rows) -> Rows:
    """Each hyperedge's ids, which run from 1 to `width - 1`."""
    if fault := _fault(rows):
        raise HyperbenchError(f"{origin} is not whole hMETIS: {fault}. Mend it, or pass --layout lines.")
    return _members(rows)


def _header(rows: Rows) -> list[int]:
    return [*rows.indices[: rows.indptr[1]].tolist(), 0]


def _members(rows: Rows) -> Rows:
    hyperedges, nodes, weights = _header(rows)[:3]
    body = rows.take(np.arange(1, hyperedges + 1))
    if weights % 10:
        return Rows(
            body.indptr - np.arange(hyperedges + 1), np.delete(body.indices, body.indptr[:-1]), nodes + 1
        )
    return Rows(body.indptr, body.indices, nodes + 1)


def _fault(rows: Rows) -> str | None:
    header = _header(rows) if len(rows) else []
    if len(header) not in (3, 4) or header[2] not in _FORMATS or not header[0]:
        return "the header is not the number of hyperedges, the number of nodes, and perhaps 1, 10 or 11"
    hyperedges, nodes, weights = header[:3]
    if (expected := hyperedges + nodes * (weights >= 10)) != len(rows) - 1:
        return f"{expected:,} lines should follow the header, and {len(rows) - 1:,} do"
    ids = _members(rows).indices
    if not len(ids) or ids.min() < 1 or ids.max() > nodes:
        return f"node ids should run from 1 to {nodes:,}"
    return None
