"""Sixteen float32 numbers that kernels treat as one, with ``+ - * /``.

A window's rows are too short for numba to vectorise well by itself. LLVM maps this type onto
whatever vector registers the processor has. Indices are flat and unchecked: arrays must be
C-contiguous float32, with room for a whole set of lanes after the last index used.
"""

import math
import operator
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from ....core.kernels import kernel

LANES = 16

# For kernels that allocate nothing. Counting references to their arrays would add half again.
lane_kernel = kernel(_nrt=False, forceinline=True, fastmath={"contract", "arcp"})
# For those that only kernels call: an entry from Python takes as long to compile as a small body.
inner_kernel = partial(lane_kernel, no_cpython_wrapper=True)
# For those that compile sooner as part of their only caller. Bodies full of lanes seldom do.
inlined_kernel = partial(lane_kernel, inline="always")

_operation: Any = intrinsic  # callers leave out the first argument, which type checkers miss
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_VECTOR = ir.VectorType(_FLOAT, LANES)


class _LanesType(types.Type):
    pass


_lanes = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), _VECTOR.as_pointer())


def _as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _lanes:
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_VECTOR(None), number, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, LANES)(None))


@_operation
def load(_: Any, array: Any, index: Any) -> Any:
    """``array.flat[index : index + LANES]``."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return _lanes(array, types.intp), emit


@_operation
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """``array.flat[index : index + LANES] = lanes``."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return types.void(array, types.intp, _lanes), emit


@_operation
def spread(_: Any, number: Any) -> Any:
    """One number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _as_vector(context, builder, values[0], number)

    return _lanes(number), emit


def _call(builder: Any, name: str, result: Any, values: list[Any]) -> Any:
    """Call one of LLVM's own functions on lanes, in whichever order is fastest."""
    kind = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, values, fastmath=["reassoc", "nnan"])


@_operation
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, "vector.reduce.fadd", _FLOAT, [_FLOAT(-0.0), *values])

    return types.float32(_lanes), emit


@_operation
def larger(_: Any, left: Any, right: Any) -> Any:
    """The larger number in each lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, "maxnum", _VECTOR, values)

    return _lanes(_lanes, _lanes), emit


@_operation
def fold(_: Any, left: Any, right: Any) -> Any:
    """The sums of neighbouring pairs of lanes: those of `left`, then those of `right`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        picks = (ir.VectorType(_INT, LANES)([*range(n, 2 * LANES, 2)]) for n in (0, 1))
        return builder.fadd(*(builder.shuffle_vector(*values, pick) for pick in picks))

    return _lanes(_lanes, _lanes), emit


def _define(operators: tuple[Any, ...], instruction: str) -> None:
    """Give lanes an arithmetic operator. A plain number on either side is spread."""

    def result_type(_: Any) -> Any:
        return lambda left, right: _lanes if _lanes in (left, right) else None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sides = zip(values, signature.args, strict=True)
        vectors = [_as_vector(context, builder, *side) for side in sides]
        return getattr(builder, instruction)(*vectors, flags=["contract"])

    for each in operators:
        type_callable(each)(result_type)
        for sides in (_lanes, _lanes), (_lanes, types.Number), (types.Number, _lanes):
            lower_builtin(each, *sides)(emit)


_define((operator.add, operator.iadd), "fadd")
_define((operator.sub, operator.isub), "fsub")
_define((operator.mul, operator.imul), "fmul")
_define((operator.truediv,), "fdiv")


def aligned(*shape: int) -> np.ndarray:
    """Zeros that start on a cache line, which doubles the speed of loading lanes."""
    size = math.prod(shape)
    room = np.zeros(size + LANES, np.float32)
    return room[-room.__array_interface__["data"][0] // 4 % LANES :][:size].reshape(shape)
