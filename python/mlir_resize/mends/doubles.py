"""Writes out the f64 functions that IREE's CPU runtime lacks, or computes with too few digits."""

from mlir_resize.builder.value import Value
from mlir_resize.mends.elementary import by_op, expm1, log1p, logarithm
from resize_core.quantities import select


def _tanh(x: Value) -> Value:
    # Past this bound the result is 1, and the quotient would become inf / inf.
    grown = expm1(select(x > 20, 20, x) * 2)
    return grown / (grown + 2)


FUNCTIONS = {
    **by_op(tanh=_tanh),
    "aten.expm1": expm1,
    "aten.log1p": log1p,
    "aten.log2": logarithm(2),
}
