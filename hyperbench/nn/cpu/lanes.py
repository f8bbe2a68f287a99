"""Pieces of float32 rows as values that compiled loops keep in vector registers.

numba's own vectoriser keeps running sums in memory, which costs more than the arithmetic. Lanes support
`+`, `-` and `*`, also with scalars. Arrays are matrices with contiguous rows; row numbers are not checked.
"""

import operator
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

AVX512 = bool(binding.get_host_cpu_features().get("avx512f"))
_FLOAT, _WORD = ir.FloatType(), ir.IntType(32)


class Lanes(types.Type):
    def __init__(self, count: int) -> None:
        super().__init__(f"Lanes({count})")
        self.count, self.vector = count, ir.VectorType(_FLOAT, count)


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, lanes.vector)


def _repeat(builder: Any, value: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, count)(None), value, _WORD(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_WORD, count)(None))


def _operands(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments as vectors, with each scalar repeated."""
    return [
        value
        if isinstance(kind, Lanes)
        else _repeat(builder, context.cast(builder, value, kind, types.float32), signature.return_type.count)
        for kind, value in zip(signature.args, values, strict=True)
    ]


def _call(builder: Any, name: str, result: Any, *values: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values, **options)


def _define(function: Any, instruction: str) -> None:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(
            *_operands(context, builder, signature, values), flags=["contract"]
        )

    def result(a: Any, b: Any) -> Any:
        return a if isinstance(a, Lanes) else b if isinstance(b, Lanes) else None

    type_callable(function)(lambda context: result)
    for kinds in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
        lower_builtin(function, *kinds)(generate)


for _name in ("add", "sub", "mul"):
    _define(getattr(operator, _name), f"f{_name}")
    _define(getattr(operator, f"i{_name}"), f"f{_name}")


def _locate(context: Any, builder: Any, signature: Any, values: Any, lanes: Lanes) -> tuple[Any, Any, Any]:
    """Of (array, row, start): the address, whether all lanes lie in the row, and a mask of those that do."""
    array, (_, row, start) = context.make_array(signature.args[0])(context, builder, values[0]), values[:3]
    line = cgutils.pointer_add(builder, array.data, builder.mul(row, builder.extract_value(array.strides, 0)))
    left = builder.trunc(builder.sub(builder.extract_value(array.shape, 1), start), _WORD)
    places = ir.VectorType(_WORD, lanes.count)(list(range(lanes.count)))
    return (
        builder.bitcast(builder.gep(line, [start]), lanes.vector.as_pointer()),
        builder.icmp_signed(">=", left, _WORD(lanes.count)),
        builder.icmp_signed("<", places, _repeat(builder, left, lanes.count)),
    )


def _load(typing_context: Any, array: Any, row: Any, start: Any, like: Any) -> Any:
    """`array[row, start:]`, as many lanes as `like` has; zeros past the row's end."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, whole, mask = _locate(context, builder, signature, values, like)
        out = cgutils.alloca_once(builder, like.vector)
        with builder.if_else(whole, likely=True) as (plain, masked):
            with plain:
                builder.store(builder.load(address, align=4), out)
            with masked:
                name = f"llvm.masked.load.v{like.count}f32.p0"
                builder.store(
                    _call(builder, name, like.vector, address, _WORD(4), mask, like.vector(None)), out
                )
        return builder.load(out)

    return like(array, types.intp, types.intp, like), generate


def _store(typing_context: Any, array: Any, row: Any, start: Any, lanes: Any) -> Any:
    """`array[row, start:] = lanes`, up to the row's end."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address, whole, mask = _locate(context, builder, signature, values, lanes)
        with builder.if_else(whole, likely=True) as (plain, masked):
            with plain:
                builder.store(values[3], address, align=4)
            with masked:
                name = f"llvm.masked.store.v{lanes.count}f32.p0"
                _call(builder, name, ir.VoidType(), values[3], address, _WORD(4), mask)

    return types.void(array, types.intp, types.intp, lanes), generate


def _if_positive(typing_context: Any, test: Any, yes: Any, no: Any) -> Any:
    """In each lane, `yes if test > 0 else no`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        tested, *choices = _operands(context, builder, signature, values)
        return builder.select(builder.fcmp_ordered(">", tested, test.vector(None)), *choices)

    return test(test, yes, no), generate


def _total(typing_context: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name = f"llvm.vector.reduce.fadd.v{lanes.count}f32"
        return _call(builder, name, _FLOAT, _FLOAT(0), values[0], fastmath=["reassoc"])

    return types.float32(lanes), generate


def zeros(count: int) -> Any:
    """A function that gives `count` lanes of zeros."""
    lanes = Lanes(count)
    return intrinsic(lambda typing_context: (lanes(), lambda *arguments: lanes.vector(None)))


load: Any = intrinsic(_load)
store: Any = intrinsic(_store)
if_positive: Any = intrinsic(_if_positive)
total: Any = intrinsic(_total)
