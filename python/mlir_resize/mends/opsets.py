"""Brings ONNX's old opsets up to 17. Many of torch-mlir's patterns begin at 12, 13 or 15.

`onnx.version_converter` does not serve: `resize-opt` gets MLIR, and the converter changes which
pixels a shrinking nearest Resize of opset 10 picks. The ops that are not named here only gained
types or options.
"""

import math

import numpy as np
from torch_mlir import ir

from mlir_resize.read.resizes.onnx import reader as onnx
from mlir_resize.torch_ir import layout, ops
from mlir_resize.torch_ir.attributes import OPSET, PREFIX, opset
from mlir_resize.torch_ir.types import RankedType, TensorType, op_name
from mlir_resize.torch_ir.upstream import error_at, ops_in

_TARGET, _LAST_CHANGE = 17, 21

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


def upgrade(function: ir.Operation) -> bool:
    version = opset(function)
    if version is None or version >= _LAST_CHANGE:
        return False
    for op in ops_in(function):
        _upgrade(op, version)
    function.attributes[OPSET] = _integer(max(version, _TARGET))
    return True


def _upgrade(op: ir.Operation, version: int) -> None:
    name = op_name(op)
    since, moved = _NOW_OPERANDS.get(name, (0, ()))
    if version < 7 and name.startswith("onnx.") and _has_changed_by_opset_7(op):
        raise error_at(op, f"its attributes of opset {version} have no later form; use opset 7 on")
    if name in onnx.NAMES and version < 11:
        # No attribute of a later Resize asks for the early rounding.
        op.attributes[OPSET] = _integer(version)
    elif version < since:
        _move_to_operands(op, moved)
    elif name in _SOFTMAXES and version < 13:
        _flatten_around(op)
    elif name == "onnx.GroupNormalization" and len(op.operands) == 3:
        _scale_by_channel(op)
    elif name == "onnx.Dropout" and f"{PREFIX}ratio" in op.attributes:
        del op.attributes[f"{PREFIX}ratio"]
    elif name == "onnx.RoiAlign" and version < 16:
        mode = ir.StringAttr.get("output_half_pixel")
        op.attributes[f"{PREFIX}coordinate_transformation_mode"] = mode
    elif name == "onnx.Scan" and version < 9:
        raise error_at(op, "its batches have no later form; export at opset 9 or later")
    elif name == "onnx.BatchNormalization" and _number(op, "spatial", 1) != 1:
        raise error_at(op, "spatial=0 has no later form; export at opset 9 or later")


def _has_changed_by_opset_7(op: ir.Operation) -> bool:
    """`broadcast` aligned an operand with `axis`, where later opsets align it with the end."""
    is_aligned = _number(op, "broadcast", 0) and f"{PREFIX}axis" in op.attributes
    return bool(is_aligned) or any(PREFIX + name in op.attributes for name in ("paddings", "shape"))


def _scale_by_channel(op: ir.Operation) -> None:
    """A GroupNormalization before opset 21 has a scale for each group. torch-mlir ignores that."""
    channels, groups = _input_type(op).shape[1], _number(op, "num_groups", 1)
    if channels is None:
        raise error_at(op, "before opset 21, it needs a static number of channels")
    for number in (1, 2):
        type_ = TensorType.of(op.operands[number])
        if type_ and type_.shape == (groups,) != (channels,):
            with ops.before(op):
                spread = [groups, channels // groups]
                column = layout.reshaped(op.operands[number], [groups, 1])
                wide = ops.aten(
                    "expand", [column, spread, False], TensorType((*spread,), type_.element)
                )
                op.operands[number] = layout.reshaped(wide, [channels])


def _integer(value: int) -> ir.Attribute:
    return ir.IntegerAttr.get(ir.IntegerType.get_signed(64), value)


def _number(op: ir.Operation, name: str, default: int) -> int:
    attribute = op.attributes.get(PREFIX + name)
    return int(attribute.value) if isinstance(attribute, ir.IntegerAttr) else default


def _move_to_operands(op: ir.Operation, names: tuple[str, ...]) -> None:
    attributes = {key: op.attributes[key] for key in op.attributes}
    given = [attributes.pop(PREFIX + name, None) for name in names]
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


def _input_type(op: ir.Operation) -> RankedType:
    type_ = TensorType.of(op.operands[0]) if len(op.operands) else None
    if type_ is None or type_.shape is None or type_.element not in ops.SCALAR_TYPES:
        raise error_at(op, "its input must be a tensor of known rank and type")
    return TensorType.ranked(op.operands[0])


def _flatten_around(op: ir.Operation) -> None:
    """A softmax before opset 13 takes every axis from `axis` on together."""
    type_ = _input_type(op)
    shape = type_.shape or ()
    axis = _number(op, "axis", 1) % max(len(shape), 1)
    op.attributes[f"{PREFIX}axis"] = _integer(axis)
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
