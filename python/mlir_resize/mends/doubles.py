"""Writes out the f64 functions that IREE's CPU runtime lacks, or computes with too few digits."""

import math
from collections.abc import Callable

from mlir_resize.builder.value import Value, emit
from mlir_resize.mends.elementary import by_op, expm1, log1p
from resize_core.quantities import floor, select


def _tanh(x: Value) -> Value:
    # Past this bound the result is 1, and the quotient would become inf / inf.
    grown = expm1(select(x > 20, 20, x) * 2)
    return grown / (grown + 2)


def _log(base: int) -> Callable[[Value], Value]:
    def logarithm(x: Value) -> Value:
        """The quotient can miss a whole power by its last bits, which a floor would show."""
        y = emit("math.log", [x], x.type) / math.log(base)
        whole = floor(y + 0.5)
        return select(abs(y - whole) <= abs(whole) * 2**-51, whole, y)

    return logarithm


FUNCTIONS = {
    **by_op(tanh=_tanh),
    "aten.expm1": expm1,
    "aten.log1p": log1p,
    "aten.log2": _log(2),
    "aten.log10": _log(10),
}
