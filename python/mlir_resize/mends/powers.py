"""Gives a power its sign. IREE takes exp(y · log x), which is NaN for a negative x and for 0⁰.

The formula is one loop, since torch-mlir hangs or errs as it folds the parts of a constant x or y.
"""

from typing import Any

from mlir_resize.builder.value import Value, emit
from mlir_resize.frontends.constants import constant_of
from mlir_resize.mends.formulas import Results, formula
from mlir_resize.mends.loops import mapped
from mlir_resize.torch_ir.tensors import TorchTensor
from resize_core.domains import signed_power
from resize_core.elements import ELEMENTS


@formula
def signed(x: Any, y: Any, *, results: Results) -> TorchTensor | None:
    """An exponent that is one constant is left alone, since a whole one becomes products."""
    element = ELEMENTS.get(results[0].element) if results[0] else None
    if not (element and element.is_float and isinstance(y, TorchTensor)):
        return None
    if isinstance(x, int | float) and (x <= 0 or x == 1):
        x = TorchTensor.full([], x, element.name)
    elif not isinstance(x, TorchTensor) or (
        set(y.shape) <= {1} and constant_of(y.value) is not None
    ):
        return None
    return mapped(_power, element.name, x, y)


def _power(x: Value, y: Value) -> Value:
    power: Value = signed_power(x, y, emit("math.powf", [abs(x), y], x.type))
    return power
