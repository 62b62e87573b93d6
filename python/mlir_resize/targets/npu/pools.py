"""Pools and means. An average is a depthwise convolution of ones, which rounds only once."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import groupby

import numpy as np
from torch_mlir import ir

from mlir_resize.builder.tensors import Tensor
from mlir_resize.mends.windows import PoolWindow
from mlir_resize.targets.npu import chips, copies, moves, ranges
from mlir_resize.targets.npu.chips import Chip
from mlir_resize.targets.npu.convolve import (
    Excerpt,
    check_window,
    convolve,
    framed,
    subsampled,
    whole_spans,
)
from mlir_resize.targets.npu.layout import Image, Stored, channels_last, with_lengths
from mlir_resize.targets.npu.values import Pending, Real, noise_once_stored, range_of
from mlir_resize.targets.tosa import ops
from resize_core.failure import MatchFailure
from resize_core.kernels import Kernel
from resize_core.quantisation import Encoding, Requantisation
from resize_core.tables import Array


def _number(length: object) -> int:
    """One of a window's lengths, all of which are static here."""
    assert isinstance(length, int)
    return length


def _span(window: PoolWindow) -> Excerpt:
    return Excerpt(_number(window.count), -_number(window.before), window.stride, window.dilation)


def _pooled_shape(x: Real, windows: Sequence[PoolWindow]) -> tuple[int, ...]:
    return with_lengths(x.shape, {each.axis: _number(each.count) for each in windows})


def _fit_one_image(windows: Sequence[PoolWindow]) -> bool:
    return len(windows) == 2 and windows[1].axis == windows[0].axis + 1


def maxima(x: Real, windows: Sequence[PoolWindow], chip: Chip) -> Real:
    if any(each.dilation > 1 and each.size > 1 for each in windows):
        raise MatchFailure("TOSA has no dilated max pool; take the maximum of slices instead")

    def pool(stored: Stored) -> Stored:
        for group in [windows] if _fit_one_image(windows) else [[each] for each in windows]:
            image = Image.over(stored, [each.axis for each in group])
            spans, sizes = whole_spans(image.tensor), [1, 1]
            for each in group:
                place = image.dimensions[each.axis] - 1
                spans[place], sizes[place] = _span(each), each.size
            one = partial(_max_pool, spans=spans, sizes=sizes, chip=chip)
            stored = image.restored(copies.by_channels(image.tensor, one))
        return stored

    return moves.moved(x, _pooled_shape(x, windows), pool)


def _max_pool(x: Tensor, spans: Sequence[Excerpt], sizes: Sequence[int], chip: Chip) -> Tensor:
    check_window(sizes, spans)
    legal, steps = zip(*(span.within(chip) for span in spans), strict=True)
    x, pads = framed(x, legal, sizes, -128)
    shape = x.shape[0], *(span.count for span in legal), x.shape[3]
    numbers = {"kernel": sizes, "stride": [span.stride for span in legal], "pad": pads}
    attributes = {name: ir.DenseI64ArrayAttr.get(list(each)) for name, each in numbers.items()}
    return subsampled(ops.op("max_pool2d", [x], shape, x.element, **attributes), steps)


def averages(x: Real, windows: Sequence[PoolWindow], counts_pads: bool, chip: Chip) -> Pending:
    """The windows lie along one axis, two neighbouring ones, or the last three of five."""
    source, shape = range_of(x).encoding, _pooled_shape(x, windows)

    def at(target: Encoding) -> Stored:
        stored, change = x.at(source), Requantisation(source, target)
        if len(windows) == 3:
            return _of_volume(stored, windows, counts_pads, change, chip)
        image = Image.over(stored, [each.axis for each in windows], as_width=True)
        places = [image.dimensions[each.axis] - 1 for each in windows]
        own = dict(zip(places, windows, strict=True))
        return image.restored(_average_pool(image.tensor, own, counts_pads, change, chip))

    noise = noise_once_stored(x) / math.sqrt(math.prod(each.size for each in windows))
    return Pending(shape, at, ranges.averaged(x.range), noise)


def means(x: Real, axes: Sequence[int], chip: Chip) -> Real:
    """The result has the right elements in the right order, under any shape."""
    lengths, axes = [x.shape[axis] for axis in axes], sorted(axes)
    if (count := math.prod(lengths)) == 1:
        return x
    if list(np.diff(axes)) in ([], [1]) and max(lengths) <= chips.MAX_WINDOW:
        windows = [
            PoolWindow(axis, x.shape[axis], x.shape[axis], 1, 1, 0, 0, False) for axis in axes
        ]
        return averages(x, windows, False, chip)
    # Any other axes become one long row, which is folded into an image and filled up with zeros.
    kept = [axis for axis in range(len(x.shape)) if axis not in axes]
    source, channels = range_of(x).encoding, math.prod(x.shape) // count
    height = -(-count // chips.MAX_WINDOW)
    width = -(-count // height)

    def at(target: Encoding) -> Stored:
        row = ops.reshaped(x.at(source).arranged((*axes, *kept)), (1, 1, count, channels))
        row = copies.padded(row, 2, 0, height * width - count, source.zero_point)
        kernel = Kernel.depthwise(np.ones((height, width), np.int32), 1 / count, channels)
        image, change = (
            ops.reshaped(row, (1, height, width, channels)),
            Requantisation(source, target),
        )
        return Stored(
            convolve(image, kernel, (Excerpt(1), Excerpt(1)), change, chip), (channels,), (0,)
        )

    noise = noise_once_stored(x) / math.sqrt(count)
    return Pending((channels,), at, ranges.averaged(x.range), noise)


def _of_volume(
    x: Stored, windows: Sequence[PoolWindow], counts_pads: bool, change: Requantisation, chip: Chip
) -> Stored:
    """The slices that a window takes along the depth become channels, which a group then sums."""
    depth, *plane = windows
    volume, parts = x.arranged(order := channels_last(5)), []
    batch, length, height, width, channels = copies.lengths_of(volume)
    for span, divisor in _stretches(depth, counts_pads):
        starts = span.first + np.arange(span.count) * span.stride
        places = starts[:, None] + np.arange(depth.size) * span.dilation
        # Whatever lies outside reads the one slice of zeros that is appended.
        places = np.where((places >= 0) & (places < length), places, length)
        whole = copies.padded(volume, 1, 0, int((places == length).any()), change.source.zero_point)
        shape = 1, batch * span.count * height * width, channels, 1
        taps = [ops.reshaped(copies.taken(whole, 1, each), shape) for each in places.T]
        image = ops.reshaped(
            copies.joined(taps, 3), (batch * span.count, height, width, channels * depth.size)
        )
        pooled = _average_pool(
            image, dict(enumerate(plane)), counts_pads, change, chip, (depth.size, divisor)
        )
        parts.append(ops.reshaped(pooled, (batch, span.count, *pooled.shape[1:])))
    counts = {each.axis: _number(each.count) for each in windows}
    return Stored(copies.joined(parts, 1), with_lengths(x.shape, counts), order)


def _average_pool(
    x: Tensor,
    windows: Mapping[int, PoolWindow],
    counts_pads: bool,
    change: Requantisation,
    chip: Chip,
    depth: tuple[int, int] = (1, 1),
) -> Tensor:
    """`windows` go along the height (0) and the width (1). `depth` has how many neighbouring
    channels one output sums, and their divisor.

    The windows at a border have other divisors, so each border is a convolution of its own.
    """
    stretches, sizes = [[(span, 1)] for span in whole_spans(x)], [1, 1]
    for place, each in windows.items():
        stretches[place], sizes[place] = _stretches(each, counts_pads), each.size
    channels = copies.lengths_of(x)[3] // depth[0]
    ones = np.broadcast_to(np.int32(1), (channels, *sizes, depth[0]))

    def part(rows: tuple[Excerpt, int], columns: tuple[Excerpt, int]) -> Tensor:
        scales = np.full(channels, 1 / (rows[1] * columns[1] * depth[1]))
        kernel = Kernel(ones, scales, np.zeros(channels), channels)
        return convolve(x, kernel, (rows[0], columns[0]), change, chip)

    bands = [copies.joined([part(r, c) for c in stretches[1]], 2) for r in stretches[0]]
    return copies.joined(bands, 1)


def _stretches(window: PoolWindow, counts_pads: bool) -> list[tuple[Excerpt, int]]:
    """The neighbouring windows that have the same divisor, each with that divisor."""
    span = _span(window)
    starts = span.first + np.arange(span.count) * span.stride
    places: Array = starts[:, None] + np.arange(window.size) * span.dilation
    low, high = span.first * counts_pads, _number(window.length + window.after * counts_pads)
    divisors = ((places >= low) & (places < high)).sum(axis=1).clip(1)
    found = []
    for divisor, group in groupby(zip(divisors, starts, strict=True), lambda pair: pair[0]):
        own = [int(start) for _, start in group]
        found.append((Excerpt(len(own), own[0], span.stride, span.dilation), int(divisor)))
    return found
