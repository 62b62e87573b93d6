"""Writes ONNX's QuantizeLinear and DequantizeLinear out as arithmetic.

torch-mlir's own forms lose the sign of uint8 on TOSA, and have no per-channel or f16 scales there.
Blocked scales and other stored types are left to it.
"""

from torch_mlir import ir

from mlir_resize.frontends.operands import is_none
from mlir_resize.mends.unsigned import converted
from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.types import TensorType, op_name
from mlir_resize.torch_ir.upstream import ops_in
from resize_core.elements import ELEMENTS

NAMES = ("onnx.QuantizeLinear", "onnx.DequantizeLinear")

_STORED = ("si8", "ui8", "si16", "ui16", "si32")


def expand(module: ir.Operation) -> None:
    for op in ops_in(module):
        if op_name(op) not in NAMES or not _is_plain(op):
            continue
        with ops.before(op):
            result = _quantised(op) if op_name(op) == NAMES[0] else _dequantised(op)
            ops.replace_op(op, ops.as_type(result, op.result.type))


def _is_plain(op: ir.Operation) -> bool:
    given = [x for x in (*op.operands, *op.results) if not is_none(x)]
    types = [
        t
        for x in given
        if (t := TensorType.of(x)) and t.shape is not None and t.element in ELEMENTS
    ]
    if len(types) != len(given) or len(types) not in (3, 4) or _attribute(op, "block_size", 0):
        return False
    x, *parameters, y = types
    stored = y if op_name(op) == NAMES[0] else x
    return stored.element in _STORED and all(len(each.shape or ()) <= 1 for each in parameters)


def _attribute(op: ir.Operation, name: str, default: int) -> int:
    attribute = op.attributes.get(f"torch.onnx.{name}")
    return int(attribute.value) if isinstance(attribute, ir.IntegerAttr) else default


def _parameter(op: ir.Operation, number: int) -> ir.Value | None:
    """The scale or the zero point in f32, shaped to broadcast along its axis."""
    if number >= len(op.operands) or is_none(op.operands[number]):
        return None
    value = converted(op.operands[number], "f32")
    shape, rank = TensorType.ranked(value).shape, len(TensorType.ranked(op.operands[0]).shape)
    if not shape:
        return value
    axis = _attribute(op, "axis", 1) % max(rank, 1)
    spread = tuple(shape[0] if d == axis else 1 for d in range(rank))
    sizes = [-1 if length is None else length for length in spread]
    return ops.aten("view", [value, sizes], TensorType(spread, "f32"))


def _dequantised(op: ir.Operation) -> ir.Value:
    x, zero = converted(op.operands[0], "f32"), _parameter(op, 2)
    x = x if zero is None else ops.elementwise("sub.Tensor", x, zero, 1)
    x = ops.elementwise("mul.Tensor", x, _parameter(op, 1))
    return converted(x, TensorType.ranked(op.result).element)


def _quantised(op: ir.Operation) -> ir.Value:
    x, zero = converted(op.operands[0], "f32"), _parameter(op, 2)
    stored = ELEMENTS[TensorType.ranked(op.result).element]
    x = ops.elementwise("round", ops.elementwise("div.Tensor", x, _parameter(op, 1)))
    x = x if zero is None else ops.elementwise("add.Tensor", x, zero, 1)
    return converted(ops.elementwise("clamp", x, *map(float, stored.range)), stored.name)
