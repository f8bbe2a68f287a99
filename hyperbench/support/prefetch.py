"""Prefetch instructions for compiled loops. Ids are shuffled, so most of their reads miss the cache."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


def _fetch(builder: Any, start: Any, offset: Any, locality: int) -> None:
    pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
    function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
    address = builder.gep(builder.bitcast(start, pointer), [offset])
    builder.call(function, [address, word(0), word(locality), word(1)])


def _prefetch(typing_context: Any, array: Any, row: Any) -> Any:
    """Start loading `array[row]` into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0])
        _fetch(builder, data.data, builder.mul(arguments[1], builder.extract_value(data.strides, 0)), 3)

    return types.void(array, types.intp), generate


def _prefetch_byte(typing_context: Any, array: Any, offset: Any) -> Any:
    """Start loading the byte at `offset`, which may lie outside the array, into the second-level cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _fetch(builder, context.make_array(array)(context, builder, arguments[0]).data, arguments[1], 2)

    return types.void(array, types.intp), generate


prefetch: Any = intrinsic(_prefetch)
prefetch_byte: Any = intrinsic(_prefetch_byte)
