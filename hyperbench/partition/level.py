"""A weighted hypergraph, as the compiled loops read it."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

from hyperbench.hypergraph import Rows

AHEAD = 12
"""How many incidences early a loop asks for memory. Ids are shuffled, so most reads miss the cache."""


class Level(NamedTuple):
    """Compressed rows in both directions, in any order within a row, and int32 weights."""

    member_starts: np.ndarray
    members: np.ndarray
    membership_starts: np.ndarray
    memberships: np.ndarray
    node_weights: np.ndarray
    hyperedge_weights: np.ndarray

    @classmethod
    def of(cls, members: Rows, memberships: Rows, *weights: np.ndarray) -> "Level":
        arrays = (members.indptr, members.indices, memberships.indptr, memberships.indices, *weights)
        views = [array.view() for array in arrays]
        for view in views:
            view.flags.writeable = False  # As mapped arrays are, so that each loop is compiled once.
        return cls(*views)

    def rows(self) -> Rows:
        """The nodes of each hyperedge."""
        return Rows(self.member_starts, self.members, len(self.node_weights))


def _prefetch(typing_context: Any, array: Any, row: Any) -> Any:
    """Start loading `array[row]` into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0])
        offset = builder.mul(arguments[1], builder.extract_value(data.strides, 0))
        pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        address = builder.gep(builder.bitcast(data.data, pointer), [offset])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(function, [address, word(0), word(3), word(1)])

    return types.void(array, types.intp), generate


prefetch: Any = intrinsic(_prefetch)


@njit(inline="always")
def look_ahead(
    position: int, memberships: np.ndarray, starts: np.ndarray, weights: np.ndarray, rows: np.ndarray
) -> None:
    """Prefetch the start, weight and row of the hyperedges that follow `memberships[position]`."""
    if position + 2 * AHEAD < len(memberships):
        prefetch(starts, memberships[position + 2 * AHEAD])
        prefetch(weights, memberships[position + AHEAD])
        prefetch(rows, starts[memberships[position + AHEAD]])
