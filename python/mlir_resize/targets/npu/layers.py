"""Convolutions, transposed or not, and products with a constant matrix."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from mlir_resize.builder.tensors import Tensor
from mlir_resize.outcome import warn
from mlir_resize.targets.npu.chips import Chip
from mlir_resize.targets.npu.convolve import Excerpt, by_phases, convolve, whole_spans
from mlir_resize.targets.npu.layout import Image, Stored
from mlir_resize.targets.npu.values import Constant, Pending, Real, noise_once_stored, range_of
from resize_core.convolutions import ConvolutionAxis
from resize_core.failure import MatchFailure
from resize_core.kernels import INT8_SPREAD, Kernel
from resize_core.quantisation import Encoding, Requantisation
from resize_core.tables import Array

_ROUNDS_WEIGHTS = (
    "the weights of a transposed convolution have no int8 scale for each output channel, so they "
    "are rounded to one here; compare the results, as resize-run --check does"
)


def convolved(
    x: Real,
    weights: Real,
    bias: Real | None,
    taps: Sequence[ConvolutionAxis],
    groups: int,
    chip: Chip,
) -> Pending:
    if len(taps) > 2:
        raise MatchFailure("the chip convolves along one or two axes; write it with such layers")
    is_transposed = taps[0].transposed

    def outputs_first(array: Array) -> Array:
        if is_transposed:
            grouped = array.reshape(groups, -1, *array.shape[1:]).swapaxes(1, 2)
            array = grouped.reshape(-1, *grouped.shape[2:])
        return np.moveaxis(array if len(taps) == 2 else array[:, :, None], 1, 3)

    constant = _constant(weights, "weights are")
    scales = None if constant.scales is None else outputs_first(constant.scales)
    kernel = _kernel(outputs_first(constant.values), scales, bias, groups, is_transposed)
    source = range_of(x).encoding
    image = Image.over(x.at(source), range(2, 2 + len(taps)))
    axes = [ConvolutionAxis(1), *taps][-2:]
    counts = [
        axis.out_length(span.count)
        for axis, span in zip(axes, whole_spans(image.tensor), strict=True)
    ]
    shape = x.shape[0], kernel.outputs, *counts[-len(taps) :]

    def emit(change: Requantisation, outputs: Array | None = None) -> Tensor:
        own = kernel if outputs is None else kernel.of_outputs(outputs)
        if is_transposed:
            return _transposed(image.tensor, own, axes, counts, change, chip)
        spans = [
            Excerpt(n, -a.pads[0], a.stride, a.dilation) for n, a in zip(counts, axes, strict=True)
        ]
        return convolve(image.tensor, own, spans, change, chip)

    def at(target: Encoding) -> Stored:
        anew = partial(emit, Requantisation(source, target))
        result = image.restored(anew(), kernel.outputs)
        return replace(result, of_channels=anew if groups == 1 else None)

    form = "int8 phases" if is_transposed else "int8 convolution"
    return Pending(shape, at, None, noise_once_stored(x) * kernel.norm, form)


def multiplied(
    x: Real, weights: Real, bias: Real | None, outputs_first: bool, chip: Chip
) -> Pending:
    """A product with a matrix is a 1×1 convolution."""
    constant = _constant(weights, "second operand is")
    if len(constant.shape) != 2:
        raise MatchFailure("its weights are no matrix; reshape them to one")

    def as_kernel(array: Array) -> Array:
        return (array if outputs_first else array.T)[:, None, None]

    scales = None if constant.scales is None else as_kernel(constant.scales)
    kernel, source = _kernel(as_kernel(constant.values), scales, bias), range_of(x).encoding
    image = Image.with_channels(x.at(source), len(x.shape) - 1)

    def at(target: Encoding) -> Stored:
        change, spans = Requantisation(source, target), whole_spans(image.tensor)
        return image.restored(convolve(image.tensor, kernel, spans, change, chip), kernel.outputs)

    noise = noise_once_stored(x) * kernel.norm
    return Pending((*x.shape[:-1], kernel.outputs), at, None, noise, "int8 convolution")


def _constant(x: Real, which: str) -> Constant:
    if not isinstance(x, Constant):
        raise MatchFailure(f"its {which} computed at run time; the chip needs constant weights")
    return x


def _kernel(
    weights: Array,
    scales: Array | None,
    bias: Real | None,
    groups: int = 1,
    may_round: bool = False,
) -> Kernel:
    """Quantisers leave the weights of a transposed convolution in floats, or give them a scale
    for each input channel. Only those `may_round`.
    """
    offsets = _constant(bias, "bias is").values if bias else np.zeros(1)
    if offsets.size not in (1, len(weights)) or offsets.size != (offsets.shape or [1])[-1]:
        raise MatchFailure("its bias has not one number for each output; add it afterwards")
    if not (np.isfinite(weights).all() and np.isfinite(offsets).all()):
        raise MatchFailure("its weights or its bias are not finite, which int8 cannot hold")
    if scales is not None and (scales == scales[:, :1, :1, :1]).all():
        own = np.abs(scales[:, 0, 0, 0].astype(np.float64))
    elif may_round:
        warn(_ROUNDS_WEIGHTS)
        own = np.abs(weights).max(axis=(1, 2, 3)).astype(np.float64) / 127
    else:
        raise MatchFailure(
            "its weights are left in floats, or have no one scale for each output channel; "
            "quantise them per tensor or per output channel"
        )
    own = np.where(own > 0, own, own.max() or 1)
    whole = np.rint(weights / own[:, None, None, None])
    if np.abs(whole).max() > INT8_SPREAD:
        raise MatchFailure("its weights have more than 8 bits; quantise them to int8 or uint8")
    each = np.broadcast_to(offsets.ravel().astype(np.float64), len(weights))
    return Kernel(whole.astype(np.int32), own, each, groups)


def _transposed(
    x: Tensor,
    kernel: Kernel,
    axes: Sequence[ConvolutionAxis],
    counts: Sequence[int],
    change: Requantisation,
    chip: Chip,
) -> Tensor:
    """Each phase of the result is a small ordinary convolution, with no zeros between inputs."""
    (rows, top), (columns, left) = map(_phases, axes)
    # The tap after the last stands for a place of the window that the phase does not read.
    weights = np.pad(kernel.weights, ((0, 0), (0, 1), (0, 1), (0, 0)))
    kernels = [[replace(kernel, weights=weights[:, r][:, :, c]) for c in columns] for r in rows]
    return by_phases(x, kernels, [Excerpt(counts[0], top), Excerpt(counts[1], left)], change, chip)


def _phases(axis: ConvolutionAxis) -> tuple[Array, int]:
    """The tap that each phase has at each place of a common window, and where that starts."""
    distances = (
        np.arange(axis.stride)[:, None] + axis.pads[0] - np.arange(axis.count) * axis.dilation
    )
    phases, taps = np.nonzero(distances % axis.stride == 0)
    places = distances[phases, taps] // axis.stride
    table = np.full((axis.stride, np.ptp(places) + 1), axis.count)
    table[phases, places - places.min()] = taps
    return table, int(places.min())
