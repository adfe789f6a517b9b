"""An ONNX graph under construction, and its values, on which arithmetic adds nodes."""

import dataclasses
import itertools
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from minrisk.core.errors import require
from minrisk.core.typing import Array

_ML = "ai.onnx.ml"
_OPSETS = {"": 21, _ML: 5}
_IR_VERSION = 10  # the one that came with those
_DOMAINS = {"LabelEncoder": _ML, "TreeEnsemble": _ML}
#: Protobuf's limit, less room for the names of the inputs and classes.
_MOST_BYTES = 2**31 - 2**24


class Graph:
    def __init__(self, reserved_names: Collection[str]) -> None:
        opsets = [helper.make_opsetid(*each) for each in _OPSETS.items()]
        self.proto = onnx.ModelProto(ir_version=_IR_VERSION, opset_import=opsets)
        self._names = (f"v{k}" for k in itertools.count() if f"v{k}" not in reserved_names)
        self._n_bytes = 0

    def input(self, name: str, dtype: Any, description: str) -> Value:
        self.proto.graph.input.append(_declared(name, dtype, (), description))
        return Value(self, name)

    def output(
        self, name: str, value: Value, dtype: Any, description: str, width: int | None = None
    ) -> None:
        self.proto.graph.node.add(op_type="Identity", input=[value.name], output=[name])
        shape = () if width is None else (width,)
        self.proto.graph.output.append(_declared(name, dtype, shape, description))

    def constant(self, values: Any) -> Value:
        """Of the array's own type."""
        tensor = numpy_helper.from_array(np.asarray(values), next(self._names))
        self._count(tensor)
        self.proto.graph.initializer.append(tensor)
        return Value(self, tensor.name)

    def apply(self, operator: str, *inputs: Any, **attributes: Any) -> Value:
        return self.node(operator, inputs, attributes)[0]

    def node(
        self,
        operator: str,
        inputs: Sequence[Any],
        attributes: dict[str, Any],
        n_outputs: int = 1,
        name: str | None = None,
    ) -> list[Value]:
        """Any input that is no `Value` becomes a constant."""
        values = [each if isinstance(each, Value) else self.constant(each) for each in inputs]
        outputs = list(itertools.islice(self._names, n_outputs))
        node = self.proto.graph.node.add(
            op_type=operator,
            domain=_DOMAINS.get(operator),
            input=[value.name for value in values],
            output=outputs,
            name=name and f"{name} ({outputs[0]})",
        )
        for key, value in attributes.items():
            _add_attribute(node, key, value)
        self._count(node)
        return [Value(self, output) for output in outputs]

    def require_room(self, n_bytes: int) -> None:
        require(
            self._n_bytes + n_bytes <= _MOST_BYTES,
            "The model is too large to export, as an ONNX file holds at most 2 GB. For a forest, "
            "use fewer trees (n_estimators) or larger leaves (min_samples_leaf).",
        )

    def _count(self, part: Any) -> None:
        n_bytes = part.ByteSize() + 6  # with its tag and length
        self.require_room(n_bytes)
        self._n_bytes += n_bytes


def _declared(name: str, dtype: Any, shape: tuple[int, ...], description: str) -> Any:
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, ["rows", *shape], description)


def _add_attribute(node: onnx.NodeProto, key: str, value: Any) -> None:
    """An array of int64 or booleans becomes a list of integers, and any other a tensor."""
    if not isinstance(value, np.ndarray):
        node.attribute.append(helper.make_attribute(key, value))
    elif value.dtype in (np.int64, bool):  # the helper would check each one's type, which is slow
        integers = value.astype(np.int64).tolist()
        node.attribute.add(name=key, type=onnx.AttributeProto.INTS, ints=integers)
    else:
        node.attribute.append(helper.make_attribute(key, numpy_helper.from_array(value)))


@dataclasses.dataclass(frozen=True)
class Value:
    """A tensor whose first axis is the rows. Numbers are doubles, and broadcast as in NumPy."""

    graph: Graph
    name: str

    __array_ufunc__ = None  # so that an array on the left defers to the methods here

    def apply(self, operator: str, *others: Any, **attributes: Any) -> Value:
        return self.graph.apply(operator, self, *others, **attributes)

    def _with(self, operator: str, *operands: Any) -> Value:
        doubles = (
            each if isinstance(each, Value) else np.asarray(each, float) for each in operands
        )
        return self.graph.apply(operator, *doubles)

    def __add__(self, other: Any) -> Value:
        return self._with("Add", self, other)

    def __mul__(self, other: Any) -> Value:
        return self._with("Mul", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Any) -> Value:
        return self._with("Sub", self, other)

    def __rsub__(self, other: Any) -> Value:
        return self._with("Sub", other, self)

    def __truediv__(self, other: Any) -> Value:
        return self._with("Div", self, other)

    def __mod__(self, other: Any) -> Value:
        return self - self // other * other

    def __floordiv__(self, other: Any) -> Value:
        return (self / other).apply("Floor")

    def __lt__(self, other: Any) -> Value:
        return self._with("Less", self, other)

    def __le__(self, other: Any) -> Value:
        return self._with("LessOrEqual", self, other)

    def __gt__(self, other: Any) -> Value:
        return self._with("Greater", self, other)

    def __ge__(self, other: Any) -> Value:
        return self._with("GreaterOrEqual", self, other)

    def __or__(self, other: Value) -> Value:
        return self.apply("Or", other)

    def __abs__(self) -> Value:
        return self.apply("Abs")

    def __matmul__(self, matrix: Array) -> Value:
        # ONNX Runtime would fold a scalar factor into a MatMul, in single precision.
        return self._with("Gemm", self, matrix)

    def exp(self) -> Value:
        return self.apply("Exp")

    def log(self) -> Value:
        return self.apply("Log")

    def softmax(self) -> Value:
        return self.apply("Softmax", axis=1)

    def is_nan(self) -> Value:
        return self.apply("IsNaN")

    def choose(self, if_true: Any, if_false: Any) -> Value:
        return self._with("Where", self, if_true, if_false)

    def filled(self, fill: Any) -> Value:
        return self.is_nan().choose(fill, self)

    def at_least(self, low: Any) -> Value:
        """Runtimes differ on what this and the next two make of NaN."""
        return self._with("Max", self, low)

    def at_most(self, high: Any) -> Value:
        return self._with("Min", self, high)

    def clip(self, low: Any, high: Any) -> Value:
        return self.at_least(low).at_most(high)

    def as_double(self) -> Value:
        return self.apply("Cast", to=onnx.TensorProto.DOUBLE)

    def as_index(self) -> Value:
        return self.apply("Cast", to=onnx.TensorProto.INT64)

    def sum(self, axis: int = 1, keepdims: bool = False) -> Value:
        return self.apply("ReduceSum", _indices([axis]), keepdims=int(keepdims))

    def argmax(self) -> Value:
        """Each row's first greatest column, as an index."""
        return self.apply("ArgMax", axis=1, keepdims=0)

    def take(self, places: Any, axis: int = 1) -> Value:
        """As in NumPy: one place drops the axis."""
        return self.apply("Gather", _indices(places), axis=axis)

    def look_up(self, table: Array) -> Value:
        """The table's entries, or rows, at these indices."""
        return self.graph.apply("Gather", table, self)

    def with_axis(self, axis: int = 1) -> Value:
        return self.apply("Unsqueeze", _indices([axis]))

    def flattened(self) -> Value:
        """Rows × everything else."""
        return self.apply("Flatten", axis=1)

    def for_each_row(self, values: Any) -> Value:
        """These numbers, repeated for each of its rows."""
        shape = self.apply("Shape", end=1).apply("Concat", _indices([len(values)]), axis=0)
        return self.graph.apply("Expand", np.asarray(values, float), shape)

    def unless(self, is_bad: Value, complaint: str) -> Value:
        """Itself, but scoring stops if any entry is bad.

        ONNX has no assertion. An index out of range is an error, which names its node.
        """
        inputs = np.zeros(1), is_bad.as_index()
        return self + self.graph.node("Gather", inputs, {}, name=complaint)[0]


def _indices(places: Any) -> Array:
    return np.asarray(places, np.int64)


def side_by_side(blocks: Sequence[Value]) -> Value:
    return blocks[0] if len(blocks) == 1 else blocks[0].apply("Concat", *blocks[1:], axis=1)


def total(values: Sequence[Value]) -> Value:
    """One at a time, so that a runtime need not hold them all."""
    return sum(values[1:], values[0])
