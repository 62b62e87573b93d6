"""The ops, and the options of ops, that are known to come out wrong, to hang or to fail."""

import re
from collections.abc import Callable
from typing import Any

from torch_mlir import ir

from mlir_resize.mends.formulas import is_used
from mlir_resize.torch_ir.attributes import attributes_of
from mlir_resize.torch_ir.operands import Operands, is_none, scalar
from mlir_resize.torch_ir.origins import depends_on_data
from mlir_resize.torch_ir.types import TensorType, family, most_refined, op_name
from resize_core.quantities import is_known

_OF_TEXT = "RegexFullMatch", "StringConcat", "StringNormalizer", "StringSplit"
_NO_FOURIER = "torch-mlir lacks it; multiply by the matrix of the transform"
ALWAYS = {
    "onnx.Col2Im": "IREE fails on torch-mlir's form of it; write it as a ConvTranspose",
    "onnx.Unique": "torch-mlir crashes on it; sort with TopK, and compare neighbours",
    "onnx.BitCast": "torch-mlir lacks it; view the array as the other type outside the model",
    "onnx.DequantizePacked": "torch-mlir lacks it; unpack the weights, and store them as floats",
    "onnx.MelWeightMatrix": "torch-mlir fails on it; store the matrix as a constant",
    "onnx.LinearAttention": "torch-mlir lacks it, and fails on the Scan that defines it",
    "onnx.ImageDecoder": "IREE decodes no files; give the model the pixels",
    **{f"onnx.{name}": "IREE has no strings; do this step outside the model" for name in _OF_TEXT},
    "onnx.MaxRoiPool": "torch-mlir fails on it; use RoiAlign",
    "onnx.Multinomial": "torch-mlir takes its logits for chances; add Gumbel noise, and use ArgMax",
    "onnx.TfIdfVectorizer": "torch-mlir miscounts with most options; count outside the model",
    "onnx.SequenceMap": "torch-mlir fails on it; apply its body to each item",
    **dict.fromkeys(("aten._fft_r2c", "aten._fft_c2r", "aten.fft_irfft"), _NO_FOURIER),
    "aten.avg_pool2d_backward": "torch-mlir fails on it; write it as a transposed convolution",
    "aten.randperm": "torch-mlir lacks it; sort random numbers, and take the indices",
    "aten.sym_stride": "a compiled tensor has no strides; compute with its lengths",
    "aten._pdist_forward": "torch-mlir lacks it; take the upper triangle of `cdist`",
    "aten.embedding_renorm": "torch-mlir lacks it; scale the table once, and drop `max_norm`",
}

_LACKING_IN_F64 = ("erf", "atan", "atan2", "asin", "acos", "fmod", "gelu")
_ACTIVATIONS = ("Sigmoid", "Tanh", "Relu")
_TINY = re.compile(r"f[468]E\w+|[su]i[24]")


def reason_for(op: ir.Operation) -> str | None:
    name = family(op_name(op))
    if name in ALWAYS:
        return ALWAYS[name]
    elements = [each.element for each in map(TensorType.of, op.results) if each]
    tiny = next(filter(_TINY.fullmatch, elements), None)
    if tiny and name in ("onnx.QuantizeLinear", "onnx.Cast", "onnx.CastLike"):
        return f"torch-mlir neither rounds nor saturates to {tiny} as ONNX does; use 8-bit integers"
    function = {"mod": "fmod", "remainder": "fmod"}.get(own := name.partition(".")[2].lower(), own)
    if function in _LACKING_IN_F64 and "f64" in elements:
        return f"IREE's CPU runtime has no {function} in f64; compute it in f32"
    return _RULES[name](op, attributes_of(op)) if name in _RULES else None


def _operand(op: ir.Operation, number: int) -> ir.Value | None:
    is_given = number < len(op.operands) and not is_none(op.operands[number])
    return op.operands[number] if is_given else None


def _shape(value: ir.Value | None) -> tuple[int | None, ...]:
    type_ = None if value is None else TensorType.of(most_refined(value))
    return (type_ and type_.shape) or ()


def _constants(*numbers: int, name: str) -> Callable[[ir.Operation, dict[str, Any]], str | None]:
    """A rule for operands that torch-mlir or a mend has to know when it compiles."""

    def rule(op: ir.Operation, _: dict[str, Any]) -> str | None:
        given = [x for number in numbers if (x := _operand(op, number)) is not None]
        items = [Operands().elements(each) for each in given]
        if all(each is not None and is_known(*each) for each in items):
            return None
        return f"`{name}` is known only at run time; make it a constant"

    return rule


def _is_an_input(value: ir.Value | None) -> bool:
    return value is not None and depends_on_data(value)


def _no_input(number: int, name: str) -> Callable[[ir.Operation, dict[str, Any]], str | None]:
    """A rule for an operand that torch-mlir may fold, but cannot leave to the run."""
    reason = f"`{name}` is known only at run time; make it a constant"
    return lambda op, _: reason if _is_an_input(_operand(op, number)) else None


def _shape_at(number: int) -> Callable[[ir.Operation, dict[str, Any]], str | None]:
    def rule(op: ir.Operation, _: dict[str, Any]) -> str | None:
        if None not in _shape(_operand(op, number)):
            return None
        return "the rank of its result is known only at run time; give its shape a static length"

    return rule


def _scatter(op: ir.Operation, options: dict[str, Any]) -> str | None:
    is_right = op_name(op) == "onnx.ScatterElements" and "],f" in str(op.result.type)
    if options.get("reduction") != "mean" or is_right:
        return None
    return "torch-mlir has no right mean here; scatter the sums and the counts, and divide"


def _recurrence(op: ir.Operation, options: dict[str, Any]) -> str | None:
    name, direction = op_name(op), options.get("direction", "forward")
    if direction == "reverse" or (direction == "bidirectional" and name != "onnx.LSTM"):
        return f"torch-mlir has no {direction} form of it; flip the sequence for a forward one"
    if name != "onnx.LSTM" and None in _shape(_operand(op, 0)):
        return "torch-mlir lowers it only for static lengths; fix the input shapes"
    lacking = [key for key in ("clip", "input_forget", "activation_alpha") if options.get(key)]
    lacking += [f"activation {x}" for x in options.get("activations", ()) if x not in _ACTIVATIONS]
    lacking += ["peepholes"] * (_operand(op, 7) is not None)
    return (
        f"torch-mlir ignores or lacks its {' and '.join(lacking)}; export without"
        if lacking
        else None
    )


def _batch_norm(op: ir.Operation, options: dict[str, Any]) -> str | None:
    if options.get("training_mode") or not any(map(is_used, list(op.results)[1:])):
        return None
    return "with further results it trains, which torch-mlir ignores; export for inference"


def _packing(op: ir.Operation, options: dict[str, Any]) -> str | None:
    if any(0 in _shape(each) for each in (*op.operands, op.result)):
        return "torch-mlir fails on an empty unsigned tensor; leave the node out"
    return _no_input(1, "count")(op, options)


def _embedding_bag(op: ir.Operation, _options: dict[str, Any]) -> str | None:
    _, _, _, scales, mode, _, weights, *others = op.operands
    is_plain = is_none(weights) and not any(map(scalar, (scales, mode, others[0])))
    if is_plain and (not others[1:] or is_none(others[1])):
        return None
    return "torch-mlir has only its plain sum; use `embedding`, and reduce"


def _scan(op: ir.Operation, options: dict[str, Any]) -> str | None:
    if any(any(value) for name, value in options.items() if name.startswith("scan_")):
        return "torch-mlir scans only forwards along the first axis; transpose or flip the operands"
    return _static(op, options)


def _static(op: ir.Operation, _: dict[str, Any]) -> str | None:
    if any(None in _shape(each) for each in op.operands):
        return "torch-mlir lowers it only for static lengths; fix the input shapes"
    return None


def _squeeze(op: ir.Operation, _: dict[str, Any]) -> str | None:
    if _operand(op, 1) is None and None in _shape(_operand(op, 0)):
        return "the rank of its result is known only at run time; name its axes"
    return None


def _aten_scatter(op: ir.Operation, options: dict[str, Any]) -> str | None:
    if op_name(op).endswith((".reduce", ".value_reduce")):
        return "torch-mlir lacks its `reduce`; use scatter_reduce"
    is_a_mean = any('str "mean"' in str(each) for each in list(op.operands)[4:5])
    if is_a_mean and None in _shape(op.operands[0]):
        return (
            "IREE fails on a mean of dynamic lengths; scatter the sums and the counts, and divide"
        )
    return _needs_an_axis(op, options)


def _needs_an_axis(op: ir.Operation, _: dict[str, Any]) -> str | None:
    type_ = TensorType.of(op.operands[0])
    if type_ is None or type_.shape != () or not op.operands[1:]:
        return None
    is_elementwise = op_name(op).endswith(".other")
    return (
        None if is_elementwise else "torch-mlir hangs or fails at rank 0; give the tensor an axis"
    )


_REDUCTIONS = "Sum SumSquare L1 L2 LogSum LogSumExp Mean Prod Min Max"
_ALONG_AN_AXIS = "softmax log_softmax _softmax _log_softmax argmax argmin max min gather"
_RULES: dict[str, Callable[[ir.Operation, dict[str, Any]], str | None]] = {
    **dict.fromkeys(("onnx.LSTM", "onnx.GRU", "onnx.RNN"), _recurrence),
    **dict.fromkeys(("onnx.ScatterElements", "onnx.ScatterND"), _scatter),
    **{f"aten.{name}": _needs_an_axis for name in _ALONG_AN_AXIS.split()},
    **{f"onnx.Reduce{name}": _no_input(1, "axes") for name in _REDUCTIONS.split()},
    **{f"aten.scatter{name}": _aten_scatter for name in ("", "_add", "_reduce")},
    "aten.prod": lambda op, options: _needs_an_axis(op, options) if op.operands[2:] else None,
    "aten.embedding_bag": _embedding_bag,
    "aten.fft_rfft": _static,
    **dict.fromkeys(("onnx.Pack", "onnx.Unpack"), _packing),
    "onnx.Scan": _scan,
    "onnx.Squeeze": _squeeze,
    "onnx.CumSum": _no_input(1, "axis"),
    "onnx.Dropout": _no_input(2, "training_mode"),
    "onnx.Slice": _no_input(3, "axes"),
    "onnx.BatchNormalization": _batch_norm,
    "onnx.ConstantOfShape": _shape_at(0),
    "onnx.Expand": _shape_at(1),
    "onnx.Reshape": _shape_at(1),
    "onnx.Pad": _constants(3, name="axes"),
}
