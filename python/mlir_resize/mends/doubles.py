"""Writes out the f64 functions that IREE's CPU runtime lacks. Position tables are made of them."""

import math
from collections.abc import Callable
from functools import partial

from torch_mlir import ir

from mlir_resize.builder.tensors import Tensor, empty, generic
from mlir_resize.builder.value import Value, coerce, emit
from mlir_resize.torch_ir import bridge, ops
from mlir_resize.torch_ir.types import TensorType, most_refined, op_name
from resize_core.elements import ELEMENTS
from resize_core.filters import sin_pi
from resize_core.quantities import equal, floor, select

# π as the sum of two doubles.
_PI = math.pi, 1.2246467991473532e-16


def _sin(x: Value, shift: float = 0) -> Value:
    """sin(x + shift · π). Fused steps take the half turns off without rounding in between."""
    turns = floor(x / math.pi + (shift + 0.5))
    for part in _PI:
        x = emit("math.fma", [shift - turns, coerce(part, x.type), x], x.type)
    return sin_pi(x / math.pi) * (1 - 2 * (turns - 2 * floor(turns * 0.5)))


def _cos(x: Value) -> Value:
    return select(equal(x, 0), 1, _sin(x, 0.5))


def _tanh(x: Value) -> Value:
    # Past this bound the result is 1, and the quotient would become inf / inf.
    grown = emit("math.expm1", [select(x > 20, 20, x) * 2], x.type)
    return grown / (grown + 2)


def _log(base: int) -> Callable[[Value], Value]:
    def logarithm(x: Value) -> Value:
        """The quotient can miss a whole power by its last bits, which a floor would show."""
        y = emit("math.log", [x], x.type) / math.log(base)
        whole = floor(y + 0.5)
        return select(abs(y - whole) <= abs(whole) * 2**-51, whole, y)

    return logarithm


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
