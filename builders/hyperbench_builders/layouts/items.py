"""What every layout gives: rows of `node` and `hyperedge` ids, as text.

A row with both is an incidence. A row with one declares a node or a hyperedge, which may have no incidence.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from hyperbench.errors import HyperbenchError
from hyperbench.hypergraph import chunks

SCHEMA = pa.schema(dict.fromkeys(("node", "hyperedge", "label"), pa.string()))
MAX_ISOLATED = 10**7
"""How far a declared number of nodes or hyperedges may exceed the incidences."""
SUPPORTED = (
    "These layouts are read: a table of incidences (CSV, TSV, Parquet), a hyperedge a line, hMETIS, Benson's "
    "nverts and simplices, an incidence matrix (MatrixMarket, SciPy .npz, MATLAB .mat, .npy), PyG's "
    "hyperedge_index (.pt, .npy), HIF, XGI's older JSON, and lists of nodes in JSON or a pickle."
)


@dataclass(frozen=True)
class Items:
    layout: str
    """In words that follow "read as"."""
    parts: Iterable[pa.Table]


def unsupported(origin: str, cause: str = "is in a layout that is not supported") -> HyperbenchError:
    return HyperbenchError(f"{origin} {cause}".rstrip() + f". {SUPPORTED}")


def rows(**columns: Any) -> Iterator[pa.Table]:
    """From NumPy or Arrow arrays of one length, under names of `SCHEMA`."""
    table = pa.table(columns)
    for part in chunks(len(table), 1 << 20):
        some = table[part]
        gap = pa.nulls(len(some), pa.string())
        yield pa.table([some[name] if name in columns else gap for name in SCHEMA.names], SCHEMA.names).cast(
            SCHEMA
        )


def numbered(origin: str, kind: str, count: int, first: int, incidences: int) -> Iterator[pa.Table]:
    """Declares `count` ids of this kind, from `first`."""
    if count > incidences + MAX_ISOLATED:
        raise HyperbenchError(
            f"{origin} has {count:,} {kind}s and only {incidences:,} incidences. Number them without gaps, "
            "or give a table of incidences."
        )
    return rows(**{kind: np.arange(first, first + count)})
