"""Keeps the operands of TOSA's powers and sines in the ranges for which those are defined."""

import math
from collections.abc import Callable

from torch_mlir import ir

from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import Value, constants_before, float_type
from mlir_resize.targets.tosa import ops
from mlir_resize.targets.tosa.arithmetic import Elements
from mlir_resize.torch_ir.ops import before, replace_op
from mlir_resize.torch_ir.types import producer
from mlir_resize.torch_ir.upstream import ops_in
from resize_core.domains import signed_power, with_sign_of, within_a_turn


def _sin(x: Elements) -> Elements:
    angle = within_a_turn(x)
    sine: Elements = with_sign_of(angle, Elements.apply("sin", abs(angle)))
    return sine


def _cos(x: Elements) -> Elements:
    return Elements.apply("cos", within_a_turn(x))


def _size(x: Elements, y: Elements) -> Elements:
    return Elements.apply("pow", abs(x), y)


def extend(module: ir.Operation) -> None:
    for op in ops_in(module):
        if formula := _formula_for(op):
            with before(op), constants_before(op.block.operations[0].operation):
                operands = [Tensor(Value(x), tuple(x.type.shape)) for x in op.operands]
                wide = [Elements(ops.cast(each, float_type())) for each in operands]
                result = ops.cast(formula(*wide).tensor, op.result.type.element_type)
            replace_op(op, result.value.raw)


def _formula_for(op: ir.Operation) -> Callable[..., Elements] | None:
    if op.name not in ("tosa.sin", "tosa.cos", "tosa.pow"):
        return None
    # An op in f64 stays as it is, so that the validation refuses it.
    if not op.result.type.has_static_shape or op.result.type.element_type.width > 32:
        return None
    if op.name != "tosa.pow":
        return _sin if op.name == "tosa.sin" else _cos
    base, exponent = map(_number, op.operands)
    if exponent and math.isfinite(exponent):
        # Every norm has a square and a root, which need few ops or none.
        by_parity = {0.0: _size, 1.0: lambda x, y: with_sign_of(x, _size(x, y))}
        return by_parity.get(exponent % 2)
    is_plain = base is not None and base > 0 and base != 1
    return None if is_plain else lambda x, y: signed_power(x, y, _size(x, y))


def _number(value: ir.Value) -> float | None:
    """The one number that fills a constant."""
    maker = producer(value)
    if maker is None or maker.name != "tosa.const":
        return None
    values = maker.attributes["values"]
    is_one = isinstance(values, ir.DenseElementsAttr) and values.is_splat
    return float(values.get_splat_value().value) if is_one else None
