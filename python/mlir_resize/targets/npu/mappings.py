"""Emits a function of each element of an int8 tensor, given as its value at each of the levels."""

import numpy as np

from mlir_resize.builder.tensors import Tensor
from mlir_resize.targets.npu import chips, copies
from mlir_resize.targets.npu.convolve import Excerpt, convolve
from mlir_resize.targets.npu.layout import Image, Stored
from mlir_resize.targets.tosa import ops
from resize_core.failure import MatchFailure
from resize_core.kernels import Kernel, whole_weights
from resize_core.quantisation import INT8_VALUES, Encoding, Requantisation
from resize_core.tables import Array

# In steps of the result. A fit that is off by more is no fit, and the rest is rounding of floats.
_MAX_MISFIT = 0.05


def looked_up(x: Tensor, table: Array) -> Tensor:
    low, high = int(table.min()), int(table.max())
    if (table == INT8_VALUES.clip(low, high)).all():
        return x if (low, high) == (-128, 127) else ops.clamped(x, low, high)
    return ops.op("table", [x, ops.const(table)], x.shape, x.element)


def mapped(x: Stored, table: Array) -> Stored:
    """A chip looks up a layer's result for nothing, but only if nothing else reads that result.

    So a second table starts from the result of an earlier one, where that loses nothing.
    """
    if (table == INT8_VALUES).all():
        return x
    for earlier, result in x.tables:
        onward = INT8_VALUES.astype(np.int8)
        onward[earlier.astype(int) + 128] = table
        if (onward[earlier.astype(int) + 128] == table).all():
            return mapped(result, onward)
    x.tables.append((table, result := x.holding(looked_up(x.tensor, table))))
    return result


def mapped_by_channel(
    x: Stored, table: Array, grid: Encoding, values: Array, target: Encoding
) -> Stored:
    """Emits a function that differs along one axis, such as a batch norm or a PReLU.

    `table` takes `x` to the function's operand, which has the encoding `grid`. The function has to
    be a line in each channel, or two lines that meet where the operand is 0.
    """
    axis, steps = int(np.argmax(values.shape[1:])), table.astype(float) - grid.zero_point
    image = Image.with_channels(mapped(x, table), axis)
    values = values.reshape(len(steps), -1).astype(float)
    for parts in ([steps], [steps.clip(None, 0), steps.clip(0, None)]):
        basis = np.stack([*parts, np.ones_like(steps)], axis=1)
        fit = np.linalg.lstsq(basis, np.nan_to_num(values))[0]
        if np.abs(basis @ fit - values).max() <= _MAX_MISFIT * target.scale:
            return image.restored(_lines(image.tensor, fit, Requantisation(grid, target)))
    raise MatchFailure(
        "it differs from channel to channel and is not linear, but a chip has one table for all; "
        "quantise the result of the op that differs"
    )


def _lines(x: Tensor, fit: Array, change: Requantisation) -> Tensor:
    """`fit` has a column for each channel, with the slope of each line and then the offset."""
    *slopes, offsets = fit
    _, height, width, channels = copies.lengths_of(x)
    if len(slopes) == 2:
        # The part below 0 and the part above become neighbouring pixels, which one window sums.
        zero = change.source.zero_point
        halves = [ops.clamped(x, -128, zero), ops.clamped(x, zero, 127)]
        x = ops.reshaped(copies.joined(halves, 3), (1, height, 2 * width, channels))
    # The offset is rounded to the scale of the weights, so a flat line must not have a coarse one.
    rows = np.where(np.abs(fit[:-1].T) > 1e-9 * change.target.scale, fit[:-1].T, 0)
    weights, scales = zip(*(whole_weights(row, 127) for row in rows), strict=True)
    steps = np.where(rows.any(axis=1), scales, change.target.scale / 127) / change.source.scale
    kernel = Kernel(np.reshape(weights, (channels, 1, -1, 1)), steps, offsets, channels)
    spans = Excerpt(height), Excerpt(width, stride=len(slopes))
    return convolve(x, kernel, spans, change, chips.U55)
