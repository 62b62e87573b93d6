"""Makes an op of f16 or bf16 sum in f32 and round once, as both frameworks do.

On a CPU, narrow floats are only a way to store numbers. There an ONNX model stays in f32 from such
an op on, as it does in onnxruntime, so that its convolutions and their neighbours get our kernels.
"""

from dataclasses import replace

import numpy as np
from torch_mlir import ir

from mlir_resize.mends.formulas import is_used
from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.attributes import PREFIX
from mlir_resize.torch_ir.constants import constant_of
from mlir_resize.torch_ir.types import TensorType, family, op_name, producer, uncast

_NARROW = ("f16", "bf16")

SUMS = (
    *(
        f"onnx.{name}"
        for names in (
            "AveragePool LpPool GlobalAveragePool GlobalLpPool Softmax LogSoftmax CumSum Sum Mean",
            "BatchNormalization LayerNormalization InstanceNormalization GroupNormalization",
            "RMSNormalization LpNormalization MeanVarianceNormalization LRN Einsum Range",
            "ReduceSum ReduceMean ReduceProd ReduceL1 ReduceL2 ReduceSumSquare ReduceLogSum",
            "ReduceLogSumExp DeformConv LSTM GRU RNN Pow",
        )
        for name in names.split()
    ),
    *(
        f"aten.{name}"
        for names in (
            "round sum mean prod cumsum var var_mean std logsumexp linalg_vector_norm",
            "softmax log_softmax _softmax _log_softmax avg_pool1d avg_pool2d avg_pool3d",
            "layer_norm native_layer_norm group_norm native_group_norm instance_norm rms_norm",
        )
        for name in names.split()
    ),
)
PRODUCTS = (
    *("onnx.Conv", "onnx.ConvTranspose", "onnx.MatMul", "onnx.Gemm", "aten.convolution"),
    *(f"aten.conv{kind}{rank}d" for kind in ("", "_transpose") for rank in (1, 2, 3)),
)
"""torch-mlir sums these in f32 too, and other devices have units for their narrow forms."""

_END_IN_A_DTYPE = {
    f"aten.{name}"
    for name in ("sum", "mean", "prod", "cumsum", "linalg_vector_norm", "softmax", "log_softmax")
}
_NAME_A_TYPE = ("to", "dtype", "output_dtype", "value", "precision")
_READ_A_TYPE = ("onnx.CastLike", "onnx.BitCast", "onnx.DequantizeLinear")


def widen(op: ir.Operation) -> bool:
    results = [each for each in op.results if _is_narrow(each)]
    if not any(map(_is_narrow, op.operands)) or not (results or op_name(op).startswith("onnx.")):
        return False
    with ops.before(op):
        for number, operand in enumerate(op.operands):
            if _is_narrow(operand):
                op.operands[number] = _in_f32(operand, op_name(op).startswith("onnx."))
                _erase_unused_rounding(operand)
        if family(op_name(op)) in _END_IN_A_DTYPE:
            op.operands[len(op.operands) - 1] = ops.constant(None)
    for result in results:
        type_ = TensorType.ranked(result)
        with op.location, ir.InsertionPoint.after(op):
            result.set_type(replace(type_, element="f32").to_ir())
            narrow = ops.converted(result, type_.element)
        result.replace_all_uses_except(narrow, narrow.owner.operation)
    return True


def widen_from_a_sum_on(op: ir.Operation) -> bool:
    """The ops come in their order, so each finds the casts that those before it have left."""
    name = op_name(op)
    if name in SUMS or name in PRODUCTS:
        return widen(op)
    wide = [_before_rounding(each) for each in op.operands if _is_narrow(each)]
    if not any(each is not None for each in wide):
        return False
    if name == "onnx.Cast" and TensorType.of(op.result) == TensorType.of(wide[0]):
        narrow = op.operands[0]
        ops.replace_op(op, wide[0])
        _erase_unused_rounding(narrow)
        return True
    has_tensors = all(TensorType.of(x) or str(x.type) == "!torch.none" for x in op.results)
    names_a_type = name in _READ_A_TYPE or any(PREFIX + n in op.attributes for n in _NAME_A_TYPE)
    return (
        has_tensors
        and not (names_a_type or len(op.regions))
        and "Sequence" not in name
        and widen(op)
    )


def _is_narrow(value: ir.Value) -> bool:
    type_ = TensorType.of(value)
    return type_ is not None and type_.shape is not None and type_.element in _NARROW


def _before_rounding(value: ir.Value) -> ir.Value | None:
    """The f32 value that a mend has narrowed to this one. In ONNX, only mends make aten's casts."""
    cast = producer(uncast(value))
    if cast is None or cast.name != "torch.aten.to.dtype":
        return None
    source = cast.operands[0]
    return source if TensorType.ranked(source).element == "f32" else None


def _erase_unused_rounding(value: ir.Value) -> None:
    """It would count as one more user of the wide value, and so end a kernel's chain."""
    cast = producer(value)
    if cast is not None and cast.name == "torch.aten.to.dtype" and not is_used(value):
        cast.erase()


def _in_f32(value: ir.Value, is_onnx: bool) -> ir.Value:
    if is_onnx and (wide := _before_rounding(value)) is not None:
        return wide
    shape = TensorType.ranked(value).shape
    if None not in shape and (array := constant_of(value)) is not None:
        return ops.literal(array.astype(np.float32).reshape([n or 0 for n in shape]))
    return ops.converted(value, "f32")
