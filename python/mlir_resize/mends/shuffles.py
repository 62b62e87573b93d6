"""Spells a DepthToSpace in mode CRD as a pixel shuffle. torch-mlir puts its pixels out of order."""

from torch_mlir import ir

from mlir_resize.frontends.neighbours import records, table
from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.types import op_name
from mlir_resize.torch_ir.upstream import ops_in


def keep_order(module: ir.Operation) -> None:
    for op in ops_in(module):
        record = table.find(op, records.Shuffle) if op_name(op) == "onnx.DepthToSpace" else None
        if record and record.shuffle.channels_first:
            with ops.before(op):
                y = ops.aten("pixel_shuffle", [record.input, record.shuffle.block], op.result.type)
            ops.replace_op(op, y)
