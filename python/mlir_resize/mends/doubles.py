"""Writes out the f64 functions that IREE's CPU runtime lacks. Position tables are made of them."""

import math
from collections.abc import Callable
from functools import partial

from torch_mlir import ir

from mlir_resize.builder.tensors import Tensor, empty, generic
from mlir_resize.builder.value import Value, emit
from mlir_resize.torch_ir import bridge, ops
from mlir_resize.torch_ir.types import TensorType, most_refined, op_name
from resize_core.elements import ELEMENTS
from resize_core.filters import sin_pi
from resize_core.quantities import select


def _sin(x: Value) -> Value:
    return sin_pi(x / math.pi)


def _cos(x: Value) -> Value:
    return sin_pi(x / math.pi + 0.5)


def _tanh(x: Value) -> Value:
    # Past this bound the result is 1, and the quotient would become inf / inf.
    grown = emit("math.expm1", [select(x > 20, 20, x) * 2], x.type)
    return grown / (grown + 2)


def _log(base: int) -> Callable[[Value], Value]:
    return lambda x: emit("math.log", [x], x.type) / math.log(base)


FUNCTIONS: dict[str, Callable[[Value], Value]] = {
    **dict.fromkeys(("aten.sin", "onnx.Sin"), _sin),
    **dict.fromkeys(("aten.cos", "onnx.Cos"), _cos),
    **dict.fromkeys(("aten.tan", "onnx.Tan"), lambda x: _sin(x) / _cos(x)),
    **dict.fromkeys(("aten.tanh", "onnx.Tanh"), _tanh),
    "aten.log2": _log(2),
    "aten.log10": _log(10),
}


def expand(op: ir.Operation) -> bool:
    if (len(op.operands), len(op.results)) != (1, 1):
        return False
    source = most_refined(op.operands[0])
    if (type_ := TensorType.of(source)) is None or type_.shape is None or type_.element != "f64":
        return False
    apply = partial(_mapped, FUNCTIONS[op_name(op)])
    with ops.before(op):
        result = bridge.through_builtin(source, apply, ELEMENTS["f64"], op.result.type)
    ops.replace_op(op, result)
    return True


def _mapped(function: Callable[[Value], Value], x: Tensor) -> Tensor:
    inputs = [(x, range(len(x.shape)))]
    return generic(empty(x.shape, x.element), inputs, lambda _, each: function(each))
