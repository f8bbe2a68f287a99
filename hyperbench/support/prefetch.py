"""Prefetch instructions for compiled loops. Ids are shuffled, so most of their reads miss the cache."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


def _prefetcher(locality: int, by_row: bool) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array, offset = context.make_array(signature.args[0])(context, builder, arguments[0]), arguments[1]
        if by_row:
            offset = builder.mul(offset, builder.extract_value(array.strides, 0))
        pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        address = builder.gep(builder.bitcast(array.data, pointer), [offset])
        builder.call(function, [address, word(0), word(locality), word(1)])

    return intrinsic(lambda typing_context, array, at: (types.void(array, types.intp), generate))


prefetch = _prefetcher(locality=3, by_row=True)
"""(array, row): start loading `array[row]` into the cache."""
prefetch_byte = _prefetcher(locality=2, by_row=False)
"""(array, offset): start loading that byte, which may lie outside the array, into the second-level cache."""
