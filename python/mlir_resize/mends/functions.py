"""Respells the elementwise ops that torch-mlir lacks, or writes in a way that loses digits."""

from torch_mlir import ir

from mlir_resize.frontends.onnx.attributes import opset
from mlir_resize.mends.formulas import formula, in_floats
from mlir_resize.ops import records, table
from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.tensors import TorchTensor
from mlir_resize.torch_ir.types import TensorType

_GELU_OPSET = 20


@formula
def softsign(x: TorchTensor) -> TorchTensor:
    x = in_floats(x)
    return x / (abs(x) + 1)


@formula
def swish(x: TorchTensor, *, alpha: float = 1.0) -> TorchTensor:
    x = in_floats(x)
    return x * (x * alpha).apply("sigmoid")


@formula
def _gelu(x: TorchTensor, *, approximate: str = "none") -> TorchTensor:
    return x.apply("gelu", approximate)


def early_gelu(op: ir.Operation) -> bool:
    """onnxruntime had the op before the standard did."""
    return (opset(op) or _GELU_OPSET) < _GELU_OPSET and _gelu(op)


def equal_to_itself(op: ir.Operation) -> bool:
    """torch-mlir folds x == x to true, which does not hold for a NaN."""
    if len(op.operands) != 2 or op.operands[0] != op.operands[1] or not TensorType.of(op.result):
        return False
    with ops.before(op):
        differs = ops.aten("ne.Tensor", list(op.operands), op.result.type)
        ops.replace_op(op, ops.elementwise("logical_not", differs))
    return True


def elu(op: ir.Operation) -> bool:
    """exp(x) − 1 loses every digit of a tiny x."""
    record, type_ = table.find(op, records.Elementwise), TensorType.of(op.result)
    if not (record and isinstance(record.term, records.Call) and type_ and type_.shape is not None):
        return False
    with ops.before(op):
        x, (_, alpha) = op.operands[0], record.term.operands
        below = ops.elementwise("mul.Scalar", ops.elementwise("expm1", x), alpha)
        is_below = ops.aten("lt.Scalar", [x, 0], TensorType(type_.shape, "i1"))
        ops.replace_op(op, ops.aten("where.self", [is_below, below, x], op.result.type))
    return True
