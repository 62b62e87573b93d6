"""Pools and means. An average is a depthwise convolution of ones, which rounds only once."""

import math
from collections.abc import Sequence
from itertools import groupby

import numpy as np
from torch_mlir import ir

from mlir_resize.builder.tensors import Tensor
from mlir_resize.mends.windows import Window
from mlir_resize.targets.npu import chips, copies, moves
from mlir_resize.targets.npu.chips import Chip
from mlir_resize.targets.npu.convolve import Span, convolve, fits, framed, subsampled, whole_spans
from mlir_resize.targets.npu.layout import Image, Stored, with_lengths
from mlir_resize.targets.npu.values import Pending, Real
from mlir_resize.targets.tosa import ops
from resize_core.failure import MatchFailure
from resize_core.kernels import Kernel
from resize_core.quantisation import Encoding, Requantisation
from resize_core.tables import Array


def _number(length: object) -> int:
    """One of a window's lengths, all of which are static here."""
    assert isinstance(length, int)
    return length


def _span(window: Window) -> Span:
    return Span(_number(window.count), -_number(window.before), window.stride, window.dilation)


def _pooled_shape(x: Real, windows: Sequence[Window]) -> tuple[int, ...]:
    return with_lengths(x.shape, {each.axis: _number(each.count) for each in windows})


def _fit_one_image(windows: Sequence[Window]) -> bool:
    return len(windows) == 2 and windows[1].axis == windows[0].axis + 1


def maxima(x: Real, windows: Sequence[Window], chip: Chip) -> Real:
    if any(each.dilation > 1 and each.size > 1 for each in windows):
        raise MatchFailure("TOSA has no dilated max pool; take the maximum of slices instead")
    area = math.prod(each.size for each in windows)
    if max(each.size for each in windows) > chips.MAX_POOL_HEIGHT or area > chips.MAX_POOL_AREA:
        raise MatchFailure(
            f"the chip's windows have at most {chips.MAX_POOL_HEIGHT} pixels a side; pool twice"
        )

    def pool(stored: Stored) -> Stored:
        for group in [windows] if _fit_one_image(windows) else [[each] for each in windows]:
            image = Image.over(stored, [each.axis for each in group])
            spans, sizes = whole_spans(image.tensor), [1, 1]
            for each in group:
                place = image.dimensions[each.axis] - 1
                spans[place], sizes[place] = _span(each), each.size
            stored = image.restored(_max_pool(image.tensor, spans, sizes, chip))
        return stored

    return moves.moved(x, _pooled_shape(x, windows), pool)


def _max_pool(x: Tensor, spans: Sequence[Span], sizes: Sequence[int], chip: Chip) -> Tensor:
    legal, steps = zip(*(span.within(chip) for span in spans), strict=True)
    x, pads = framed(x, legal, sizes, -128)
    shape = x.shape[0], *(span.count for span in legal), x.shape[3]
    numbers = {"kernel": sizes, "stride": [span.stride for span in legal], "pad": pads}
    attributes = {name: ir.DenseI64ArrayAttr.get(list(each)) for name, each in numbers.items()}
    return subsampled(ops.op("max_pool2d", [x], shape, x.element, **attributes), steps)


def averages(x: Real, windows: Sequence[Window], counts_pads: bool, chip: Chip) -> Pending:
    is_joint = _fit_one_image(windows) and fits(*(each.reach for each in windows))
    groups = [windows] if is_joint else [[each] for each in reversed(windows)]

    def at(target: Encoding) -> Stored:
        stored = x.at(source := x.encoding or target)
        for group in groups:
            image = Image.over(stored, [each.axis for each in group], as_width=True)
            change = Requantisation(source, target if group is groups[-1] else source)
            stored = image.restored(_average_pool(image, group, counts_pads, change, chip))
        return stored

    return Pending(_pooled_shape(x, windows), at, x.encoding)


def means(x: Real, axes: Sequence[int], chip: Chip) -> Real:
    windows = [Window(axis, x.shape[axis], x.shape[axis], 1, 1, 0, 0, False) for axis in axes]
    return averages(x, windows, False, chip) if windows else x


def _average_pool(
    image: Image, windows: Sequence[Window], counts_pads: bool, change: Requantisation, chip: Chip
) -> Tensor:
    """The windows at a border have other divisors, so each border is a convolution of its own."""
    x, sizes = image.tensor, [1, 1]
    stretches = [[(span, 1)] for span in whole_spans(x)]
    for each in windows:
        place = image.dimensions[each.axis] - 1
        stretches[place], sizes[place] = _stretches(each, counts_pads), each.size
    ones, channels = np.ones(sizes, np.int32), copies.lengths_of(x)[3]

    def part(rows: tuple[Span, int], columns: tuple[Span, int]) -> Tensor:
        kernel = Kernel.depthwise(ones, 1 / (rows[1] * columns[1]), channels)
        return convolve(x, kernel, (rows[0], columns[0]), change, chip)

    bands = [copies.joined([part(r, c) for c in stretches[1]], 2) for r in stretches[0]]
    return copies.joined(bands, 1)


def _stretches(window: Window, counts_pads: bool) -> list[tuple[Span, int]]:
    """The neighbouring windows that have the same divisor, each with that divisor."""
    span = _span(window)
    starts = span.first + np.arange(span.count) * span.stride
    places: Array = starts[:, None] + np.arange(window.size) * span.dilation
    low, high = span.first * counts_pads, _number(window.length + window.after * counts_pads)
    divisors = ((places >= low) & (places < high)).sum(axis=1).clip(1)
    found = []
    for divisor, group in groupby(zip(divisors, starts, strict=True), lambda pair: pair[0]):
        own = [int(start) for _, start in group]
        found.append((Span(len(own), own[0], span.stride, span.dilation), int(divisor)))
    return found
