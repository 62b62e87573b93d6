"""Spells a pool to 1×1 as a mean. torch-mlir's pooling op takes IREE 4 to 24 times as long."""

from torch_mlir import ir

from mlir_resize.frontends.aten.pools import is_global_mean
from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.upstream import ops_in


def from_global_pools(module: ir.Operation) -> None:
    for op in filter(is_global_mean, ops_in(module)):
        with ops.before(op):
            mean = ops.aten("mean.dim", [op.operands[0], [2, 3], True, None], op.result.type)
        ops.replace_op(op, mean)
