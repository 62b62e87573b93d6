"""Emits one integer convolution of an image, in pieces if the chip does not take it whole."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch_mlir import ir

from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import int_type
from mlir_resize.targets.npu import chips, copies
from mlir_resize.targets.npu.chips import Chip
from mlir_resize.targets.npu.copies import lengths_of
from mlir_resize.targets.tosa import ops
from mlir_resize.torch_ir.types import producer
from resize_core.failure import MatchFailure
from resize_core.kernels import INT8_SPREAD, Kernel
from resize_core.quantisation import Requantisation
from resize_core.tables import Array

# The other half of the 32 bits is for the sum of products.
_MAX_BIAS = 2**30
# tosa.rescale is defined only where its result, before it saturates, stays below this.
_MAX_RESCALED = 2**29


@dataclass(frozen=True)
class Excerpt:
    """The windows along the height or the width."""

    count: int
    first: int = 0
    """The input that the first window starts at. Places outside the input hold its pad."""
    stride: int = 1
    dilation: int = 1

    def within(self, chip: Chip) -> tuple["Excerpt", int]:
        """A span whose stride the chip takes, and every how-manieth of its windows is wanted."""
        if self.count == 1:
            return replace(self, stride=1), 1
        stride = max(n for n in range(1, chip.max_stride + 1) if self.stride % n == 0)
        step = self.stride // stride
        return replace(self, count=(self.count - 1) * step + 1, stride=stride), step


def whole_spans(x: Tensor) -> list[Excerpt]:
    return [Excerpt(length) for length in lengths_of(x)[1:3]]


def framed(
    x: Tensor, spans: Sequence[Excerpt], sizes: Sequence[int], fill: int
) -> tuple[Tensor, list[int]]:
    """Trims what no window reaches, as TOSA demands, and gives the pads that the op then needs."""
    pads = []
    for dimension, span, size in zip((1, 2), spans, sizes, strict=True):
        reach = (size - 1) * span.dilation + 1
        end = span.first + (span.count - 1) * span.stride + reach
        amounts = -span.first, end - lengths_of(x)[dimension]
        # A window that lies wholly in the pad needs a pad that is really there.
        own = [n if 0 < n < min(reach, chips.MAX_IMPLICIT_PAD) else 0 for n in amounts]
        x = copies.padded(x, dimension, amounts[0] - own[0], amounts[1] - own[1], fill)
        pads += own
    return x, pads


def subsampled(x: Tensor, steps: Sequence[int]) -> Tensor:
    for dimension, step in zip((1, 2), steps, strict=True):
        x = copies.taken(x, dimension, np.arange(0, lengths_of(x)[dimension], step))
    return x


def check_window(sizes: Sequence[int], spans: Sequence[Excerpt]) -> None:
    reach = max(size * span.dilation for size, span in zip(sizes, spans, strict=True))
    if reach > chips.MAX_WINDOW:
        raise MatchFailure(
            f"its window spans {reach} pixels, and TOSA takes {chips.MAX_WINDOW}; make it smaller"
        )


def convolve(
    x: Tensor, kernel: Kernel, spans: Sequence[Excerpt], change: Requantisation, chip: Chip
) -> Tensor:
    inputs = lengths_of(x)[3]
    is_depthwise = kernel.groups == inputs == kernel.outputs and kernel.spread <= INT8_SPREAD
    if kernel.groups > 1 and not (is_depthwise and inputs <= chips.MAX_CHANNELS):
        return _by_groups(x, kernel, spans, change, chip)
    if inputs > chips.MAX_CHANNELS:
        return _folded(x, kernel, spans, change, chip)
    if kernel.spread > INT8_SPREAD:
        # Each channel had its own zero point, and TOSA has one for all.
        count = 2 if kernel.shared_out(2).spread <= INT8_SPREAD else 3
        return convolve(
            copies.joined([x] * count, 3), kernel.shared_out(count), spans, change, chip
        )
    rows, columns = used = kernel.used(1), kernel.used(2)
    weights = kernel.weights[:, rows.start : rows.stop, columns.start : columns.stop]
    legal, steps = zip(*(span.within(chip) for span in spans), strict=True)
    trimmed = [
        replace(s, first=s.first + taps.start * s.dilation, dilation=s.dilation ** (len(taps) > 1))
        for s, taps in zip(legal, used, strict=True)
    ]
    return subsampled(_emit(x, replace(kernel, weights=weights), trimmed, change), steps)


def _by_groups(
    x: Tensor, kernel: Kernel, spans: Sequence[Excerpt], change: Requantisation, chip: Chip
) -> Tensor:
    """TOSA has no groups. Narrow ones are bundled, with zeros between them, to fill a block."""
    inputs, outputs = kernel.weights.shape[3], kernel.outputs // kernel.groups
    size, parts = max(chips.CHANNEL_BLOCK // min(inputs, outputs), 1), []
    if stays_depthwise := inputs == outputs == 1 and kernel.spread <= INT8_SPREAD:
        size = chips.MAX_CHANNELS
    for first in range(0, kernel.groups, size):
        count = min(size, kernel.groups - first)
        bundle = kernel.of_outputs(slice(first * outputs, (first + count) * outputs), count)
        own = ops.sliced(x, 3, first * inputs, count * inputs)
        parts.append(
            convolve(own, bundle if stays_depthwise else bundle.dense(), spans, change, chip)
        )
    return copies.joined(parts, 3)


def _folded(
    x: Tensor, kernel: Kernel, spans: Sequence[Excerpt], change: Requantisation, chip: Chip
) -> Tensor:
    """A product with too many inputs takes each pixel's channels as a row of several pixels."""
    batch, height, width, inputs = lengths_of(x)
    if kernel.weights.shape[1:3] != (1, 1) or list(spans) != whole_spans(x):
        raise MatchFailure(
            f"it reads {inputs} channels, and the chip takes {chips.MAX_CHANNELS}; split it"
        )
    count = -(-inputs // chips.MAX_CHANNELS)
    spare, pixels = -inputs % count, batch * height * width
    rows = ops.reshaped(
        copies.padded(x, 3, 0, spare, 0), (1, pixels, count, (inputs + spare) // count)
    )
    weights = np.pad(kernel.weights[:, 0, 0], ((0, 0), (0, spare))).reshape(
        kernel.outputs, 1, count, -1
    )
    sums = convolve(
        rows, replace(kernel, weights=weights), (Excerpt(pixels), Excerpt(1)), change, chip
    )
    return ops.reshaped(sums, (batch, height, width, kernel.outputs))


def _in_range(kernel: Kernel, change: Requantisation) -> tuple[Kernel, Array]:
    """The kernel with a bias that 32 bits hold, and the factor that rescales each output's sum."""
    source, target = change.source, change.target
    farthest = max(127 - source.zero_point, source.zero_point + 128)

    def largest_sums(own: Kernel) -> Array:
        return np.asarray(np.abs(own.weights).sum(axis=(1, 2, 3), dtype=float) * farthest)

    # Past this, as with a mask of -1e9, the result saturates whatever the products add.
    decisive = largest_sums(kernel) * kernel.scales * source.scale + 256 * target.scale
    kernel = replace(kernel, bias=kernel.bias.clip(-decisive, decisive))
    # A channel whose weights are next to nothing has so fine a scale that its bias would overflow.
    least = np.abs(kernel.bias) / source.scale / _MAX_BIAS
    kernel = kernel.with_scales(np.maximum(kernel.scales, least))
    largest = largest_sums(kernel) + np.abs(kernel.bias) / kernel.scales / source.scale
    if largest.max() >= 2**31:
        raise MatchFailure("its sums could overflow 32 bits; split it into smaller layers")
    factors = np.where(largest > 0, kernel.scales, 0) * change.gain
    if (np.maximum(largest, 1) * factors).max() >= _MAX_RESCALED:
        raise MatchFailure("the scale of its result is too fine for int8; calibrate it anew")
    return kernel, factors


def _emit(x: Tensor, kernel: Kernel, spans: Sequence[Excerpt], change: Requantisation) -> Tensor:
    source, target, sizes = change.source, change.target, kernel.weights.shape[1:3]
    check_window(sizes, spans)
    kernel, factors = _in_range(kernel, change)
    low, high = int(kernel.weights.min()), int(kernel.weights.max())
    weight_zero = max(-128 - low, 0) + min(127 - high, 0)
    weights = (kernel.weights + weight_zero).astype(np.int8)
    is_depthwise = kernel.groups > 1
    x, pads = framed(x, spans, sizes, source.zero_point)
    if is_depthwise and sizes == (1, 1) and _is_padded(x):
        # IREE, which runs the result for a check, fails once it has folded a pad into such an op.
        x = ops.rescaled(x, 1, 0, 0)
    sums = ops.op(
        "depthwise_conv2d" if is_depthwise else "conv2d",
        [
            x,
            ops.const(weights.transpose(1, 2, 0, 3) if is_depthwise else weights),
            ops.const(np.rint(kernel.bias / kernel.scales / source.scale).astype(np.int32)),
            ops.splat(source.zero_point, x.element),
            ops.splat(weight_zero, x.element),
        ],
        (x.shape[0], *(span.count for span in spans), kernel.outputs),
        int_type(32),
        pad=ir.DenseI64ArrayAttr.get(list(map(int, pads))),
        stride=ir.DenseI64ArrayAttr.get([span.stride for span in spans]),
        dilation=ir.DenseI64ArrayAttr.get([span.dilation for span in spans]),
        acc_type=ir.TypeAttr.get(int_type(32)),
    )
    return ops.rescaled(sums, factors, 0, target.zero_point)


def _is_padded(x: Tensor) -> bool:
    op = producer(x.value.raw)
    while op and op.name in ("tosa.reshape", "tosa.slice"):
        op = producer(op.operands[0])
    return op is not None and op.name == "tosa.pad"


def by_phases(
    x: Tensor,
    kernels: Sequence[Sequence[Kernel]],
    spans: Sequence[Excerpt],
    change: Requantisation,
    chip: Chip,
) -> Tensor:
    """An image in which each window gives a block of pixels, each by its own kernel.

    `kernels` has a row for each row of the block. Here a span counts the pixels of the result.
    """
    periods, channels = (len(kernels), len(kernels[0])), kernels[0][0].outputs
    windows = [replace(s, count=-(-s.count // n)) for s, n in zip(spans, periods, strict=True)]
    rows = [
        copies.joined([convolve(x, each, windows, change, chip) for each in _merged(row)], 3)
        for row in kernels
    ]
    image = copies.interleaved(rows, channels)
    return ops.sliced(ops.sliced(image, 1, 0, spans[0].count), 2, 0, spans[1].count)


def _merged(row: Sequence[Kernel]) -> Sequence[Kernel]:
    """One convolution makes a whole row of phases, unless it would multiply by many zeros."""
    is_narrow = row[0].outputs < chips.CHANNEL_BLOCK
    is_aligned = row[0].groups == 1 and len({each.used(2) for each in row}) == 1
    if len(row) > 1 and (is_narrow or is_aligned):
        return [Kernel.stacked([each.dense() for each in row])]
    return row
