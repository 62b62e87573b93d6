"""Sampling at positions that are data: by a grid, by an affine map, and in boxes.

Every number here is a float, indices and lengths too. A NaN gives way to a bound in `clamp`, so no
position leads outside the input. A tap of weight zero must not be used, since it may be a NaN
that lies outside the window.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal, TypeAlias

from resize_core.filters import LINEAR, Filter
from resize_core.quantities import (
    Quantity,
    ceil,
    certainly,
    clamp,
    equal,
    floor,
    maximum,
    minimum,
    select,
)

Padding: TypeAlias = Literal["zeros", "border", "reflection"]

MAX_SAMPLED_LENGTH = 2**24
"""An f32 holds every index up to this."""
MAX_BOX = 4096
"""The longest side of a box with an adaptive sampling ratio, unless twice the input is more."""


@dataclass(frozen=True)
class Tap:
    index: Quantity
    weight: Quantity


def linear_taps(x: Quantity, length: Quantity) -> list[Tap]:
    """The two adjoin, also at an edge, unless the input has only one element."""
    first = clamp(floor(x), 0, maximum(length - 2, 0))
    second = Tap(first + 1, LINEAR.weight(abs(x - (first + 1))))
    if not certainly(length > 1):
        step = minimum(length - 1, 1)
        second = Tap(first + step, second.weight * step)
    return [Tap(first, LINEAR.weight(abs(x - first))), second]


def joint_weights(by_axis: Sequence[Sequence[Tap]]) -> list[Quantity]:
    """The weight of each choice of one tap on each axis, with the last axis counting fastest."""
    return [math.prod(tap.weight for tap in taps) for taps in product(*by_axis)]


def _half_to_even(x: Quantity) -> Quantity:
    below = floor(x)
    is_odd = below > 2 * floor(below * 0.5)
    return select((x - below > 0.5) | (equal(x - below, 0.5) & is_odd), below + 1, below)


@dataclass(frozen=True)
class GridSampling:
    filter: Filter | None
    """Nearest has none."""
    padding: Padding
    aligned: bool
    rounds_first: bool = False
    """ONNX rounds and then reflects, and PyTorch reflects and then rounds."""

    def __str__(self) -> str:
        name = self.filter.name if self.filter else "nearest"
        return f"{name}, {self.padding}{', aligned' * self.aligned}"

    @property
    def count(self) -> int:
        """The taps on one axis."""
        return 2 * self.filter.radius if self.filter else 1

    def taps(self, coordinate: Quantity, length: Quantity) -> list[Tap]:
        """The order of operations is the frameworks', since it decides near ties."""
        if self.aligned:
            x = (coordinate + 1) * ((length - 1) * 0.5)
        else:
            x = ((coordinate + 1) * length - 1) * 0.5
        if self.filter is None:
            x = self._padded(_half_to_even(x) if self.rounds_first else x, length)
            return [self._tap(_half_to_even(x), 1, length)]
        if self.filter is LINEAR:
            return linear_taps(self._padded(x, length), length)
        x = self._reflected(x, length) if self.padding == "reflection" else self._nearby(x, length)
        places = [floor(x) + (n + 1 - self.filter.radius) for n in range(self.count)]
        weight = self.filter.weight
        return [self._tap(self._padded(at, length), weight(abs(x - at)), length) for at in places]

    def _tap(self, place: Quantity, weight: Quantity, length: Quantity) -> Tap:
        index = clamp(place, 0, length - 1)
        return Tap(index, weight * LINEAR.weight(abs(place - index)))

    def _nearby(self, x: Quantity, length: Quantity) -> Quantity:
        """Farther out than this, no tap is inside."""
        return clamp(x, -self.count, length + self.count)

    def _padded(self, x: Quantity, length: Quantity) -> Quantity:
        if self.padding == "zeros":
            return self._nearby(x, length)
        return clamp(x if self.padding == "border" else self._reflected(x, length), 0, length - 1)

    def _reflected(self, x: Quantity, length: Quantity) -> Quantity:
        margin = 0 if self.aligned else 0.5
        period = maximum((length - 1 + 2 * margin) * 2, 1)
        distance = abs(x + margin)
        within = abs(distance - floor(distance / period) * period)
        return maximum(minimum(within, period - within), 0) - margin


@dataclass(frozen=True)
class AffineMap:
    aligned: bool

    def __str__(self) -> str:
        return "affine" + ", aligned" * self.aligned

    def coordinate(
        self, factors: Sequence[Quantity], indices: Sequence[Quantity], lengths: Sequence[Quantity]
    ) -> Quantity:
        """`factors` is one row of the matrix, which lists the last axis first."""
        total = factors[-1]
        for factor, index, length in zip(factors[-2::-1], indices, lengths, strict=True):
            span = maximum(length - 1, 1) if self.aligned else length
            total = total + factor * ((index * 2 - (length - 1)) / span)
        return total


@dataclass(frozen=True)
class BoxSide:
    """One axis of a box, in the input's pixels."""

    start: Quantity
    bin_size: Quantity
    samples: Quantity
    """The number of samples in each bin."""
    length: Quantity
    """The length of the input along this axis."""

    def taps(self, bin_number: Quantity, sample: Quantity) -> list[Tap]:
        x = self.start + bin_number * self.bin_size + (sample + 0.5) * self.bin_size / self.samples
        is_inside = (x >= -1) & (x <= self.length)
        taps = linear_taps(clamp(x, 0, self.length - 1), self.length)
        return [Tap(each.index, select(is_inside, each.weight, 0)) for each in taps]


@dataclass(frozen=True)
class BoxSampling:
    bins: tuple[int, int]
    ratio: int
    """The samples in a bin along each axis, or 0 for about one in each pixel."""
    scale: float
    aligned: bool
    takes_max: bool = False

    def __str__(self) -> str:
        samples = f"{self.ratio}×{self.ratio}" if self.ratio else "adaptive"
        return f"{'max' if self.takes_max else 'mean'} of {samples}{', aligned' * self.aligned}"

    def extent(self, low: Quantity, high: Quantity) -> tuple[Quantity, Quantity]:
        """The start and the size of a box on one axis."""
        start, stop = (each * self.scale - 0.5 * self.aligned for each in (low, high))
        return start, stop - start if self.aligned else maximum(stop - start, 1)

    def side(self, axis: int, low: Quantity, high: Quantity, length: Quantity) -> BoxSide:
        start, size = self.extent(low, high)
        bin_size = size / self.bins[axis]
        # Assertions can be compiled out, so a box past the limit is made harmless as well.
        samples = self.ratio or clamp(
            ceil(bin_size), 0, ceil(longest_box(length) / self.bins[axis])
        )
        return BoxSide(start, bin_size, samples, length)


def longest_box(length: Quantity) -> Quantity:
    return maximum(length * 2, MAX_BOX)


Sampling: TypeAlias = GridSampling | AffineMap | BoxSampling
