"""Builds ops of the torch dialect at the current insertion point."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeAlias

from torch_mlir import ir

from mlir_resize.torch_ir.types import TensorType
from resize_core.tables import Array

Argument: TypeAlias = "ir.Value | bool | int | float | str | Sequence[int | ir.Value] | None"

SCALAR_TYPES = {
    "ui8": 0,
    "si8": 1,
    "si16": 2,
    "si32": 3,
    "si64": 4,
    "f16": 5,
    "f32": 6,
    "f64": 7,
    "i1": 11,
    "bf16": 15,
    "ui16": 27,
    "ui32": 28,
    "ui64": 29,
}
"""PyTorch's number for each element type."""


@contextmanager
def before(op: ir.Operation) -> Iterator[None]:
    with op.location, ir.InsertionPoint(op):
        yield


def replace_op(op: ir.Operation, *values: ir.Value) -> None:
    for result, value in zip(op.results, values, strict=True):
        result.replace_all_uses_with(value)
    op.erase()


def constant(value: Argument) -> ir.Value:
    """A number, a list of whole numbers or `None` as a value. A value stays as it is."""
    if isinstance(value, ir.Value):
        return value
    if isinstance(value, list | tuple):
        items = [constant(item) for item in value]
        return _create("prim.ListConstruct", items, ir.Type.parse("!torch.list<int>"))
    if value is None:
        return _create("constant.none", [], ir.Type.parse("!torch.none"))
    if isinstance(value, str):
        kind, attribute = "str", ir.StringAttr.get(value)
    elif isinstance(value, bool):
        kind, attribute = "bool", ir.BoolAttr.get(value)
    elif isinstance(value, int):
        kind, attribute = "int", ir.IntegerAttr.get(ir.IntegerType.get_signless(64), value)
    else:
        kind, attribute = "float", ir.FloatAttr.get_f64(value)
    return _create(f"constant.{kind}", [], ir.Type.parse(f"!torch.{kind}"), value=attribute)


def literal(array: Array) -> ir.Value:
    attribute = ir.DenseElementsAttr.get(array.copy(order="C"), signless=False)
    type_ = TensorType(array.shape, str(attribute.type.element_type))
    return _create("vtensor.literal", [], type_.to_ir(), value=attribute)


def aten(name: str, arguments: Sequence[Argument], result: ir.Type | TensorType) -> ir.Value:
    type_ = result.to_ir() if isinstance(result, TensorType) else result
    return _create(f"aten.{name}", [constant(argument) for argument in arguments], type_)


def elementwise(name: str, x: ir.Value, *others: Argument) -> ir.Value:
    """An op whose result has the type of `x`."""
    return aten(name, [x, *others], x.type)


def whole(name: str, a: int | ir.Value, b: int | ir.Value) -> ir.Value:
    """Arithmetic on lengths."""
    return aten(f"{name}.int", [a, b], ir.Type.parse("!torch.int"))


def tensor_list(items: Sequence[ir.Value]) -> ir.Value:
    return _create("prim.ListConstruct", list(items), ir.Type.parse("!torch.list<vtensor>"))


def copied(
    op: ir.Operation, operands: Mapping[int, ir.Value], shape: Sequence[int | None]
) -> ir.Value:
    """`op` again, with some other operands and a result of this shape, which is f32."""
    copy = op.clone().operation
    for number, value in operands.items():
        copy.operands[number] = value
    copy.result.set_type(TensorType(tuple(shape), "f32").to_ir())
    return copy.result


def converted(x: ir.Value, element: str) -> ir.Value:
    type_ = TensorType.ranked(x)
    if type_.element == element:
        return x
    if element in ("ui16", "ui32", "ui64"):
        # A cast to these aborts torch-mlir.
        return as_unsigned(converted(x, f"s{element[1:]}"))
    arguments = [x, SCALAR_TYPES[element], False, False, None]
    return aten("to.dtype", arguments, replace(type_, element=element))


def compute_in(op: ir.Operation, element: str) -> None:
    """Replaces `op` with one that takes its tensors in a wider type, and a cast of the result."""
    type_ = TensorType.ranked(op.result)
    for number, operand in enumerate(op.operands):
        if TensorType.of(operand):
            op.operands[number] = converted(operand, element)
    wide = op.clone().operation.result
    wide.set_type(replace(type_, element=element).to_ir())
    replace_op(op, converted(wide, type_.element))


def as_unsigned(x: ir.Value) -> ir.Value:
    """The bits of a signed tensor. Builtin tensors have no sign, so the way is through one."""
    type_ = TensorType.ranked(x)
    shape = [ir.ShapedType.get_dynamic_size() if n is None else n for n in type_.shape]
    bits = ir.RankedTensorType.get(shape, ir.IntegerType.get_signless(int(type_.element[2:])))
    builtin = ir.Operation.create("torch_c.to_builtin_tensor", [bits], [x]).result
    unsigned = replace(type_, element=f"u{type_.element[1:]}").to_ir()
    return ir.Operation.create("torch_c.from_builtin_tensor", [unsigned], [builtin]).result


def as_type(x: ir.Value, type_: ir.Type) -> ir.Value:
    """The same tensor, with more or less known of its shape."""
    return x if x.type == type_ else _create("tensor_static_info_cast", [x], type_)


def lengths(x: ir.Value) -> list[int | ir.Value]:
    int_type = ir.Type.parse("!torch.int")
    return [
        aten("size.int", [x, axis], int_type) if length is None else length
        for axis, length in enumerate(TensorType.ranked(x).shape)
    ]


def _create(
    name: str, operands: list[ir.Value], result: ir.Type, **attributes: ir.Attribute
) -> ir.Value:
    return ir.Operation.create(f"torch.{name}", [result], operands, attributes).result
