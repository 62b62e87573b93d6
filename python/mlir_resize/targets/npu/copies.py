"""Slices, pads and joins of int8 tensors, in the forms that cost an NPU least."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from mlir_resize.builder.tensors import Tensor
from mlir_resize.targets.npu.chips import MAX_CHANNELS, MAX_CONCAT_PARTS, MAX_TRANSPOSED
from mlir_resize.targets.tosa import ops
from resize_core.quantities import known
from resize_core.tables import Array


def lengths_of(x: Tensor) -> tuple[int, ...]:
    return tuple(map(known, x.shape))


def joined(parts: Sequence[Tensor], dimension: int) -> Tensor:
    if len(parts) <= MAX_CONCAT_PARTS:
        return ops.concatenated(parts, dimension)
    starts = range(0, len(parts), MAX_CONCAT_PARTS)
    return joined([joined(parts[n : n + MAX_CONCAT_PARTS], dimension) for n in starts], dimension)


def in_parts(x: Tensor, dimension: int, most: int, make: Callable[[Tensor], Tensor]) -> Tensor:
    """Applies an op that takes at most so many places of an axis, and each of them by itself."""
    length = known(x.shape[dimension])
    parts = (ops.sliced(x, dimension, n, min(most, length - n)) for n in range(0, length, most))
    return joined(list(map(make, parts)), dimension)


def by_channels(image: Tensor, make: Callable[[Tensor], Tensor]) -> Tensor:
    return in_parts(image, 3, MAX_CHANNELS, make)


def transposed(x: Tensor, order: Sequence[int]) -> Tensor:
    """A transpose that is too large is done in halves."""
    lengths = sorted(shape := lengths_of(x))
    if max(lengths[-1], math.prod(lengths[2:])) <= MAX_TRANSPOSED:
        return ops.transposed(x, order)
    axis, half = shape.index(lengths[-1]), lengths[-1] // 2
    halves = ops.sliced(x, axis, 0, half), ops.sliced(x, axis, half, lengths[-1] - half)
    return joined([transposed(each, order) for each in halves], order.index(axis))


def padded(x: Tensor, dimension: int, before: int, after: int, fill: int) -> Tensor:
    """A negative amount crops."""
    length = known(x.shape[dimension])
    if before > 0 or after > 0:
        amounts = np.zeros((len(x.shape), 2), int)
        amounts[dimension] = max(before, 0), max(after, 0)
        operands = x, ops.const_shape(amounts.ravel().tolist()), ops.splat(fill, x.element)
        shape = x.shape_with(dimension, length + int(amounts.sum()))
        x = ops.op("pad", operands, shape, x.element)
    return ops.sliced(x, dimension, max(-before, 0), length + before + after)


def taken(x: Tensor, dimension: int, places: Array) -> Tensor:
    """The chips have no gather, so this is one slice for each stretch of consecutive places.

    Where the places repeat a pattern, one slice serves all the repeats.
    """
    stretches = np.split(places, np.flatnonzero(np.diff(places) != 1) + 1)
    for period in range(1, min(len(stretches) - 2, len(places) // 2)):
        stride, pattern = int(places[period] - places[0]), places[:period]
        if np.ptp(pattern) < stride and (places[period:] - places[:-period] == stride).all():
            return _repeated(x, dimension, pattern, stride, len(places))
    return joined([ops.sliced(x, dimension, int(s[0]), len(s)) for s in stretches], dimension)


def _repeated(x: Tensor, dimension: int, pattern: Array, stride: int, count: int) -> Tensor:
    repeats, first, shape = -(-count // len(pattern)), int(pattern.min()), lengths_of(x)
    x = padded(x, dimension, -first, first + repeats * stride - shape[dimension], 0)
    outer, inner = math.prod(shape[:dimension]), math.prod(shape[dimension + 1 :])
    blocks = taken(ops.reshaped(x, (1, outer * repeats, stride, inner)), 2, pattern - first)
    whole = ops.reshaped(blocks, x.shape_with(dimension, repeats * len(pattern)))
    return ops.sliced(whole, dimension, 0, count)


def interleaved(rows: Sequence[Tensor], channels: int) -> Tensor:
    """One image from its row phases, each of which holds its column phases along the channels.

    A concat and a reshape do this, where a transpose would take longer than the convolutions.
    """
    batch, height, width, depth = lengths_of(rows[0])
    shape = batch, height * len(rows), width * depth // channels, channels
    return ops.reshaped(joined(rows, 2), shape)
