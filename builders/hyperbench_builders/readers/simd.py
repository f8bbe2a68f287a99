"""Reading `LANES` bytes at once from numba code. Callers pass addresses, and check the bounds themselves."""

from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic

LANES = 32
_BYTE = ir.IntType(8)
_VECTOR = ir.VectorType(_BYTE, LANES)


def _load(builder: Any, address: Any, kind: Any) -> Any:
    return builder.load(builder.inttoptr(address, kind.as_pointer()), align=1)


def _counter(stops: bytes) -> Any:
    """A function of an address: how many of the bytes there come before any of `stops`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        loaded, mask = _load(builder, args[0], _VECTOR), ir.IntType(LANES)
        hits = mask(0)
        for byte in stops:
            equal = builder.icmp_unsigned("==", loaded, ir.Constant(_VECTOR, [byte] * LANES))
            hits = builder.or_(hits, builder.bitcast(equal, mask))
        return builder.zext(builder.cttz(hits, ir.IntType(1)(0)), ir.IntType(64))

    return intrinsic(lambda typing_context, address: (numba.int64(address), generate))


def _byte_at(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(_load(builder, args[0], _BYTE), ir.IntType(64))

    return numba.int64(address), generate


def _copy_lanes(typing_context: Any, source: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(
            _load(builder, args[0], _VECTOR), builder.inttoptr(args[1], _VECTOR.as_pointer()), align=1
        )

    return numba.void(source, target), generate


before_line_end = _counter(b"\n")
before_string_stop = _counter(b'"\\\n')
byte_at: Any = intrinsic(_byte_at)
copy_lanes: Any = intrinsic(_copy_lanes)
