"""What PyTorch's upsample ops mean: the arithmetic of its CPU kernels on contiguous input."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlir_resize.read.resizes.signature import Signature, check_count, check_one_of, keeps_length
from resize_core import filters, windows
from resize_core.coordinates import by_step
from resize_core.failure import MatchFailure
from resize_core.lengths import scaled_in_float64
from resize_core.quantities import (
    Condition,
    Precision,
    Quantity,
    all_of,
    cast,
    certainly,
    equal,
    is_known,
    maximum,
    select,
)
from resize_core.spec import Axis, Resize, SampledAxis, Sampling

FILTERS = {
    ("linear", False): filters.LINEAR,
    ("linear", True): filters.LINEAR,
    ("cubic", False): filters.cubic(-0.75),
    ("cubic", True): filters.cubic(-0.5),
    ("lanczos", True): filters.LANCZOS3,
}
"""The filter for each name of a mode, with and without antialiasing."""

# 2-D nearest has a second kernel for outputs whose height and width add up to at most this.
_SMALL_OUTPUT = 128


@dataclass(frozen=True)
class Mode:
    filter: str
    """`nearest`, `nearest-exact`, or a name in `FILTERS`."""
    dimensions: int
    antialias: bool = False

    @property
    def is_nearest(self) -> bool:
        return self.filter.startswith("nearest")


@dataclass(frozen=True)
class _Extent:
    """One axis of the forward op."""

    in_length: Quantity
    out_length: Quantity
    scale: Quantity | None

    @property
    def is_kept(self) -> Condition:
        return keeps_length(self.in_length, self.out_length, self.scale)

    def step(self, precision: Precision, align_corners: bool = False) -> Quantity:
        if align_corners:
            spans = (
                cast(self.in_length - 1, precision),
                cast(maximum(self.out_length - 1, 1), precision),
            )
            return select(self.out_length > 1, spans[0] / spans[1], precision(0))
        if self.scale is not None:
            return cast(1 / self.scale, precision)
        return cast(self.in_length, precision) / cast(maximum(self.out_length, 1), precision)


def check_rank(signature: Signature, mode: Mode) -> None:
    if len(signature.shape) != mode.dimensions + 2:
        raise MatchFailure(
            f"the input must have rank {mode.dimensions + 2}, but has rank {len(signature.shape)}"
        )


def by_size_or_scale(
    signature: Signature,
    mode: Mode,
    sizes: list[Quantity] | None,
    scales: list[Quantity] | None,
    align_corners: bool,
    names: tuple[str, str],
    recompute_scales: bool = False,
) -> Resize:
    check_one_of(sizes, scales, names)
    unscaled = [None] * mode.dimensions
    if sizes is not None:
        return forward(signature, mode, sizes, unscaled, align_corners, names[0])
    assert scales is not None
    check_count(scales, mode.dimensions, names[1])
    scales = [signature.scale(scale, names[1]) for scale in scales]
    sizes = [
        length if certainly(equal(scale, 1)) else scaled_in_float64(length, scale)
        for length, scale in zip(signature.shape[2:], scales, strict=True)
    ]
    for size in sizes:
        signature.require(size > 0, f"the length that `{names[1]}` gives must be positive", size)
    given = unscaled if recompute_scales else scales
    return forward(signature, mode, sizes, given, align_corners, names[1], exact_scales=True)


def forward(
    signature: Signature,
    mode: Mode,
    sizes: list[Quantity],
    scales: Sequence[Quantity | None],
    align_corners: bool,
    source: str,
    exact_scales: bool = False,
) -> Resize:
    """`exact_scales` says that the sizes were computed from the scales."""
    check_count(sizes, mode.dimensions, source)
    extents = []
    for index, (size, scale) in enumerate(zip(sizes, scales, strict=True), start=2):
        if not exact_scales:
            signature.require(size > 0, f"`{source}` must be positive", size)
        in_length = signature.shape[index]
        size = signature.result_length(index, size, f"`{source}`")
        if is_known(size) or size is not in_length:
            size = signature.limited(index, size, in_length)
        extents.append(_Extent(in_length, size, scale))

    kept = [
        extent.is_kept if exact_scales else equal(extent.in_length, extent.out_length)
        for extent in extents
    ]
    if mode.is_nearest:
        small = _uses_small_kernel(extents)
        samplings = [
            _nearest(mode, extent, signature.element.precision, small, keeps)
            for extent, keeps in zip(extents, kept, strict=True)
        ]
    else:
        # Float bicubic alone resamples an axis that keeps its length: [0, 1, 2] at scale 1.3.
        resamples = mode.filter == "cubic" and not mode.antialias and signature.element.bits != 8
        samplings = [
            _filtered(mode, extent, signature, align_corners, copies=not resamples and keeps)
            for extent, keeps in zip(extents, kept, strict=True)
        ]
    axes = [
        SampledAxis(extent.in_length, extent.out_length, sampling)
        for extent, sampling in zip(extents, samplings, strict=True)
    ]
    by_passes = signature.element.bits == 8 and not mode.is_nearest and mode.dimensions == 2
    return signature.resize([*_batch_axes(signature), *axes], by_passes=by_passes)


def gradient(
    signature: Signature,
    mode: Mode,
    output_size: list[Quantity],
    input_size: list[Quantity],
    scales: list[Quantity | None],
    align_corners: bool,
) -> Resize:
    check_count(output_size, mode.dimensions, "output_size")
    check_count(input_size, mode.dimensions + 2, "input_size")
    if not signature.element.is_float:
        raise MatchFailure(f"a gradient must be a float tensor, but is {signature.element.name}")
    for index in (0, 1):
        rule = f"`input_size` must agree with `grad_output` on axis {index}"
        signature.require(equal(input_size[index], signature.shape[index]), rule)

    extents = []
    for index, (size, scale) in enumerate(zip(output_size, scales, strict=True), start=2):
        length = signature.shape[index]
        signature.require(size > 0, "`output_size` must be positive", size)
        signature.require(input_size[index] > 0, "`input_size` must be positive", input_size[index])
        rule = f"`output_size` must agree with `grad_output` on axis {index}"
        signature.require(equal(size, length), rule)
        size = length if is_known(length) else size
        original = signature.result_length(index, input_size[index], "`input_size`")
        if not is_known(size, original, scale):
            raise MatchFailure(
                f"a gradient needs static spatial lengths and scales, but axis {index} is "
                "dynamic; export with a fixed image size (batch and channels may stay dynamic)"
            )
        extents.append(_Extent(signature.limited(index, original, size), size, scale))

    axes = []
    for extent in extents:
        keeps = extent.is_kept
        if mode.is_nearest:
            sampling = _nearest(mode, extent, np.float32, small=True, keeps=keeps)
        else:
            # Unlike its forward op, an antialiased gradient resamples 10 → 10 at scale 1.04.
            if mode.antialias or mode.filter == "cubic":
                keeps = not mode.antialias and all(each.is_kept for each in extents)
            sampling = _filtered(mode, extent, signature, align_corners, copies=keeps)
        axes.append(SampledAxis(extent.out_length, extent.in_length, sampling, transposed=True))
    return signature.resize([*_batch_axes(signature), *axes])


def _batch_axes(signature: Signature) -> list[Axis]:
    lengths = [signature.result_length(i, signature.shape[i], "the input") for i in (0, 1)]
    return [Axis(length, length) for length in lengths]


def _uses_small_kernel(extents: list[_Extent]) -> Condition:
    if len(extents) != 2:
        return False
    static = [e.out_length for e in extents if is_known(e.in_length, e.out_length)]
    small = extents[0].out_length + extents[1].out_length <= _SMALL_OUTPUT
    # A static axis keeps its constant table, so the kernel cannot wait for the other length.
    return static[0] < _SMALL_OUTPUT if static and not is_known(small) else small


def _nearest(
    mode: Mode, extent: _Extent, precision: Precision, small: Condition, keeps: Condition
) -> Sampling:
    step = extent.step(precision)
    if precision is not np.float32:
        step = select(small, cast(extent.step(np.float32), precision), step)
    if mode.filter == "nearest-exact":
        # The large kernel subtracts a half, rounds, and adds it back.
        half = select(small, precision(0), precision(0.5))
        return Sampling(by_step(precision, step, 0.5, -half), windows.Nearest("centre", half))
    if extent.scale is None or (certainly(equal(extent.scale, 2)) and not certainly(keeps)):
        return Sampling(by_step(precision, step, 0, 0), windows.FLOOR)
    # The small kernel copies or doubles when the lengths suggest it, whatever the scale says.
    doubles = all_of(small, equal(extent.out_length, 2 * extent.in_length))
    coordinates = by_step(precision, select(doubles, precision(0.5), step), 0, 0)
    return Sampling(coordinates, windows.FLOOR, copies=all_of(small, keeps))


def _filtered(
    mode: Mode, extent: _Extent, signature: Signature, align_corners: bool, copies: Condition
) -> Sampling:
    precision = signature.element.precision
    step = extent.step(precision, align_corners)
    filter_ = FILTERS[mode.filter, mode.antialias]
    # Under antialiasing, align_corners changes the step alone: samples stay at pixel centres.
    half = 0 if align_corners and not mode.antialias else 0.5
    exact_step = extent.step(np.float64, align_corners)
    return Sampling(
        by_step(precision, step, half, -half),
        windows.Filtered(filter_, maximum(step, 1), "exclude")
        if mode.antialias
        else windows.Filtered(filter_),
        copies=copies,
        ideal=by_step(np.float64, exact_step, half, -half) if is_known(exact_step) else None,
    )
