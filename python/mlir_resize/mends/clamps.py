"""Mends torch-mlir's maxima, minima and clamps, which lose NaNs, infinities and bools."""

import math
from collections.abc import Iterator
from dataclasses import replace

from torch_mlir import ir

from mlir_resize.graph import records
from mlir_resize.graph.records import operands_of
from mlir_resize.read.function import record_of
from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.operands import is_none
from mlir_resize.torch_ir.types import TensorType, op_name
from resize_core.elements import ELEMENTS, FLOATS

_CLAMPS = ("max", "min", "hardsigmoid")
OPS = (
    *(f"onnx.{name}" for name in ("Max", "Min", "Clip", "HardSigmoid")),
    *(f"aten.{name}" for name in ("max", "min", "maximum", "minimum", "hardtanh", "hardsigmoid")),
    *(f"aten.{name}" for name in ("clamp", "clamp_min", "clamp_max", "relu6")),
)


def keep_nans(op: ir.Operation) -> bool:
    record, type_ = record_of(op, records.Elementwise), TensorType.of(op.results[0])
    if record is None or getattr(record.term, "name", None) not in _CLAMPS:
        return False
    if type_ is None or type_.shape is None or type_.element not in ELEMENTS:
        return False
    with ops.before(op):
        if type_.element == "i1":
            ops.compute_in(op, "si32")
        elif type_.element in FLOATS:
            result = op.clone().operation.result
            for x, own in _may_hold_nan(record.term):
                is_nan = ops.aten("ne.Tensor", [x, x], replace(own, element="i1"))
                result = ops.aten("where.ScalarSelf", [is_nan, math.nan, result], result.type)
            ops.replace_op(op, result)
    return True


def keep_infinities(op: ir.Operation) -> bool:
    """For a bound that is left out, torch-mlir gives TOSA the largest finite number."""
    type_, (x, *given) = TensorType.of(op.result), op.operands
    if not (type_ and type_.element in FLOATS):
        return False
    if op_name(op) not in ("aten.relu", "aten.clamp"):
        return False
    with ops.before(op):
        low, high = given or map(ops.constant, (0.0, None))
        bounds = -math.inf if is_none(low) else low, math.inf if is_none(high) else high
        ops.replace_op(op, ops.aten("clamp", [x, *bounds], op.result.type))
    return True


def _may_hold_nan(term: records.Term) -> Iterator[tuple[ir.Value, TensorType]]:
    for x in operands_of(term):
        if x.has_rank and x.element in FLOATS and (x.number is None or math.isnan(x.number)):
            yield x.as_value(), TensorType(x.shape, x.element)
