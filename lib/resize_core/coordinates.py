"""Where in the input each output is sampled.

Every mode is an affine map. The order of its roundings is part of it, because nearest must pick
the framework's pixel: ONNX divides by a scale, PyTorch multiplies by a step.
"""

import math
from dataclasses import dataclass

from resize_core.quantities import (
    Precision,
    Quantity,
    cast,
    certainly,
    equal,
    fma,
    is_known,
    known_real,
    maximum,
    select,
)


@dataclass(frozen=True)
class CoordinateMap:
    """x = (o + before) · factors / divisor + after, evaluated from the left in `precision`."""

    precision: Precision
    before: Quantity = 0
    factors: tuple[Quantity, ...] = ()
    divisor: Quantity | None = None
    after: Quantity = 0
    fused: bool = False
    """Rounds product and sum together; for a map with one factor and no divisor."""
    shift: Quantity | None = None
    """A last summand. With it the map has no factors, and is rounded only once."""

    def __call__(self, output: Quantity) -> Quantity:
        x = cast(output, self.precision) + self.before
        if self.shift is not None:
            return self._rounded_once(x)
        if self.fused:
            return fma(x, self.factors[0], self.after)
        for factor in self.factors:
            x = x * factor
        return (x if self.divisor is None else x / self.divisor) + self.after

    def _rounded_once(self, x: Quantity) -> Quantity:
        # onnxruntime computes half_pixel_symmetric in double. IREE demotes f64, so the rounding
        # errors of the quotient and of the sum are recovered and added back instead.
        divisor = 1 if self.divisor is None else self.divisor
        quotient = x / divisor
        quotient_error = fma(-quotient, divisor, x) / divisor
        unshifted = quotient + self.after
        total = unshifted + self.shift
        applied = total - unshifted
        sum_error = (unshifted - (total - applied)) + (self.shift - applied)
        return total + (sum_error + quotient_error)

    @property
    def step(self) -> float | None:
        """The distance in the input between neighbouring outputs, if it is known already."""
        if not is_known(*self.factors, self.divisor):
            return None
        return known_real(math.prod(self.factors)) / known_real(self.divisor or 1)


@dataclass(frozen=True)
class Geometry:
    """What a coordinate mode may depend on. The scale is not always out / in."""

    precision: Precision
    in_length: Quantity
    out_length: Quantity
    scale: Quantity
    roi: tuple[Quantity, Quantity] = (0, 1)

    def real(self, x: Quantity) -> Quantity:
        return cast(x, self.precision)

    @property
    def in_span(self) -> Quantity:
        return self.real(self.in_length - 1)

    @property
    def out_span(self) -> Quantity:
        """Never zero: a lone output has index 0, so any divisor will do for it."""
        return self.real(maximum(self.out_length - 1, 1))


def asymmetric(g: Geometry) -> CoordinateMap:
    return CoordinateMap(g.precision, divisor=g.scale)


def half_pixel(g: Geometry) -> CoordinateMap:
    return CoordinateMap(g.precision, before=0.5, divisor=g.scale, after=-0.5)


def pytorch_half_pixel(g: Geometry) -> CoordinateMap:
    half = select(g.out_length > 1, g.real(0.5), g.real(0))
    return CoordinateMap(g.precision, before=half, divisor=g.scale, after=-half)


def half_pixel_symmetric(g: Geometry) -> CoordinateMap:
    covered = g.real(g.out_length) / (g.scale * g.real(g.in_length))
    shift = g.real(g.in_length) / 2 * (1 - covered)
    return CoordinateMap(g.precision, before=0.5, divisor=g.scale, after=-0.5, shift=shift)


def tf_half_pixel_for_nn(g: Geometry) -> CoordinateMap:
    return CoordinateMap(g.precision, before=0.5, divisor=g.scale)


def align_corners(g: Geometry) -> CoordinateMap:
    return CoordinateMap(g.precision, factors=(g.in_span,), divisor=g.out_span)


def tf_crop_and_resize(g: Geometry) -> CoordinateMap:
    start, end = (g.real(bound) for bound in g.roi)
    origin = select(g.out_length > 1, start, (start + end) * 0.5) * g.in_span
    factors = (end - start, g.in_span)
    return CoordinateMap(g.precision, factors=factors, divisor=g.out_span, after=origin)


def by_step(precision: Precision, step: Quantity, before: float, after: Quantity) -> CoordinateMap:
    """PyTorch's maps. Its compiler fuses product and sum, which shows in nearest-exact 14→23."""
    fused = not certainly(equal(after, 0))
    return CoordinateMap(precision, before, factors=(step,), after=after, fused=fused)
