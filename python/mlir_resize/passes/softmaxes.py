"""Gives a kernel to each long softmax that no chain has taken in."""

from functools import partial

from torch_mlir import ir

from mlir_resize.ops import records, table
from mlir_resize.targets.cpu import costs, softmax
from mlir_resize.torch_ir import bridge, ops
from mlir_resize.torch_ir.types import TensorType, most_refined
from mlir_resize.torch_ir.upstream import ops_in
from resize_core.elements import ELEMENTS


def lower(module: ir.Operation, lanes: int) -> None:
    for op in ops_in(module):
        record = table.find(op, records.Softmax)
        if record is None or record.is_logarithm or op.parent.name != "func.func":
            continue
        x = most_refined(record.input)
        shape, elements = TensorType.ranked(x).shape, {TensorType.of(v) for v in (x, op.result)}
        is_long = record.axis == len(shape) - 1 and (shape[-1] or 0) >= costs.SHORTEST_SOFTMAX
        if is_long and all(each and each.element == "f32" for each in elements) and 0 not in shape:
            with ops.before(op):
                kernel = partial(softmax.along_rows, lanes=lanes)
                result = bridge.through_builtin(x, kernel, ELEMENTS["f32"], op.result.type)
            ops.replace_op(op, result)
