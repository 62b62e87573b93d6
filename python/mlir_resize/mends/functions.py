"""Respells the elementwise ops that torch-mlir writes out in a way that overflows or cancels."""

from collections.abc import Iterator

from torch_mlir import ir

from mlir_resize.frontends.neighbours import records, table
from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.types import TensorType, op_name
from mlir_resize.torch_ir.upstream import ops_in


def _calls(module: ir.Operation, *names: str) -> Iterator[tuple[ir.Operation, records.Call]]:
    for op in ops_in(module):
        record = table.find(op, records.Elementwise)
        if record and isinstance(term := record.term, records.Call) and term.name in names:
            with ops.before(op):
                yield op, term


def before_conversion(module: ir.Operation) -> None:
    """These have to go before torch-mlir converts or folds anything."""
    for op, term in _calls(module, "softplus", "eq"):
        x, type_ = op.operands[0], op.result.type
        if op_name(op) == "onnx.Softplus":
            # log(1 + exp(x)) is infinite from x = 89 on. PyTorch's op gives x past a threshold.
            ops.replace_op(op, ops.aten("softplus", [x, 1, 20], type_))
        elif term.name == "eq" and term.operands[0] == term.operands[1]:
            # torch-mlir folds x == x to true, which does not hold for a NaN.
            differs = ops.aten("ne.Tensor", [x, x], type_)
            ops.replace_op(op, ops.elementwise("logical_not", differs))


def after_fusion(module: ir.Operation) -> None:
    for op, term in _calls(module, "softplus", "mish", "elu"):
        if (type_ := TensorType.of(op.result)) is None or type_.shape is None:
            continue
        if term.name == "elu":
            # exp(x) − 1 loses every digit of a tiny x.
            x, (_, alpha) = op.operands[0], term.operands
            below = ops.elementwise("mul.Scalar", ops.elementwise("expm1", x), alpha)
            is_above = ops.aten("gt.Scalar", [x, 0], TensorType(type_.shape, "i1"))
            ops.replace_op(op, ops.aten("where.self", [is_above, x, below], op.result.type))
        elif type_.element == "f16":
            # There, exp(x) overflows well before the threshold of softplus.
            ops.compute_in(op, "f32")
