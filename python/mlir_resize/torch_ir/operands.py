"""What is known at compile time about sizes, scales and other small operands.

Whatever is not known becomes a `Deferred` leaf, which `torch_ir.bridge` later reads at run time.
Shape arithmetic is followed far enough to notice that a size is the input's own length.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from torch_mlir import ir

from mlir_resize.torch_ir.constants import constant_array
from mlir_resize.torch_ir.types import TensorType, most_refined, op_name, producer
from resize_core.elements import ELEMENTS
from resize_core.failure import MatchFailure
from resize_core.quantities import Deferred, Quantity, cast, floor, is_int, is_known, known

# No operand of a resize is longer than twice the rank.
_MAX_ELEMENTS = 128
_MAX_DEPTH = 64

_RESHAPES = {
    "onnx.Identity",
    "tensor_static_info_cast",
    "aten.squeeze",
    "aten.squeeze.dim",
    "aten.unsqueeze",
    "aten.view",
    "aten.reshape",
}
_NUMPY_TYPES = {"si64": np.int64, "si32": np.int32, "f32": np.float32, "f64": np.float64}
_FOLDS: dict[str, Callable[..., Any]] = {
    "aten.to.dtype": lambda x, *_: x,
    "aten.floor": floor,
    "aten.mul.Tensor": operator.mul,
    "aten.div.Tensor": operator.truediv,
}


def is_none(value: ir.Value) -> bool:
    return str(_underlying(value).type) == "!torch.none"


def scalar(value: ir.Value) -> float | None:
    """The number that a value holds, if it is one constant. It is not rounded to any other type."""
    op, type_ = producer(value), TensorType.of(value)
    if op is None:
        return None
    name = op_name(op)
    if name in ("constant.int", "constant.float", "constant.bool"):
        number: float = op.attributes["value"].value
        return number
    if name in ("prim.NumToTensor.Scalar", "aten.item"):
        return scalar(op.operands[0])
    if name == "aten.scalar_tensor" and type_ and type_.element in ELEMENTS:
        found = scalar(op.operands[0])
        return None if found is None else ELEMENTS[type_.element].held(found)
    items = Operands().elements(value) if type_ and type_.shape in ((), (1,)) else None
    if not (items and is_known(*items)):
        return None
    return items[0] if isinstance(items[0], int) else float(items[0])  # type: ignore[arg-type]


def is_length(value: ir.Value) -> bool:
    """Whether a number is a length, or differs from one by so little that 32 bits hold it."""
    op = producer(value)
    if op is not None and op_name(op) in ("aten.add.int", "aten.sub.int"):
        return is_length(op.operands[0]) and abs(scalar(op.operands[1]) or 2**8) < 2**8
    return op is not None and op_name(op) == "aten.size.int"


def _underlying(value: ir.Value) -> ir.Value:
    op = producer(value)
    return op.operands[0] if op is not None and op.name == "torch.derefine" else value


class Operands:
    """Reads the operands of one op. The same run-time number always gives the same leaf."""

    def __init__(self, lengths_of: Callable[[ir.Value], Sequence[Quantity]] = lambda _: ()) -> None:
        """`lengths_of` may know more of a tensor than its type does."""
        self._lengths_of = lengths_of
        self._leaves: dict[tuple[Any, ...], Deferred] = {}
        self._tensors: dict[ir.Value, list[Quantity] | None] = {}
        self._depth = 0

    def _leaf(self, *key: Any) -> Deferred:
        return self._leaves.setdefault(key, Deferred(*key))

    def shape(self, value: ir.Value) -> list[Quantity] | None:
        if lengths := self._lengths_of(value):
            return list(lengths)
        value = most_refined(value)
        type_ = TensorType.of(value)
        if type_ is None or type_.shape is None:
            return None
        return [
            self._leaf("length", value, index) if length is None else length
            for index, length in enumerate(type_.shape)
        ]

    def constant(self, value: ir.Value, kind: str, name: str) -> Any:
        """A `bool` or `str` operand, which has to be a constant."""
        op = producer(_underlying(value))
        if op is None or op.name != f"torch.constant.{kind}":
            raise MatchFailure(f"`{name}` must be a constant {kind}, but is a {value.type} value")
        return op.attributes["value"].value

    def number(self, value: ir.Value, kind: str, name: str) -> Quantity:
        """An `int` or `float` operand."""
        value = _underlying(value)
        if str(value.type) != f"!torch.{kind}":
            raise MatchFailure(f"`{name}` must be of type {kind}, but is {value.type}")
        return self._number(value)

    def numbers(self, value: ir.Value, kind: str, name: str) -> list[Quantity]:
        """A list of `int` or `float`."""
        op = producer(_underlying(value))
        if op and op.name == "torch.prim.tolist" and (items := self.elements(op.operands[0])):
            return items
        if op is None or op.name != "torch.prim.ListConstruct":
            raise MatchFailure(
                f"`{name}` must be a list made by torch.prim.ListConstruct, "
                f"but is an opaque {value.type}"
            )
        return [self.number(item, kind, name) for item in op.operands]

    def _number(self, value: ir.Value) -> Quantity:
        op = producer(value)
        name = None if op is None else op_name(op)
        if op is not None and name in ("constant.int", "constant.float"):
            number: float = op.attributes["value"].value
            return number
        if op is not None and name == "aten.size.int":
            shape, index = self.shape(op.operands[0]), self._number(op.operands[1])
            if shape and is_int(index) and -len(shape) <= index < len(shape):
                return shape[index]
        if op is not None and name in ("aten.item", "aten.Int.Tensor"):
            items = self.elements(op.operands[0])
            is_whole = str(value.type) == "!torch.int"
            if items and is_known(items[0]):
                return cast(items[0], int if is_whole else float)
        return self._leaf("number", value)

    def elements(self, value: ir.Value) -> list[Quantity] | None:
        """The elements of a short tensor, or `None` if even their count is unknown."""
        if value not in self._tensors:
            self._depth += 1
            self._tensors[value] = self._elements(value)
            self._depth -= 1
        return self._tensors[value]

    def elements_at_run_time(self, value: ir.Value, count: int) -> list[Quantity]:
        return [self._leaf("element", value, index) for index in range(count)]

    def _elements(self, value: ir.Value) -> list[Quantity] | None:
        type_ = TensorType.of(value)
        if type_ is None or type_.shape is None or len(type_.shape) > 1:
            return None
        count = math.prod(-1 if length is None else length for length in type_.shape)
        if count > _MAX_ELEMENTS:
            return None
        op = producer(value)
        if op is not None and self._depth < _MAX_DEPTH:
            items = self._evaluate(op, type_.element)
            if items is not None and count in (-1, len(items)):
                return items
        return self.elements_at_run_time(value, count) if count >= 0 else None

    def _evaluate(self, op: ir.Operation, element: str) -> list[Quantity] | None:
        if (array := constant_array(op)) is not None:
            return array.tolist() if array.dtype.kind in "iu" else list(array)
        name, operands = op_name(op), list(op.operands)
        if name in _RESHAPES:
            return self.elements(operands[0]) if operands else None
        if name == "aten._shape_as_tensor":
            return self.shape(operands[0])
        if name == "prim.NumToTensor.Scalar" and element == "si64":
            return [self._number(operands[0])] if str(operands[0].type) == "!torch.int" else None
        if name == "aten.cat" and (parts := producer(operands[0])) is not None:
            pieces = [self.elements(part) for part in parts.operands]
            same_type = all(str(part.type).endswith(f",{element}>") for part in parts.operands)
            if parts.name == "torch.prim.ListConstruct" and same_type and None not in pieces:
                return [item for piece in pieces for item in piece or ()]
        if name in ("aten.slice.Tensor", "aten.index_select"):
            return self._pick(name, operands)
        if name == "onnx.DequantizeLinear" and element == "f32":
            return self._dequantised(operands)
        if name in _FOLDS and element in _NUMPY_TYPES:
            return self._fold(name, operands, element)
        return None

    def _dequantised(self, operands: list[ir.Value]) -> list[Quantity] | None:
        """A quantiser also takes small operands, such as the value that a pad fills with."""
        given: list[Any] = [self.elements(each) for each in operands if not is_none(each)]
        if not all(each and len(each) == 1 and is_known(*each) for each in given):
            return None
        level, scale, zero, *_ = (*(each[0] for each in given), 0)
        return [np.float32(level - zero) * np.float32(scale)]

    def _pick(self, name: str, operands: list[ir.Value]) -> list[Quantity] | None:
        items = self.elements(operands[0])
        if name == "aten.index_select":
            indices = self.elements(operands[2])
            if items and indices and is_known(*indices):
                in_range = all(0 <= index < len(items) for index in indices)
                return [items[known(index)] for index in indices] if in_range else None
            return None
        bounds: list[Any] = [
            None if is_none(bound) else self._number(bound) for bound in operands[2:]
        ]
        return items[slice(*bounds)] if items and is_known(*bounds) and bounds[2] else None

    def _fold(self, name: str, operands: list[ir.Value], element: str) -> list[Quantity] | None:
        types = [type_ for operand in operands if (type_ := TensorType.of(operand))]
        arguments = [self.elements(operand) for operand in operands[: len(types)]]
        if name == "aten.to.dtype" and types[0].element == element:
            return arguments[0]
        if not all(items is not None and is_known(*items) for items in arguments):
            return None
        with np.errstate(all="ignore"):
            result = _FOLDS[name](*map(np.array, arguments)).astype(_NUMPY_TYPES[element])
        return result.tolist() if result.dtype.kind == "i" else list(result)
