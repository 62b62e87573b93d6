"""Whether a move pays. Costs are multiplications of a matrix product, per large pixel."""

import math

from mlir_resize import frontends
from mlir_resize.passes.convolutions.routes import Route, growth
from mlir_resize.torch_ir.types import TensorType, most_refined
from resize_core.failure import MatchFailure
from resize_core.steps import split_into_steps, static

# For each element: resizing it in a kernel or through linalg, and storing it for another dispatch.
_IN_A_KERNEL, _THROUGH_LINALG, _STORING = 6, 40, 6
# For each tap of a convolution, in a shifted sum.
_SHIFTING = 5
# The estimate is rough, so a move has to promise at least this.
_LEAST_GAIN = 1.25


def channels_of(route: Route) -> list[int]:
    """Of each part."""
    if len(route.parts) == 1:
        return [route.layer.record.in_channels]
    types = [TensorType.of(most_refined(part.value)) for part in route.parts]
    counts = [
        each.shape[1] if each and each.shape and each.element == "f32" else None for each in types
    ]
    if None in counts:
        raise MatchFailure("a part of the concatenation is no f32 with a static number of channels")
    return [count or 0 for count in counts]


def multiplications(route: Route, has_kernels: bool) -> tuple[float, float]:
    """Before the move and after it. Raises if it would not pay."""
    layer, resizing = route.layer, _IN_A_KERNEL if has_kernels else _THROUGH_LINALG
    taps, outputs = math.prod(each.count for each in layer.taps), layer.record.out_channels
    if not (layer.is_pointwise or has_kernels):
        raise MatchFailure("a shifted sum pays only as a kernel")
    before, after = layer.record.in_channels * outputs * taps, 0.0
    other_work_before = other_work_after = 0.0
    for part, channels in zip(route.parts, channels_of(route), strict=True):
        if part.resize is None:
            after += channels * outputs * taps
            continue
        resize = frontends.read(part.resize)
        ratio = min(growth(resize), 1 / growth(resize))
        after += channels * outputs * taps * ratio
        moved, kept = (channels, outputs) if route.shrinks else (outputs, channels)
        other_work_before += kept * resizing + channels * _STORING * (len(route.parts) > 1)
        other_work_after += moved * resizing
        if not layer.is_pointwise:
            for step in split_into_steps(resize):
                static(step)
            other_work_after += outputs * taps * (_SHIFTING + _STORING * ratio)
    if (gain := (before + other_work_before) / (after + other_work_after)) < _LEAST_GAIN:
        inputs = layer.record.in_channels
        raise MatchFailure(
            f"with {inputs} channels in and {outputs} out, it would gain {gain:.2f}x"
        )
    return before, after
