"""The ops that go along one axis in order, where torch-mlir is wrong or lacks them."""

import math
from typing import Any

from mlir_resize.mends.checks import require_none
from mlir_resize.mends.formulas import constants_in, formula, in_floats
from mlir_resize.mends.sums import scanned, shifted
from mlir_resize.torch_ir.lengths import Length, larger, product, static
from mlir_resize.torch_ir.tensors import TorchTensor, concatenated, where
from resize_core.failure import MatchFailure


@formula
def roll(x: TorchTensor, shifts: list[Length], axes: list[int]) -> TorchTensor:
    """torch-mlir does not wrap a shift that is past the length."""
    if not axes:
        return _rolled(x.reshaped([product(x.lengths)]), shifts[0], 0).reshaped(x.lengths)
    for shift, axis in zip(shifts, axes, strict=True):
        x = _rolled(x, shift, x.axis(axis))
    return x


def _rolled(x: TorchTensor, shift: Length, axis: int) -> TorchTensor:
    length = x.length(axis)
    if static(shift := shift % larger(length, 1)) == 0:
        return x
    if isinstance(shift, int):
        parts = x.sliced(axis, length - shift, shift), x.sliced(axis, 0, length - shift)
        return concatenated(parts, axis)
    places = TorchTensor.counting(length) - shift
    return x.taken(axis, where(places < 0, places + length, places))


def _scan(name: str, start: int) -> Any:
    @formula
    def rewrite(
        x: TorchTensor, axis: TorchTensor, *, exclusive: int = 0, reverse: int = 0
    ) -> TorchTensor:
        along = x.axis(constants_in(axis, "axis")[0])
        x = x.apply("flip", [along]) if reverse else x
        y = scanned(name, shifted(x, along, start) if exclusive else x, along)
        return y.apply("flip", [along]) if reverse else y

    return rewrite


cumulative_sum = _scan("cumsum", 0)
"""torch-mlir makes an exclusive sum by subtracting each term again, which a large one spoils."""
cumulative_product = _scan("cumprod", 1)


@formula
def cumulative_log_sum(x: TorchTensor, *, axis: int = 0) -> TorchTensor:
    """The standard's body takes a turn for each element. Here each step doubles a sum's reach."""
    y, along = in_floats(x), x.axis(axis)
    if (length := x.shape[along]) is None:
        raise MatchFailure("its axis has a dynamic length; fix the input shapes")
    for reach in (2**step for step in range(max(length - 1, 0).bit_length())):
        earlier = shifted(y, along, -math.inf, reach)
        high, low = y.apply("maximum", earlier), y.apply("minimum", earlier)
        total = high + (low - high).apply("exp").apply("log1p")
        y = where(abs(high).equals(math.inf), high, total)
    return y


@formula
def reverse_sequences(
    x: TorchTensor, lengths: TorchTensor, *, batch_axis: int = 1, time_axis: int = 0
) -> TorchTensor:
    if {batch_axis, time_axis} != {0, 1}:
        raise MatchFailure("its axes of the batch and of time have to be 0 and 1")
    steps = x.length(time_axis)
    is_outside = (lengths < 0) | (lengths > steps)
    require_none(is_outside, "a length of onnx.ReverseSequence lies outside its axis")
    ends = lengths.clamped(0, steps).along(batch_axis, x.rank)
    times = TorchTensor.counting(steps).to(ends.element).along(time_axis, x.rank)
    places = where(times < ends, ends - 1 - times, times) + TorchTensor.full(
        x.lengths, 0, ends.element
    )
    return x.apply("gather", time_axis, places, False)
