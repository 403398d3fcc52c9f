"""Sixteen float32 numbers as one value in a kernel, which the processor works on at once.

The compiler vectorises long loops well, but spends more on entering a loop of sixteen than on its work.
`Lanes` take + - * and / with each other and with numbers. Their arrays must be float32 and contiguous.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 16  # by definition; they fill one register of AVX-512, or two of AVX2
Lanes = Any
"""For annotations. The values exist only in compiled code."""

# LLVM's types for them, and the alignment in bytes of one float32, since rows start anywhere.
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)
_ALIGNMENT = 4
_FUSED = ("contract",)
intrinsic: Callable[[Any], Callable[..., Any]] = extending.intrinsic  # whose callers omit the first argument


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("lanes")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


_LANES = _Lanes()


def _repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTS(None))


def _as_lanes(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    return value if kind == _LANES else _repeated(builder, context.cast(builder, value, kind, types.float32))


def _larger(builder: Any, one: Any, other: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", one, other), one, other)


def _sum(builder: Any, one: Any, other: Any) -> Any:
    return builder.fadd(one, other, flags=_FUSED)


def _define(emit: Callable, *functions: Callable) -> None:
    """Let functions of two numbers take lanes for either or both."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(signature.args, values, strict=True)
        return emit(builder, *(_as_lanes(context, builder, *pair) for pair in pairs))

    for function in functions:
        type_callable(function)(lambda _: lambda one, other: _LANES if _LANES in (one, other) else None)
        for kinds in ((_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)):
            lower_builtin(function, *kinds)(lower)


def maximum(one: Lanes, other: Lanes) -> Lanes:
    """The larger in each lane."""
    raise TypeError("Only kernels have lanes.")


_define(_sum, operator.add, operator.iadd)
_define(lambda builder, *both: builder.fsub(*both, flags=_FUSED), operator.sub, operator.isub)
_define(lambda builder, *both: builder.fmul(*both, flags=_FUSED), operator.mul, operator.imul)
_define(lambda builder, *both: builder.fdiv(*both), operator.truediv, operator.itruediv)
_define(_larger, maximum)


@intrinsic
def full(_: Any, number: Any) -> Any:
    """The number in every lane."""
    return _LANES(number), lambda context, builder, _, values: _as_lanes(context, builder, number, *values)


def _folding(emit: Callable) -> Any:
    """The function that combines all lanes into one number, half with half."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (lanes,), half = values, LANES
        while half := half // 2:
            halves = (ir.VectorType(ir.IntType(32), half)([*range(k, k + half)]) for k in (0, half))
            lanes = emit(builder, *[builder.shuffle_vector(lanes, lanes, each) for each in halves])
        return builder.extract_element(lanes, ir.IntType(32)(0))

    return intrinsic(lambda _, lanes: (types.float32(_LANES), lower))


total, largest = _folding(_sum), _folding(_larger)


@intrinsic
def exp(_: Any, lanes: Any) -> Any:
    """The exponential of lanes that are at most 0, to within 1e-5: Taylor's series of x / 16, to the 16th."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        x, power = _larger(builder, values[0], _FLOATS(-16.0)), _FLOATS(16.0**-5 / math.factorial(5))
        for order in range(4, -1, -1):
            power = _sum(
                builder, builder.fmul(power, x, flags=_FUSED), _FLOATS(16.0**-order / math.factorial(order))
            )
        for _ in range(4):
            power = builder.fmul(power, power)
        return power

    return _LANES(_LANES), lower


def _array(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if kind.dtype != types.float32 or kind.layout != "C":
        raise TypeError(f"Lanes need a contiguous float32 array, not {kind}.")
    return context.make_array(kind)(context, builder, value)


def _located(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, Any]:
    """The address of `array[index]`, and which lanes from there on lie within its row."""
    kind, kinds = signature.args[:2]
    array = _array(context, builder, kind, values[0])
    parts = zip(cgutils.unpack_tuple(builder, values[1]), kinds, strict=True)
    index = [context.cast(builder, *part, types.intp) for part in parts]
    address = cgutils.get_item_pointer(context, builder, kind, array, index)
    left = builder.trunc(
        builder.sub(builder.extract_value(array.shape, kind.ndim - 1), index[-1]), _INTS.element
    )
    inside = builder.icmp_signed("<", _INTS([*range(LANES)]), _repeated(builder, left))
    return builder.bitcast(address, _FLOATS.as_pointer()), inside


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [each.type for each in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The sixteen numbers from `array[index]` on, which its row must have."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_located(context, builder, signature, values)[0], align=_ALIGNMENT)

    return _LANES(array, index), lower


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The reverse of `load`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _located(context, builder, signature, values)[0], align=_ALIGNMENT)

    return types.none(array, index, _LANES), lower


@intrinsic
def load_part(_: Any, array: Any, index: Any) -> Any:
    """Like `load`, with zeros where the row has ended."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, inside = _located(context, builder, signature, values)
        arguments = address, _INTS.element(_ALIGNMENT), inside, _FLOATS(None)
        return _call(builder, "llvm.masked.load.v16f32.p0", _FLOATS, *arguments)

    return _LANES(array, index), lower


@intrinsic
def store_part(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Like `store`, as far as the row goes."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address, inside = _located(context, builder, signature, values)
        arguments = values[2], address, _INTS.element(_ALIGNMENT), inside
        _call(builder, "llvm.masked.store.v16f32.p0", ir.VoidType(), *arguments)

    return types.none(array, index, _LANES), lower


@intrinsic
def bilinear(_: Any, image: Any, x: Any, y: Any) -> Any:
    """An image at lanes of (column, row) from the centre of its first pixel, which must lie within it."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array, (x, y) = _array(context, builder, image, values[0]), values[1:]
        width = builder.trunc(builder.extract_value(array.shape, 1), _INTS.element)
        column, row = builder.fptosi(x, _INTS), builder.fptosi(y, _INTS)
        right, down = (
            builder.fsub(x, builder.sitofp(column, _FLOATS)),
            builder.fsub(y, builder.sitofp(row, _FLOATS)),
        )
        corners = builder.add(builder.mul(row, _repeated(builder, width)), column)
        upper, lower = (
            _between(builder, _neighbours(builder, start, corners), right)
            for start in (array.data, builder.gep(array.data, [width]))
        )
        return _between(builder, [upper, lower], down)

    return _LANES(image, _LANES, _LANES), lower


def _neighbours(builder: Any, start: Any, places: Any) -> list[Any]:
    """The numbers at some places, and those after them. One load brings both, and beats a gather."""
    word, lane = ir.IntType(64), _INTS.element
    pairs = ir.VectorType(word, LANES)(None)
    for k in range(LANES):
        address = builder.gep(start, [builder.zext(builder.extract_element(places, lane(k)), word)])
        pair = builder.load(builder.bitcast(address, word.as_pointer()), align=_ALIGNMENT)
        pairs = builder.insert_element(pairs, pair, lane(k))
    pairs = builder.bitcast(pairs, ir.VectorType(ir.FloatType(), 2 * LANES))
    return [builder.shuffle_vector(pairs, pairs, _INTS([*range(k, 2 * LANES, 2)])) for k in range(2)]


def _between(builder: Any, ends: list[Any], share: Any) -> Any:
    return _sum(builder, ends[0], builder.fmul(share, builder.fsub(ends[1], ends[0]), flags=_FUSED))
