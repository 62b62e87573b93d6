"""Respells the elementwise ops that torch-mlir lacks, or writes in a way that loses digits."""

from torch_mlir import ir

from mlir_resize.mends.formulas import Rewrite, formula, in_floats
from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.attributes import opset
from mlir_resize.torch_ir.tensors import TorchTensor, where
from mlir_resize.torch_ir.types import TensorType, op_name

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


@formula
def _scaled_elu(x: TorchTensor, alpha: float, scale: float, input_scale: float) -> TorchTensor:
    x = in_floats(x)
    return where(x < 0, (x * input_scale).apply("expm1") * alpha, x) * scale


@formula
def _onnx_elu(x: TorchTensor, *, alpha: float = 1.0) -> TorchTensor:
    x = in_floats(x)
    return where(x < 0, x.apply("expm1") * alpha, x)


def elu(op: ir.Operation) -> bool:
    """exp(x) − 1 loses every digit of a tiny x."""
    return _onnx_elu(op) if op_name(op) == "onnx.Elu" else _scaled_elu(op)


def as_aten(name: str) -> Rewrite:
    """For a function of one operand that torch-mlir has only under PyTorch's name."""
    return formula(lambda x: in_floats(x).apply(name))


_NEAR_ZERO = 1 / 32
_SERIES = {"aten.expm1": (1 / 2, 1 / 6, 1 / 24), "aten.log1p": (-1 / 2, 1 / 3, -1 / 4)}
"""The factors of x², x³ and x⁴, which is enough for f32 near zero."""


def keep_small_arguments(op: ir.Operation) -> bool:
    """On TOSA, torch-mlir goes through 1 + x or exp(x), which have lost a small x's digits."""

    @formula
    def rewrite(x: TorchTensor) -> TorchTensor:
        x, (second, third, fourth) = in_floats(x), _SERIES[op_name(op)]
        far = x.apply("exp") - 1 if op_name(op) == "aten.expm1" else (x + 1).apply("log")
        return where(
            abs(x) < TorchTensor.full([], _NEAR_ZERO, x.element),
            (((x * fourth + third) * x + second) * x + 1) * x,
            far,
        )

    return rewrite(op)
