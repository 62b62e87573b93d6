"""int8 without floats, for NPUs: plain int8, or a resize between two quantised encodings."""

from functools import partial

import numpy as np
from torch_mlir import ir

from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import int_type
from mlir_resize.targets.plan import StaticSteps
from mlir_resize.targets.tosa import gather, ops
from mlir_resize.targets.tosa.native import NativeResize
from resize_core.failure import MatchFailure
from resize_core.quantisation import (
    INT8_VALUES,
    Encoding,
    Requantisation,
    fixed_point,
    multiplier_and_shift,
)

# A centred int8 has 9 bits. With these, and one bit for overshoot, a sum just fits in 32.
_FRACTION_BITS = 7
_WEIGHT_BITS = 14


def check_gain(change: Requantisation) -> None:
    # Past these, tosa.rescale's shift leaves its range, or its input overflows.
    if not 2**-9 <= change.gain <= 2**9:
        raise MatchFailure(f"the ratio of the two scales, {change.gain:g}, is too extreme for int8")


def with_sign_flipped(x: Tensor, encoding: Encoding) -> Tensor:
    return ops.binary("bitwise_xor", x, -128) if encoding.unsigned else x


def recoded(x: Tensor, change: Requantisation) -> Tensor:
    """Re-encodes every element exactly: by `tosa.rescale` if it can, or else by a look-up."""
    if (change.mapping == INT8_VALUES).all():
        return x
    zeros = change.source.zero_point, change.target.zero_point
    multiplier, shift = multiplier_and_shift(change.gain)
    rescaled = ((INT8_VALUES - zeros[0]) * multiplier + 2 ** (shift - 1)) >> shift
    if (np.clip(rescaled + zeros[1], -128, 127) == change.mapping).all():
        return ops.rescaled(x, change.gain, *zeros)
    return ops.op("table", [x, ops.const(change.mapping)], x.shape, x.element)


def bilinear(native: NativeResize, change: Requantisation, x: Tensor) -> Tensor:
    def finish(sums: Tensor) -> Tensor:
        source_zero, target_zero = change.source.zero_point, change.target.zero_point
        if change.gain == 1 and source_zero == target_zero:
            # The weights add up to 1, so a shared zero point passes through.
            source_zero = target_zero = 0
        if source_zero:
            sums = ops.binary("sub", sums, source_zero * native.denominator)
        return ops.rescaled(sums, change.gain / native.denominator, 0, target_zero)

    return native.apply(x, int_type(32), finish)


def check_fixed_point(steps: StaticSteps, change: Requantisation) -> None:
    """Refuses tables whose sums could overflow, or stray by more than one level."""
    largest, error = 255.0, 0.0
    for step in steps:
        weights = step.table.weights
        rounding = np.abs(fixed_point(weights, _WEIGHT_BITS) / 2**_WEIGHT_BITS - weights)
        growth = np.abs(weights).sum(axis=1).max()
        error = error * growth + largest / 2 * rounding.sum(axis=1).max() + 2.0**-_FRACTION_BITS
        largest *= growth
    if largest >= 2 ** (31 - _FRACTION_BITS - _WEIGHT_BITS) or error * change.gain >= 1:
        raise MatchFailure("32-bit sums are not precise enough for these weights and scales")


def filtered(steps: StaticSteps, change: Requantisation, x: Tensor) -> Tensor:
    x = ops.binary("sub", ops.cast(x, int_type(32)), change.source.zero_point)
    x = ops.binary("logical_left_shift", x, _FRACTION_BITS)
    shift_back = partial(ops.binary, "arithmetic_right_shift", round=ir.BoolAttr.get(True))
    for step in steps:
        weights = fixed_point(step.table.weights, _WEIGHT_BITS)
        sums = gather.weighted(ops.around(x, step.dimension), step.table, weights)
        shape = x.shape_with(step.dimension, step.table.out_length)
        x = ops.reshaped(shift_back(sums, _WEIGHT_BITS), shape)
    return ops.rescaled(x, change.gain / 2**_FRACTION_BITS, 0, change.target.zero_point)
