"""Extrapolation: outputs that a crop samples outside the input get the fill value."""

from mlir_resize.builder.elements import stored_constant
from mlir_resize.builder.tensors import Position, Tensor, empty, generic
from mlir_resize.builder.value import Value
from resize_core.arithmetic import Quantity, any_of, select
from resize_core.spec import Resize
from resize_core.windows import inside_range, is_outside


def fill_outside(resize: Resize, x: Tensor) -> Tensor:
    axes = resize.cropped_axes
    ranges = {d: inside_range(axis) for d, axis in axes.items() if axis.is_static}
    axes = {d: a for d, a in axes.items() if d not in ranges or len(ranges[d]) < a.out_length}
    if not axes:
        return x

    def body(at: Position, element: Value) -> Quantity:
        outside = [
            (at[d] < ranges[d].start) | (at[d] >= ranges[d].stop)
            if d in ranges
            else is_outside(axis, at[d])
            for d, axis in axes.items()
        ]
        return select(any_of(*outside), stored_constant(resize.fill, resize.element), element)

    return generic(empty(x.shape, x.element), [(x, range(len(x.shape)))], body)
