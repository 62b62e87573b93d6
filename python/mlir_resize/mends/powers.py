"""Gives a power its sign. IREE takes exp(y · log x), which is NaN for a negative x and for 0⁰.

The formula is one loop, since torch-mlir hangs or errs as it folds the parts of a constant x or y.
"""

import math
from typing import Any

from torch_mlir import ir

from mlir_resize.builder.tensors import empty, generic
from mlir_resize.builder.value import Value, coerce, constants_before, emit
from mlir_resize.frontends.constants import constant_of
from mlir_resize.mends.formulas import Results, cast, formula
from mlir_resize.torch_ir import bridge
from mlir_resize.torch_ir.lengths import require_equal
from mlir_resize.torch_ir.tensors import TorchTensor, broadcast
from mlir_resize.torch_ir.types import TensorType, producer
from resize_core.elements import ELEMENTS
from resize_core.quantities import equal, floor, select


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
    wide, shape = "f64" if element.name == "f64" else "f32", broadcast(x.shape, y.shape)
    for back in range(-min(x.rank, y.rank), 0):
        if 1 not in (x.shape[back], y.shape[back]):
            require_equal(x.length(back), y.length(back), "the operands of a power differ in shape")
    sources = [cast(each, wide).value for each in (x, y)]
    first = bridge.to_builtin(sources[0])
    with constants_before(producer(first.raw)):
        values = bridge.RunTimeValues(sources, {sources[0]: first})
        inputs, lengths = [], list[Any](shape)
        for each in map(values.source, (0, 1)):
            own = dict(enumerate(each.shape, len(shape) - len(each.shape)))
            long = {axis: n for axis, n in own.items() if not (isinstance(n, int) and n == 1)}
            inputs.append((each, [d if d in long else ir.AffineConstantExpr.get(0) for d in own]))
            lengths = [long.get(d) if n is None else n for d, n in enumerate(lengths)]
        made = generic(empty(lengths, first.element), inputs, lambda _, a, b: _power(a, b))
        return TorchTensor(bridge.to_torch(made, ELEMENTS[wide], TensorType(shape, wide).to_ir()))


def _power(x: Value, y: Value) -> Value:
    size = emit("math.powf", [abs(x), y], x.type)
    size = select(equal(abs(x), 1) | equal(y, 0), coerce(1, x.type), size)
    with_sign = select(equal(y - floor(y * 0.5) * 2, 1), size * -1, size)
    is_real = equal(y, floor(y)) | equal(x, -math.inf)
    return select(x < 0, select(is_real, with_sign, math.nan), size)
