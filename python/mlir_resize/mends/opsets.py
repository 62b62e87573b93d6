"""Brings ONNX's opsets 7 to 16 up to 17. Many of torch-mlir's patterns begin at 12, 13 or 15.

`onnx.version_converter` does not serve: `resize-opt` gets MLIR, and the converter changes the
meaning of Upsample and Hardmax. The ops that are not named here only gained types or options.
"""

import math

import numpy as np
from torch_mlir import ir

from mlir_resize.frontends.onnx import reader as onnx
from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.types import TensorType, op_name
from mlir_resize.torch_ir.upstream import error_at, ops_in

_OLDEST, _TARGET = 7, 17
_PREFIX = "torch.onnx."

# The opset that turned attributes into operands, and those attributes in the operands' order.
_NOW_OPERANDS = {
    "onnx.Slice": (10, ("starts", "ends", "axes")),
    "onnx.TopK": (10, ("k",)),
    "onnx.Clip": (11, ("min", "max")),
    "onnx.Pad": (11, ("pads", "value")),
    "onnx.Squeeze": (13, ("axes",)),
    "onnx.Unsqueeze": (13, ("axes",)),
    "onnx.ReduceSum": (13, ("axes",)),
    "onnx.Split": (13, ("split",)),
}
_SOFTMAXES = ("onnx.Softmax", "onnx.LogSoftmax", "onnx.Hardmax")


def upgrade(module: ir.Operation) -> None:
    for function in module.regions[0].blocks[0]:
        version = onnx.opset(function.operation)
        if version is None or not _OLDEST <= version < _TARGET:
            continue
        for op in ops_in(function.operation):
            _upgrade(op, version)
        function.attributes[onnx.OPSET] = _integer(_TARGET)


def _upgrade(op: ir.Operation, version: int) -> None:
    name = op_name(op)
    since, moved = _NOW_OPERANDS.get(name, (0, ()))
    if name in onnx.NAMES and version < 11:
        # No attribute of a later Resize asks for the early rounding.
        op.attributes[onnx.OPSET] = _integer(version)
    elif version < since:
        _move_to_operands(op, moved)
    elif name in _SOFTMAXES and version < 13:
        _flatten_around(op)
    elif name == "onnx.Dropout" and f"{_PREFIX}ratio" in op.attributes:
        del op.attributes[f"{_PREFIX}ratio"]
    elif name == "onnx.RoiAlign" and version < 16:
        mode = ir.StringAttr.get("output_half_pixel")
        op.attributes[f"{_PREFIX}coordinate_transformation_mode"] = mode
    elif name == "onnx.BatchNormalization" and _number(op, "spatial", 1) != 1:
        raise error_at(op, "spatial=0 has no later form; export at opset 9 or later")


def _integer(value: int) -> ir.Attribute:
    return ir.IntegerAttr.get(ir.IntegerType.get_signed(64), value)


def _number(op: ir.Operation, name: str, default: int) -> int:
    attribute = op.attributes.get(_PREFIX + name)
    return int(attribute.value) if isinstance(attribute, ir.IntegerAttr) else default


def _move_to_operands(op: ir.Operation, names: tuple[str, ...]) -> None:
    attributes = {key: op.attributes[key] for key in op.attributes}
    given = [attributes.pop(_PREFIX + name, None) for name in names]
    while given and given[-1] is None:
        given.pop()
    with ops.before(op):
        operands = [*op.operands, *(_operand(each, op) for each in given)]
        types = [result.type for result in op.results]
        ops.replace_op(op, *ir.Operation.create(op.name, types, operands, attributes).results)


def _operand(attribute: ir.Attribute | None, op: ir.Operation) -> ir.Value:
    if attribute is None:
        return ops.constant(None)
    if isinstance(attribute, ir.FloatAttr):
        number = ops.literal(np.array(attribute.value, np.float32))
        return ops.converted(number, _input_type(op).element)
    items = attribute if isinstance(attribute, ir.ArrayAttr) else [attribute]
    if not all(isinstance(item, ir.IntegerAttr) for item in items):
        raise error_at(op, f"{attribute} must be whole numbers")
    return ops.literal(np.array([item.value for item in items], np.int64))


def _input_type(op: ir.Operation) -> TensorType:
    type_ = TensorType.of(op.operands[0]) if len(op.operands) else None
    if type_ is None or type_.shape is None or type_.element not in ops.SCALAR_TYPES:
        raise error_at(op, "its input must be a tensor of known rank and type")
    return type_


def _flatten_around(op: ir.Operation) -> None:
    """Before opset 13, these ops took every axis from `axis` on together."""
    type_ = _input_type(op)
    shape = type_.shape or ()
    axis = _number(op, "axis", 1) % max(len(shape), 1)
    op.attributes[f"{_PREFIX}axis"] = _integer(axis)
    if axis >= len(shape) - 1:
        return
    merged = None if None in shape[axis:] else math.prod(n or 0 for n in shape[axis:])
    flat, x, declared = (
        TensorType((*shape[:axis], merged), type_.element),
        op.operands[0],
        op.result.type,
    )
    with ops.before(op):
        op.operands[0] = ops.aten("flatten.using_ints", [x, axis, -1], flat)
        inner = op.clone().operation.result
        inner.set_type(flat.to_ir())
        ops.replace_op(op, ops.aten("view", [inner, ops.lengths(x)], declared))
