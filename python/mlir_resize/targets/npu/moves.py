"""Ops that only move elements, or pick among them, and so work in any encoding."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from mlir_resize.builder.tensors import Tensor
from mlir_resize.targets.npu import copies, mappings, ranges
from mlir_resize.targets.npu.chips import Chip
from mlir_resize.targets.npu.convolve import convolve, whole_spans
from mlir_resize.targets.npu.layout import Stored, channels_last, with_lengths
from mlir_resize.targets.npu.ranges import Range
from mlir_resize.targets.npu.values import (
    Constant,
    Labels,
    LeftInFloats,
    Levels,
    Pending,
    Real,
    stored,
)
from resize_core.convolutions import PixelShuffle
from resize_core.failure import MatchFailure
from resize_core.kernels import Kernel
from resize_core.quantisation import Encoding, Requantisation
from resize_core.tables import Array


def moved(x: Real, shape: tuple[int, ...], move: Callable[[Stored], Stored]) -> Real:
    """A table that is known comes first, where the layer before can apply it for nothing."""
    if isinstance(x, Levels) and x.range and x.range.is_exact:
        result = Levels.of(move(x.at(own := x.range.encoding)), own)
        values = result.values.astype(x.values.dtype)
        return replace(result, values=values, blur=x.noise / own.scale, is_loose=x.is_loose)
    return Pending(shape, lambda encoding: move(x.at(encoding)), x.range, x.noise)


def _of_constant(x: Constant, move: Callable[[Array], Array]) -> Constant:
    return Constant(move(x.values), None if x.scales is None else move(x.scales))


def transposed(x: Real, order: Sequence[int]) -> Real:
    if isinstance(x, Constant):
        return _of_constant(x, lambda array: array.transpose(order))
    return moved(x, tuple(x.shape[axis] for axis in order), lambda each: each.transposed(order))


def reshaped(x: Real, shape: tuple[int, ...]) -> Real:
    if isinstance(x, Constant):
        return _of_constant(x, lambda array: array.reshape(shape))
    return x if shape == x.shape else moved(x, shape, lambda each: each.reshaped(shape))


def taken(x: Real, axis: int, places: Array) -> Real:
    if isinstance(x, Constant):
        return _of_constant(x, lambda array: array.take(places, axis))
    if np.array_equal(places, np.arange(x.shape[axis])):
        return x
    shape = with_lengths(x.shape, {axis: len(places)})
    return moved(x, shape, lambda each: each.along(axis, partial(copies.taken, places=places)))


def picked(x: Real, picks: Sequence[tuple[int, Callable[[Array], Array]]]) -> Real:
    for axis, pick in picks:
        x = taken(x, axis, pick(np.arange(x.shape[axis])))
    return x


def expanded(x: Real, shape: tuple[int, ...]) -> Real:
    x = reshaped(x, (1,) * (len(shape) - len(x.shape)) + x.shape)
    for axis, length in enumerate(shape):
        x = taken(x, axis, np.arange(length) % x.shape[axis])
    return x


def padded(x: Real, pads: Sequence[tuple[int, int]], fill: float) -> Pending:
    def at(encoding: Encoding) -> Stored:
        result, level = x.at(encoding), int(encoding.encode(np.array(fill)))
        for axis, (before, after) in enumerate(pads):
            pad = partial(copies.padded, before=before, after=after, fill=level)
            result = result.along(axis, pad)
        return result

    shape = tuple(length + sum(pair) for length, pair in zip(x.shape, pads, strict=True))
    filling = x.range and Range.of(np.array(fill, np.float32), x.range.encoding)
    return Pending(shape, at, ranges.united([x.range, filling]), x.noise)


def concatenated(parts: Sequence[Real], axis: int) -> Pending:
    """Each part goes straight to the encoding of the whole."""
    shape = with_lengths(parts[0].shape, {axis: sum(part.shape[axis] for part in parts)})

    def at(encoding: Encoding) -> Stored:
        tensors = [part.at(encoding) for part in parts]
        orders = [each.order for each in tensors]
        order = next((each for each in orders if each != tuple(sorted(each))), orders[0])
        whole = copies.joined([each.arranged(order) for each in tensors], order.index(axis))
        return Stored(whole, shape, order)

    whole = ranges.united([part.range for part in parts])
    return Pending(shape, at, whole, max(part.noise for part in parts))


def shuffled(x: Real, shuffle: PixelShuffle, chip: Chip) -> Pending:
    """Each row of a block is a choice of channels, which a convolution can compute directly."""
    block, (batch, depth, height, width) = shuffle.block, x.shape
    channels = depth // block**2
    numbers = np.arange(depth).reshape(-1, channels, order="F" if shuffle.channels_first else "C")
    shape = batch, channels, height * block, width * block

    def at(encoding: Encoding) -> Stored:
        if isinstance(x, Levels) and x.is_uniform and (anew := x.base.of_channels):
            rows = [
                mappings.looked_up(anew(n), x.table(encoding)) for n in numbers.reshape(block, -1)
            ]
        else:
            image = x.at(encoding).arranged(channels_last(4))
            rows = [_channels(image, each, chip) for each in numbers.reshape(block, -1)]
        return Stored(copies.interleaved(rows, channels), shape, channels_last(4))

    return Pending(shape, at, x.range, x.noise, "int8 phases")


def _channels(image: Tensor, numbers: Array, chip: Chip) -> Tensor:
    if (np.diff(numbers) == 1).all():
        return copies.taken(image, 3, numbers)
    picks = np.eye(copies.lengths_of(image)[3], dtype=np.int32)[numbers, None, None]
    kernel = Kernel(picks, np.ones(len(numbers)), np.zeros(len(numbers)))
    return convolve(image, kernel, whole_spans(image), Requantisation(), chip)


def labelled(x: Real, axis: int, beats: str, shape: tuple[int, ...], chip: Chip) -> Labels:
    """An argmax or an argmin. `beats` is as in `records.Extremum`."""
    if beats not in ("gt", "lt"):
        raise MatchFailure("TOSA gives the first of equal scores; drop `select_last_index`")
    if x.shape[axis] > chip.max_argmax_length:
        raise MatchFailure(
            f"it compares {x.shape[axis]} scores, and {chip.name} takes "
            f"{chip.max_argmax_length}; return the scores, and compare them on the CPU"
        )
    levels = x if isinstance(x, Levels) and x.is_uniform else stored(x)
    if levels.is_loose:
        raise LeftInFloats(x)
    # Only the order of the scores matters, and their ranks lose none of it.
    ranks = np.unique(levels.values * (1.0 if beats == "gt" else -1.0), return_inverse=True)[1]
    scores = mappings.mapped(levels.base, (ranks.ravel() - 128).astype(np.int8))
    return Labels(scores.transposed(channels_last(len(x.shape), axis)), shape)
