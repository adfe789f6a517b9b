"""Vectors of eight numbers, for kernels whose loops are too short or odd for LLVM to vectorise.

They take Python's operators, lane by lane, and a scalar stands for itself in every lane. A
comparison gives a vector of booleans. LLVM maps them to whatever the processor has. They differ
from NumPy in two ways: `>>` shifts in zeros, and even `!=` is false where either side is NaN.

Loads and stores move eight elements, so the arrays behind them are padded by `LANES`.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from minrisk.core.compiled.jit import inlined
from minrisk.core.typing import Array

LANES = 8
#: The size of a cache line.
LINE_BYTES = 64

#: How annotations name a vector.
type Vector = Any

_INDEX = ir.IntType(32)


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> Array:
    """They start on a cache line, so that no vector of them straddles two."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.zeros(n_bytes + LINE_BYTES, np.uint8)
    return room[-room.ctypes.data % LINE_BYTES :][:n_bytes].view(dtype).reshape(shape)


class _VectorType(types.Type):
    def __init__(self, dtype: Any, lanes: int = LANES) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        lane = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(lane, kind.lanes))


def _broadcast(context: Any, code: Any, value: Any, kind: Any, vector: _VectorType) -> Any:
    """A vector as it is, or a scalar in every lane."""
    if isinstance(kind, _VectorType):
        return value
    blank = ir.Constant(context.get_value_type(vector), None)
    first = code.insert_element(blank, context.cast(code, value, kind, vector.dtype), _INDEX(0))
    return code.shuffle_vector(first, blank, ir.Constant(ir.VectorType(_INDEX, vector.lanes), None))


def _vector_among(*kinds: Any) -> Any:
    """The one vector type among these, if the rest are scalars."""
    others = {kind for kind in kinds if not isinstance(kind, types.Number | types.Boolean)}
    return (
        others.pop() if len(others) == 1 and isinstance(next(iter(others)), _VectorType) else None
    )


def _define(operation: Any, emit: Callable[..., Any], is_test: bool = False) -> None:
    @type_callable(operation)
    def declare(context: Any) -> Any:
        def result(left: Any, right: Any) -> Any:
            vector = _vector_among(left, right)
            return _VectorType(types.boolean, vector.lanes) if vector and is_test else vector

        return result

    def lower(context: Any, code: Any, signature: Any, values: Any) -> Any:
        vector = _vector_among(*signature.args)
        pairs = zip(values, signature.args, strict=True)
        return emit(
            code, vector.dtype, *(_broadcast(context, code, *pair, vector) for pair in pairs)
        )

    for scalar in (types.Number, types.Boolean):
        lower_builtin(operation, _VectorType, scalar)(lower)
        lower_builtin(operation, scalar, _VectorType)(lower)
    lower_builtin(operation, _VectorType, _VectorType)(lower)


def _arithmetic(on_integers: str, on_floats: str) -> Callable[..., Any]:
    def emit(code: Any, dtype: Any, left: Any, right: Any) -> Any:
        return getattr(code, on_floats if dtype in types.real_domain else on_integers)(left, right)

    return emit


def _comparison(sign: str) -> Callable[..., Any]:
    def emit(code: Any, dtype: Any, left: Any, right: Any) -> Any:
        if dtype in types.real_domain:
            return code.fcmp_ordered(sign, left, right)
        return (code.icmp_signed if dtype.signed else code.icmp_unsigned)(sign, left, right)

    return emit


for _name, _on_integers, _on_floats in [
    ("add", "add", "fadd"),
    ("sub", "sub", "fsub"),
    ("mul", "mul", "fmul"),
    ("truediv", "", "fdiv"),
    ("and", "and_", ""),
    ("or", "or_", ""),
    ("lshift", "shl", ""),
    ("rshift", "lshr", ""),  # shifts in zeros
]:
    for _form in (f"__{_name}__", f"__i{_name}__"):
        _define(getattr(operator, _form), _arithmetic(_on_integers, _on_floats))

for _name, _sign in {"lt": "<", "le": "<=", "eq": "==", "ne": "!=", "ge": ">=", "gt": ">"}.items():
    _define(getattr(operator, _name), _comparison(_sign), is_test=True)


def _address(context: Any, code: Any, array: Any, values: Any, lanes: int = LANES) -> Any:
    first = context.make_array(array)(context, code, values[0]).data
    vector = context.get_value_type(_VectorType(array.dtype, lanes))
    return code.bitcast(code.gep(first, [values[1]]), vector.as_pointer())


@intrinsic
def load(typing_context: Any, array: Any, start: Any) -> Any:
    def emit(context: Any, code: Any, signature: Any, values: Any) -> Any:
        return code.load(_address(context, code, array, values), align=1)

    return _VectorType(array.dtype)(array, types.int64), emit


@intrinsic
def load_line(typing_context: Any, array: Any, start: Any) -> Any:
    """As many elements as fill `LINE_BYTES`: sixteen singles, or eight doubles."""
    vector = _VectorType(array.dtype, 8 * LINE_BYTES // array.dtype.bitwidth)

    def emit(context: Any, code: Any, signature: Any, values: Any) -> Any:
        return code.load(_address(context, code, array, values, vector.lanes), align=1)

    return vector(array, types.int64), emit


@intrinsic
def lanes_of(typing_context: Any, array: Any) -> Any:
    """How many elements `load_line` reads."""
    lanes = ir.IntType(64)(8 * LINE_BYTES // array.dtype.bitwidth)
    return types.int64(array), lambda *_: lanes


@intrinsic
def load_like(typing_context: Any, array: Any, start: Any, model: Any) -> Any:
    """As many elements as `model` has lanes."""

    def emit(context: Any, code: Any, signature: Any, values: Any) -> Any:
        return code.load(_address(context, code, array, values, model.lanes), align=1)

    return _VectorType(array.dtype, model.lanes)(array, types.int64, model), emit


@intrinsic
def load_first(typing_context: Any, array: Any, start: Any, count: Any) -> Any:
    """Read no more than `count` elements, so that the array needs no padding. The rest are 0."""
    vector = _VectorType(array.dtype)

    def emit(context: Any, code: Any, signature: Any, values: Any) -> Any:
        counts = _broadcast(context, code, values[2], types.int64, _VectorType(types.int64))
        is_read = code.icmp_signed("<", counts.type([*range(LANES)]), counts)
        zeros = ir.Constant(context.get_value_type(vector), None)
        arguments = [_address(context, code, array, values), _INDEX(1), is_read, zeros]
        return _call(code, "masked.load", array.dtype, zeros.type, arguments, ".p0")

    return vector(array, types.int64, types.int64), emit


@intrinsic
def store(typing_context: Any, array: Any, start: Any, vector: Any) -> Any:
    def emit(context: Any, code: Any, signature: Any, values: Any) -> Any:
        code.store(values[2], _address(context, code, array, values, vector.lanes), align=1)

    return types.none(array, types.int64, _VectorType(array.dtype, vector.lanes)), emit


@intrinsic
def filled(typing_context: Any, scalar: Any) -> Any:
    vector = _VectorType(types.unliteral(scalar))

    def emit(context: Any, code: Any, signature: Any, values: Any) -> Any:
        return _broadcast(context, code, values[0], scalar, vector)

    return vector(scalar), emit


@intrinsic
def zeros_like(typing_context: Any, vector: Any) -> Any:
    return vector(vector), lambda context, *_: ir.Constant(context.get_value_type(vector), None)


@intrinsic
def lane_numbers(typing_context: Any) -> Any:
    numbers = ir.Constant(ir.VectorType(_INDEX, LANES), list(range(LANES)))
    return _VectorType(types.int32)(), lambda *_: numbers


@intrinsic
def lane_of(typing_context: Any, vector: Any, lane: Any) -> Any:
    return vector.dtype(vector, types.int64), lambda _, code, __, args: code.extract_element(*args)


@intrinsic
def with_lane(typing_context: Any, vector: Any, value: Any, lane: Any) -> Any:
    signature = vector(vector, vector.dtype, types.int64)
    return signature, lambda _, code, __, values: code.insert_element(*values)


@intrinsic
def where(typing_context: Any, tests: Any, if_true: Any, if_false: Any) -> Any:
    vector = _vector_among(if_true, if_false)

    def emit(context: Any, code: Any, signature: Any, values: Any) -> Any:
        chosen = _broadcast(context, code, values[1], if_true, vector)
        return code.select(
            values[0], chosen, _broadcast(context, code, values[2], if_false, vector)
        )

    return vector(tests, if_true, if_false), emit


@intrinsic
def as_bits(typing_context: Any, tests: Any) -> Any:
    """An integer with a bit for each lane that is true."""

    def emit(context: Any, code: Any, signature: Any, values: Any) -> Any:
        return code.zext(code.bitcast(values[0], ir.IntType(tests.lanes)), ir.IntType(64))

    return types.int64(tests), emit


def _conversion(instruction: str) -> Any:
    def declare(typing_context: Any, vector: Any, dtype: Any) -> Any:
        result = _VectorType(dtype.instance_type, vector.lanes)

        def emit(context: Any, code: Any, signature: Any, values: Any) -> Any:
            return getattr(code, instruction)(values[0], context.get_value_type(result))

        return result(vector, dtype), emit

    return intrinsic(declare)


#: `reinterpret(vector, np.float64)` reads the same bits as another type; `widen` pads with zeros.
reinterpret, widen = _conversion("bitcast"), _conversion("zext")
#: `extend(vector, np.float64)` gives the same floats in that precision.
extend = _conversion("fpext")
#: `narrow(vector, np.int32)` keeps the low bits; `as_floats(vector, np.float32)` takes integers.
narrow, as_floats = _conversion("trunc"), _conversion("sitofp")


@intrinsic
def store_rounded(typing_context: Any, array: Any, start: Any, doubles: Any) -> Any:
    """`store`, into an array of either precision."""

    def emit(context: Any, code: Any, signature: Any, values: Any) -> Any:
        rounded = code.fptrunc(values[2], context.get_value_type(_VectorType(array.dtype)))
        code.store(rounded, _address(context, code, array, values), align=1)

    return types.none(array, types.int64, _VectorType(types.float64)), emit


def _call(code: Any, name: str, dtype: Any, result: Any, values: Any, suffix: str = "") -> Any:
    """Call LLVM's function of this name for vectors of this type."""
    lane = f"{'f' if dtype in types.real_domain else 'i'}{dtype.bitwidth}"
    symbol = f"llvm.{name}.v{values[-1].type.count}{lane}{suffix}"
    kind = ir.FunctionType(result, [value.type for value in values])
    return code.call(code.module.declare_intrinsic(symbol, fnty=kind), values)


@intrinsic
def multiply_add(typing_context: Any, left: Any, right: Any, addend: Any) -> Any:
    """`left * right + addend`, in one instruction where the processor has it."""
    vector = _vector_among(left, right, addend)

    def emit(context: Any, code: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        values = [_broadcast(context, code, *pair, vector) for pair in pairs]
        return _call(code, "fmuladd", vector.dtype, values[0].type, values)

    return vector(left, right, addend), emit


@intrinsic
def lesser(typing_context: Any, left: Any, right: Any) -> Any:
    """`minimum` for floats that are never NaN. LLVM would turn that, before a store to where one of
    them came from, into a masked store, which is very slow on some processors."""

    def emit(context: Any, code: Any, signature: Any, values: Any) -> Any:
        result = _call(code, "minnum", left.dtype, values[0].type, values)
        result.fastmath.add("nnan")
        return result

    return left(left, left), emit


def _library_call(name: Callable[[Any], str], is_reduction: bool) -> Any:
    def declare(typing_context: Any, vector: Any) -> Any:
        result = vector.dtype if is_reduction else vector

        def emit(context: Any, code: Any, signature: Any, values: Any) -> Any:
            kind = context.get_value_type(result)
            return _call(code, name(vector.dtype), vector.dtype, kind, values)

        return result(vector), emit

    return intrinsic(declare)


def _extreme(word: str) -> Any:
    def name(dtype: Any) -> str:
        letter = "f" if dtype in types.real_domain else "s" if dtype.signed else "u"
        return f"vector.reduce.{letter}{word}"

    return _library_call(name, True)


#: They pass over NaN.
least, greatest = _extreme("min"), _extreme("max")
union = _library_call(lambda _: "vector.reduce.or", True)
log = _library_call(lambda _: "log", False)
root = _library_call(lambda _: "sqrt", False)
absolute = _library_call(lambda _: "fabs", False)


@intrinsic
def total(typing_context: Any, vector: Any) -> Any:
    """The sum of the lanes of floats, by halves."""

    def emit(context: Any, code: Any, signature: Any, values: Any) -> Any:
        [sums], width = values, vector.lanes
        while width := width // 2:
            low, high = (
                code.shuffle_vector(
                    sums, sums, ir.VectorType(_INDEX, width)([*range(i, i + width)])
                )
                for i in (0, width)
            )
            sums = code.fadd(low, high)
        return code.extract_element(sums, _INDEX(0))

    return vector.dtype(vector), emit


@inlined
def minimum(left: Vector, right: Vector) -> Vector:
    return where(left < right, left, right)


@inlined
def maximum(left: Vector, right: Vector) -> Vector:
    return where(left > right, left, right)
