"""What ONNX's Resize means. Where the standard is silent, onnxruntime decides."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from mlir_resize.read.resizes.signature import Signature, check_count, check_one_of, keeps_length
from resize_core import coordinates, filters, windows
from resize_core.failure import MatchFailure
from resize_core.lengths import scaled_in_float32, to_length
from resize_core.quantities import (
    Condition,
    Precision,
    Quantity,
    all_of,
    any_of,
    cast,
    certainly,
    equal,
    is_known,
    maximum,
    minimum,
)
from resize_core.spec import Axis, Resize, SampledAxis, Sampling

COORDINATE_MODES = {
    mode.__name__: mode
    for mode in (
        coordinates.half_pixel,
        coordinates.half_pixel_symmetric,
        coordinates.pytorch_half_pixel,
        coordinates.align_corners,
        coordinates.asymmetric,
        coordinates.tf_half_pixel_for_nn,
        coordinates.tf_crop_and_resize,
    )
}
NEAREST_MODES = {
    "round_prefer_floor": windows.ROUND_PREFER_FLOOR,
    "round_prefer_ceil": windows.ROUND_PREFER_CEIL,
    "floor": windows.FLOOR,
    "ceil": windows.CEIL,
}
FILTERS: dict[str, Callable[["Attributes"], filters.Filter]] = {
    "linear": lambda _: filters.LINEAR,
    "cubic": lambda attributes: filters.cubic(attributes.cubic_coeff_a),
}
ASPECT_POLICIES = {"stretch": None, "not_larger": minimum, "not_smaller": maximum}


@dataclass(frozen=True)
class Attributes:
    """The attributes of Resize 19, with its defaults."""

    mode: str = "nearest"
    coordinate_transformation_mode: str = "half_pixel"
    nearest_mode: str | None = "round_prefer_floor"
    """`None` asks for the rounding of opset 10 and earlier."""
    cubic_coeff_a: float = -0.75
    exclude_outside: int = 0
    extrapolation_value: float = 0.0
    antialias: int = 0
    keep_aspect_ratio_policy: str = "stretch"
    axes: tuple[int, ...] | None = None

    @property
    def crops(self) -> bool:
        return self.coordinate_transformation_mode == "tf_crop_and_resize"

    @property
    def antialiases(self) -> bool:
        return bool(self.antialias) and self.mode != "nearest"

    def resized_axes(self, rank: int) -> list[int]:
        if self.axes is None:
            return list(range(rank))
        if not all(-rank <= axis < rank for axis in self.axes):
            raise MatchFailure(f"`axes` {list(self.axes)} is out of range for rank {rank}")
        axes = [axis % rank for axis in self.axes]
        if len(set(axes)) != len(axes):
            raise MatchFailure(f"`axes` {list(self.axes)} repeats an axis")
        return axes


def describe(
    signature: Signature,
    attributes: Attributes,
    roi: list[Quantity] | None,
    scales: list[Quantity] | None,
    sizes: list[Quantity] | None,
) -> Resize:
    check_one_of(scales, sizes, ("scales", "sizes"))
    axes = attributes.resized_axes(len(signature.shape))
    precision: Any = np.float32 if attributes.mode == "nearest" else signature.element.precision
    if scales is not None:
        check_count(scales, len(axes), "scales")
        extents = _by_scales(signature, dict(zip(axes, scales, strict=True)), precision)
    else:
        assert sizes is not None
        check_count(sizes, len(axes), "sizes")
        policy = attributes.keep_aspect_ratio_policy
        extents = _by_sizes(signature, dict(zip(axes, sizes, strict=True)), policy, precision)
    regions = _regions(signature, axes, roi) if attributes.crops else {}

    geometries = []
    for index, length in enumerate(signature.shape):
        if index not in extents:
            signature.result_length(index, length, "the input")
        out_length, scale = extents.get(index, (length, precision(1)))
        region = regions.get(index, (0, 1))
        geometries.append(coordinates.Geometry(precision, length, out_length, scale, region))
    kept = [keeps_length(g.in_length, g.out_length, g.scale) for g in geometries]

    result = []
    for index, (g, keeps) in enumerate(zip(geometries, kept, strict=True)):
        if attributes.crops:
            copies = all_of(keeps, equal(g.roi[0], 0), equal(g.roi[1], 1))
        elif attributes.antialiases:
            copies = keeps
        else:
            copies = any_of(all_of(keeps, equal(g.scale, 1)), all_of(*kept))
        if certainly(copies):
            declared = signature.declared[index]
            length = g.in_length if declared is None else declared
            result.append(Axis(length, length))
        else:
            out_length = signature.limited(index, g.out_length, g.in_length)
            sampling = _sampling(attributes, g, copies, by_sizes=sizes is not None)
            result.append(SampledAxis(g.in_length, out_length, sampling))
    by_passes = attributes.antialiases and signature.element.bits == 8
    return signature.resize(result, attributes.extrapolation_value, by_passes)


def _by_scales(
    signature: Signature, scales: dict[int, Quantity], precision: Precision
) -> dict[int, tuple[Quantity, Quantity]]:
    extents = {}
    for index, given in scales.items():
        scale = cast(signature.scale(given, "scales"), np.float32)
        if certainly(equal(scale, 1)):
            continue
        in_length, declared = signature.shape[index], signature.declared[index]
        agrees = None
        if declared is not None:
            # Exporters floor the product in various precisions, so 10 × 0.7f may say 6 or 7.
            product = cast(in_length, np.float32) * scale
            agrees = all_of(
                product * (1 + 2**-22) >= declared, product * (1 - 2**-22) < declared + 1
            )
        length = scaled_in_float32(in_length, scale)
        length = signature.result_length(index, length, "`scales`", agrees)
        extents[index] = length, cast(scale, precision)
    return extents


def _by_sizes(
    signature: Signature, sizes: dict[int, Quantity], policy: str, precision: Precision
) -> dict[int, tuple[Quantity, Quantity]]:
    shape, pick = signature.shape, ASPECT_POLICIES[policy]
    for index, size in sizes.items():
        if size is not shape[index]:
            stays_empty = all_of(equal(size, 0), equal(shape[index], 0))
            signature.require(any_of(size > 0, stays_empty), "`sizes` must be positive", size)

    def ratio(index: int, size: Quantity, precision: Precision) -> Quantity:
        return cast(maximum(size, 1), precision) / cast(maximum(shape[index], 1), precision)

    if pick is None:
        lengths = {
            index: signature.result_length(index, size, "`sizes`")
            for index, size in sizes.items()
            if is_known(size) or size is not shape[index]
        }
        return {index: (size, ratio(index, size, precision)) for index, size in lengths.items()}

    rough, scale = (
        reduce(pick, [ratio(index, size, kind) for index, size in sizes.items()])
        for kind in (np.float32, precision)
    )
    extents = {}
    for index in sizes:
        product = rough * cast(shape[index], np.float32)
        rounded = (to_length(product * 2) + 1) // 2
        extents[index] = signature.result_length(index, rounded, f"`sizes` under {policy}"), scale
    return extents


def _regions(
    signature: Signature, axes: list[int], roi: list[Quantity] | None
) -> dict[int, tuple[Quantity, Quantity]]:
    if roi is None:
        return {}
    check_count(roi, 2 * len(axes), "roi")
    for bound in roi:
        signature.require(abs(bound) < np.inf, "`roi` must be finite", bound)
    return {axis: (roi[place], roi[len(axes) + place]) for place, axis in enumerate(axes)}


def _sampling(
    attributes: Attributes, g: coordinates.Geometry, copies: Condition, by_sizes: bool
) -> Sampling:
    mode, ideal = COORDINATE_MODES[attributes.coordinate_transformation_mode], None
    if is_known(g.in_length, g.out_length, g.scale, *g.roi):
        is_ratio = by_sizes and attributes.keep_aspect_ratio_policy == "stretch"
        scale = cast(g.out_length / maximum(g.in_length, 1) if is_ratio else g.scale, np.float64)
        ideal = mode(replace(g, precision=np.float64, scale=scale))
    return Sampling(mode(g), _window(attributes, g), attributes.crops, copies, ideal)


def _window(attributes: Attributes, g: coordinates.Geometry) -> windows.Window:
    if attributes.mode in FILTERS:
        return windows.Filtered(
            FILTERS[attributes.mode](attributes),
            maximum(1 / g.scale, 1) if attributes.antialiases else None,
            "exclude" if attributes.exclude_outside else "clamp",
        )
    if attributes.nearest_mode is None:
        return windows.ceil_when(g.scale < 1)
    return NEAREST_MODES[attributes.nearest_mode]
