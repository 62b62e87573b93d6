"""Brings ONNX's opsets 11 and 12 up to 13, which is where many of torch-mlir's patterns begin.

Without this, the Slice or the Unsqueeze that computes a resize's sizes would stop the pipeline.
"""

import numpy as np
from torch_mlir import ir

from mlir_resize.frontends import onnx
from mlir_resize.torch_types import TensorType, op_name
from mlir_resize.upstream import ops_in

# Opset 13 turned one attribute of each of these into an operand.
_NOW_OPERANDS = {
    "onnx.Squeeze": "axes",
    "onnx.Unsqueeze": "axes",
    "onnx.ReduceSum": "axes",
    "onnx.Split": "split",
}
# It changed what these mean, except along the last axis. Other ops only gained types.
_SOFTMAXES = {"onnx.Softmax", "onnx.LogSoftmax", "onnx.Hardmax"}


def upgrade(module: ir.Operation) -> None:
    for function in module.regions[0].blocks[0]:
        ops = ops_in(function.operation) if onnx.opset(function.operation) in (11, 12) else []
        softmaxes = [op for op in ops if op_name(op) in _SOFTMAXES]
        if not ops or not all(map(_is_along_last_axis, softmaxes)):
            continue
        function.attributes["torch.onnx_meta.opset_version"] = ir.Attribute.parse("13 : si64")
        for op in ops:
            key = f"torch.onnx.{_NOW_OPERANDS.get(op_name(op))}"
            if isinstance(op.attributes.get(key), ir.ArrayAttr):
                _move_to_operand(op, key)


def _is_along_last_axis(softmax: ir.Operation) -> bool:
    axis, type_ = softmax.attributes.get("torch.onnx.axis"), TensorType.of(softmax.operands[0])
    rank = len(type_.shape or ()) if type_ else 0
    return (1 if axis is None else axis.value) in (-1, rank - 1)


def _move_to_operand(op: ir.Operation, key: str) -> None:
    values = np.array([item.value for item in op.attributes[key]], np.int64)
    attributes = {name: op.attributes[name] for name in op.attributes if name != key}
    with op.location, ir.InsertionPoint(op):
        constant = ir.Operation.create(
            "torch.vtensor.literal",
            [TensorType(values.shape, "si64").to_ir()],
            attributes={"value": ir.DenseElementsAttr.get(values, signless=False)},
        )
        types, operands = [result.type for result in op.results], [*op.operands, constant.result]
        upgraded = ir.Operation.create(op.name, types, operands, attributes)
    for old, new in zip(op.results, upgraded.results, strict=True):
        old.replace_all_uses_with(new)
    op.erase()
