"""Extrapolation: outputs that a crop samples outside the input get the fill value."""

from mlir_resize.builder.casts import stored_constant
from mlir_resize.builder.tensors import Position, Tensor, empty, generic
from mlir_resize.builder.value import Value
from resize_core.quantities import any_of, select
from resize_core.spec import Resize


def fill_outside(resize: Resize, x: Tensor) -> Tensor:
    axes = resize.cropped_axes
    ranges = {d: axis.inside_range() for d, axis in axes.items() if axis.is_static}
    axes = {d: a for d, a in axes.items() if d not in ranges or len(ranges[d]) < a.out_length}
    if not axes:
        return x

    def body(at: Position, element: Value) -> Value:
        outside = [
            (at[d] < ranges[d].start) | (at[d] >= ranges[d].stop)
            if d in ranges
            else axis.is_outside(at[d])
            for d, axis in axes.items()
        ]
        return select(any_of(*outside), stored_constant(resize.fill, resize.element), element)

    return generic(empty(x.shape, x.element), [(x, range(len(x.shape)))], body)
