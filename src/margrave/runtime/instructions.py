"""The functions that margrave adds to Numba's language. Other modules name them through `compiling.instruction`."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing import signature
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from margrave.runtime.lanes import LANES

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INT = ir.IntType(32)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_lanes = _Lanes()
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _instruction(typing: Callable[..., Any]) -> Callable[..., Any]:
    """Make a Numba intrinsic. `typing` maps a context and the arguments' types to a signature and a code builder."""
    return intrinsic(typing)


def _is_flat(array: Any) -> bool:
    return isinstance(array, types.Array) and array.layout == "C"


def _address(context: Any, builder: Any, kind: Any, values: Any, reach: int) -> Any:
    """Return the address of an element by its flat index. If bounds are checked, `reach` elements must lie there."""
    array, index = context.make_array(kind)(context, builder, values[0]), values[1]
    if context.enable_boundscheck and reach:
        for end in (index, builder.add(index, index.type(reach - 1))):
            cgutils.do_boundscheck(context, builder, end, array.nitems)
    return builder.gep(array.data, [index])


@_instruction
def load(_: Any, array: Any, index: Any) -> Any:
    """Return `array.flat[index : index + LANES]` as one vector. Numbers in single precision are widened."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, kind = _address(context, builder, array, values, LANES), context.get_value_type(array.dtype)
        numbers = builder.load(builder.bitcast(address, ir.VectorType(kind, LANES).as_pointer()), align=4)
        return builder.fpext(numbers, _VECTOR)

    return (_lanes(array, types.intp), build) if _is_flat(array) and array.dtype in types.real_domain else None


@_instruction
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write the vector `value` to `array.flat[index : index + LANES]`."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, array, values, LANES)
        builder.store(values[2], builder.bitcast(address, _VECTOR.as_pointer()), align=8)

    return (types.void(array, types.intp, _lanes), build) if _is_flat(array) and array.dtype == types.float64 else None


@_instruction
def spread(_: Any, number: Any) -> Any:
    """Return a vector with `number` in every lane."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), values[0], _INT(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INT, LANES)([0] * LANES))

    return _lanes(types.float64), build


@_instruction
def lane(_: Any, vector: Any, index: Any) -> Any:
    """Return the number in one lane of a vector."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_element(*values)

    return types.float64(_lanes, types.intp), build


@_instruction
def larger(_: Any, a: Any, b: Any) -> Any:
    """Return `a if a > b else b`, for two numbers or in each lane. Unlike `max`, this is one instruction."""
    return _selection(">", a)


@_instruction
def smaller(_: Any, a: Any, b: Any) -> Any:
    """Return `a if a < b else b`, in the same way."""
    return _selection("<", a)


@_instruction
def first_above(_: Any, a: Any, b: Any, start: Any) -> Any:
    """Return the first lane from `start` on in which `a > b`, or a number past the last lane if there is none."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.zext(builder.bitcast(builder.fcmp_ordered(">", *values[:2]), ir.IntType(LANES)), values[2].type)
        return builder.cttz(builder.shl(builder.lshr(bits, values[2]), values[2]), ir.IntType(1)(0))

    return types.intp(_lanes, _lanes, types.intp), build


def _selection(comparison: str, a: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(comparison, *values), *values)

    kind = _lanes if a == _lanes else types.float64
    return kind(kind, kind), build


@_instruction
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring array.flat[index] into the cache. An index out of range does no harm."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(_address(context, builder, array, values, 0), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, _INT(0), _INT(3), _INT(1)])  # To be read, kept near, and data.

    return (types.void(array, types.intp), build) if _is_flat(array) else None


def _define(operation: Any, instruction: str) -> None:
    type_callable(operation)(lambda _: lambda a, b: _lanes if a == b == _lanes else None)
    lower_builtin(operation, _Lanes, _Lanes)(lambda _, builder, __, values: getattr(builder, instruction)(*values))


_define(operator.add, "fadd")
_define(operator.mul, "fmul")


def _only(kind: Any) -> Any:
    """Make a function for compiled code that returns its argument if that is of Numba's type `kind`, or else None.

    Numba compiles no code for an argument that is None, so a caller gets just the code for the type that it is given.
    """

    def typing(_: Any, w: Any) -> Any:
        if isinstance(w, kind):
            return signature(w, w), lambda context, builder, _, values: values[0]
        return signature(types.none, w), lambda context, *_: context.get_dummy_value()

    return intrinsic(typing)


if_array, if_tuple = _only(types.Array), _only(types.BaseTuple)
