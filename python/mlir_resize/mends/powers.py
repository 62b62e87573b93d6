"""Gives a power its sign. IREE takes exp(y · log x), which is NaN for a negative x and for 0⁰.

The formula is one loop, since torch-mlir hangs or errs as it folds the parts of a constant x or y.
"""

from functools import partial
from typing import Any

from torch_mlir import ir

from mlir_resize.builder.value import Value, coerce, emit
from mlir_resize.mends.formulas import Results, cast, formula, in_floats
from mlir_resize.mends.loops import mapped
from mlir_resize.torch_ir.operands import scalar
from mlir_resize.torch_ir.origins import depends_on_data
from mlir_resize.torch_ir.tensors import TorchTensor, where
from resize_core.domains import signed_power
from resize_core.elements import ELEMENTS
from resize_core.quantities import floor, select


def signed(op: ir.Operation, is_onnx: bool) -> bool:
    return formula(partial(_signed, is_onnx))(op)


def _signed(is_onnx: bool, x: Any, y: Any, *, results: Results) -> TorchTensor | None:
    """A whole exponent that is one constant is left alone, since it becomes products."""
    element = ELEMENTS.get(results[0].element) if results[0] else None
    if element is None or (isinstance(x, int | float) and element.is_float and 0 < x != 1):
        return None
    if not element.is_float:
        return _whole_power(x, y, element.name)
    count = scalar(y.value) if isinstance(y, TorchTensor) else y
    if isinstance(count, int | float) and isinstance(x, TorchTensor):
        # PyTorch takes these two for a root and its reciprocal.
        is_a_root = abs(count) == 0.5 and not (is_onnx or isinstance(y, TorchTensor))
        if count % 1 == 0:
            return None
        if is_a_root:
            return in_floats(x).apply("sqrt" if count > 0 else "rsqrt")
    return mapped(_power, element.name, *(_as_tensor(each, element.name) for each in (x, y)))


def _as_tensor(x: Any, element: str) -> TorchTensor:
    return x if isinstance(x, TorchTensor) else TorchTensor.full([], x, element)


def _whole_power(x: Any, y: Any, element: str) -> TorchTensor | None:
    """Squares and multiplies. Only the powers of 1 and −1 are whole for a negative exponent."""
    if isinstance(y, TorchTensor) and ELEMENTS[y.element].is_float:
        return None
    x, y = (cast(_as_tensor(each, "si64"), "si64") for each in (x, y))
    # From 64 on, a power overflows, is 0, or depends only on whether the exponent is odd.
    steps = where(abs(y) < 64, abs(y), 62 + abs(y).apply("bitwise_and.Scalar", 1))
    power, square = x * 0 + y * 0 + 1, x
    for bit in range(6):
        power = where(steps.apply("bitwise_and.Scalar", 2**bit) > 0, power * square, power)
        square = square * square
    return where(y < 0, where(abs(x).equals(1), power, 0), power)


def _power(x: Value, y: Value) -> Value:
    sign = emit("math.copysign", [coerce(1, x.type), x], x.type)
    power: Value = signed_power(x, y, emit("math.powf", [abs(x), y], x.type), sign)
    return power


@formula
def cut(x: TorchTensor, y: TorchTensor) -> TorchTensor | None:
    """onnxruntime cuts an integer's power by a float, where torch-mlir rounds it."""
    is_mixed = ELEMENTS[y.element].is_float and not ELEMENTS[x.element].is_float
    return mapped(_power_to_be_cut, "f64", x, y) if is_mixed and depends_on_data(x.value) else None


def _power_to_be_cut(x: Value, y: Value) -> Value:
    """A power that is whole must not come out just below itself."""
    nearest = floor((power := _power(x, y)) + 0.5)
    return select(abs(power - nearest) <= abs(nearest) * 2**-46, nearest, power)
