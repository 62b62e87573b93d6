"""The constant arguments of a neighbour, whether they are operands or ONNX's attributes."""

from typing import Any

from torch_mlir import ir

from mlir_resize.frontends.operands import Operands, is_none
from mlir_resize.torch_ir.types import TensorType, op_name, producer
from resize_core.elements import ELEMENTS, Element
from resize_core.failure import MatchFailure
from resize_core.quantities import Quantity, is_known


def family(op: ir.Operation) -> str:
    """`aten.add` for `aten.add.Tensor`."""
    return ".".join(op_name(op).split(".")[:2])


def element_of(value: ir.Value) -> Element:
    type_ = TensorType.of(value)
    if type_ is None or type_.element not in ELEMENTS:
        raise MatchFailure(f"it takes or gives {value.type}")
    return ELEMENTS[type_.element]


def operand(op: ir.Operation, number: int) -> ir.Value | None:
    is_given = number < len(op.operands) and not is_none(op.operands[number])
    return op.operands[number] if is_given else None


def attribute(op: ir.Operation, name: str, default: Any = None) -> Any:
    found = op.attributes.get(f"torch.onnx.{name}")
    if found is None:
        return default
    return [each.value for each in found] if isinstance(found, ir.ArrayAttr) else found.value


def numbers(op: ir.Operation, number: int) -> list[Quantity] | None:
    """An operand that is a number, a list or a short tensor. Some may be known only at run time."""
    if (value := operand(op, number)) is None:
        return None
    kind = str(value.type).removeprefix("!torch.")
    if kind == "list<int>":
        return Operands().numbers(value, "int", "its list")
    if kind in ("int", "float"):
        return [Operands().number(value, kind, "its number")]
    if kind in ("bool", "str"):
        return [Operands().constant(value, kind, "its option")]
    if (items := Operands().elements(value)) is None:
        raise MatchFailure(f"its operand {number} is {value.type}")
    return items


def constants(op: ir.Operation, number: int, default: Any = None) -> Any:
    items = numbers(op, number)
    if items is not None and not is_known(*items):
        raise MatchFailure(f"its operand {number} is known only at run time")
    return default if items is None else items


def constant(op: ir.Operation, number: int, default: Any = None) -> Any:
    return next(iter(constants(op, number, ())), default)


def scalar(value: ir.Value) -> Any:
    """The number that a value holds, if it is one constant."""
    op, type_ = producer(value), TensorType.of(value)
    if op is None:
        return None
    name = op_name(op)
    if name in ("constant.int", "constant.float", "constant.bool"):
        return op.attributes["value"].value
    if name in ("prim.NumToTensor.Scalar", "aten.scalar_tensor", "aten.item"):
        return scalar(op.operands[0])
    items = Operands().elements(value) if type_ and type_.shape in ((), (1,)) else None
    return items[0] if items and is_known(*items) else None


def axis_in(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise MatchFailure(f"its axis {axis} is out of range")
    return axis % rank
