"""The ops, and the options of ops, that are known to come out wrong, to hang or to fail."""

import re
from collections.abc import Callable
from typing import Any

from torch_mlir import ir

from mlir_resize.frontends.onnx.attributes import attributes_of
from mlir_resize.frontends.operands import Operands, is_none
from mlir_resize.mends.formulas import is_used
from mlir_resize.torch_ir.origins import depends_on_data
from mlir_resize.torch_ir.types import TensorType, family, most_refined, op_name
from resize_core.quantities import is_known

_SHAPED_BY_DATA = "the shape of its result depends on the data, which IREE fails to compile"
ALWAYS = {
    "onnx.NonZero": f"{_SHAPED_BY_DATA}; keep a mask and use Where",
    "onnx.Compress": f"{_SHAPED_BY_DATA}; keep the mask and use Where",
    "onnx.Col2Im": "IREE fails on torch-mlir's form of it; write it as a ConvTranspose",
    "aten.embedding_renorm": "torch-mlir lacks it; scale the table once, and drop `max_norm`",
}

_LACKING_IN_F64 = ("erf", "atan", "atan2", "asin", "acos", "fmod")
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


def _reduction(op: ir.Operation, options: dict[str, Any]) -> str | None:
    """torch-mlir leaves axes to the run only in a sum along one axis, which is kept."""
    count, is_a_sum = _shape(_operand(op, 1)), op_name(op) in _SUMS
    if count == (0,) or (is_a_sum and count == (1,) and options.get("keepdims", 1)):
        return None
    return _no_input(1, "axes")(op, options)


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


def _needs_an_axis(op: ir.Operation, _: dict[str, Any]) -> str | None:
    type_ = TensorType.of(op.operands[0])
    if type_ is None or type_.shape != () or not op.operands[1:]:
        return None
    is_elementwise = op_name(op).endswith(".other")
    return (
        None if is_elementwise else "torch-mlir hangs or fails at rank 0; give the tensor an axis"
    )


_SUMS = [f"onnx.Reduce{name}" for name in ["Sum", "SumSquare", "L1", "L2", "LogSum", "LogSumExp"]]
_ALONG_AN_AXIS = "softmax log_softmax _softmax _log_softmax argmax argmin max min gather"
_RULES: dict[str, Callable[[ir.Operation, dict[str, Any]], str | None]] = {
    **dict.fromkeys(("onnx.LSTM", "onnx.GRU", "onnx.RNN"), _recurrence),
    **dict.fromkeys(("onnx.ScatterElements", "onnx.ScatterND"), _scatter),
    **{f"aten.{name}": _needs_an_axis for name in _ALONG_AN_AXIS.split()},
    **dict.fromkeys(_SUMS, _reduction),
    **{f"onnx.Reduce{name}": _reduction for name in ("Mean", "Prod", "Min", "Max")},
    "onnx.CumSum": _no_input(1, "axis"),
    "onnx.Dropout": _no_input(2, "training_mode"),
    "onnx.Slice": _no_input(3, "axes"),
    "onnx.BatchNormalization": _batch_norm,
    "onnx.ConstantOfShape": _shape_at(0),
    "onnx.Expand": _shape_at(1),
    "onnx.Reshape": _shape_at(1),
    "onnx.Pad": _constants(3, name="axes"),
}
