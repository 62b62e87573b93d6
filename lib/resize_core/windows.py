"""Which inputs one output reads, and with which weights. Constant and run-time tables both use it.

    output[o] = Σ_t weight(t) · input[index(t)]

Take a linear 4 → 8. Output 3 is sampled at x = 1.25, so its taps are the inputs 1 and 2. They lie
0.25 and 0.75 away, and weigh 0.75 and 0.25. A `Window` is the rule for any output. A `Footprint`
is that rule applied to one. No index leaves the axis, whatever the coordinate is.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np

from resize_core.coordinates import CoordinateMap
from resize_core.filters import Filter
from resize_core.quantities import (
    Condition,
    Quantity,
    cast,
    ceil,
    ceil_div,
    clamp,
    equal,
    floor,
    maximum,
    minimum,
    select,
)


@dataclass(frozen=True)
class Sample:
    """One output of an axis, or an array or a vector of them."""

    output: Quantity
    coordinates: CoordinateMap
    in_length: Quantity
    out_length: Quantity
    copies: Condition
    """When this holds, the output is the input of the same number."""

    def real(self, x: Quantity) -> Any:
        return cast(x, self.coordinates.precision)


class Footprint(ABC):
    """The taps of a sample. Tap `t` reads `start + t`, held between 0 and `last`."""

    normalises = False
    """Whether the raw weights have to be divided by their sum."""

    def __init__(self, sample: Sample, start: Quantity, last: Quantity) -> None:
        self._sample, self._start, self._last = sample, start, last

    @abstractmethod
    def _weight(self, tap: Quantity) -> Quantity: ...

    def is_noise(self, total: Quantity) -> Condition:
        """Whether dividing by this sum would blow rounding errors up into weights."""
        return False

    def index(self, tap: Quantity) -> Any:
        """Never decreases from one tap to the next."""
        sample = self._sample
        return select(sample.copies, sample.output, clamp(self._start + tap, 0, self._last))

    def raw_weight(self, tap: Quantity) -> Any:
        sample, weight = self._sample, self._weight(tap)
        if sample.copies is False:
            return weight
        return select(sample.copies, select(equal(tap, 0), sample.real(1), sample.real(0)), weight)

    def weights(self, taps: int) -> list[Any]:
        raw = [self.raw_weight(tap) for tap in range(taps)]
        if not self.normalises:
            return raw
        total = sum(raw[1:], raw[0])
        return [normalised(weight, total) for weight in raw]


def normalised(weight: Quantity, total: Quantity) -> Any:
    """A window that lies wholly outside the input keeps its zero weights, as in PyTorch."""
    return weight / select(equal(total, 0), 1, total)


class Window(Protocol):
    """`str` gives its name."""

    @property
    def picks(self) -> bool:
        """Whether it takes one input as it is, so that any element type passes through."""

    @property
    def overshoots(self) -> bool:
        """Whether it has negative weights, so that results can leave the input's range."""

    def taps(self, in_length: Quantity, out_length: Quantity) -> Quantity:
        """The most that an output has."""

    def at(self, sample: Sample) -> Footprint: ...


@dataclass(frozen=True)
class Nearest:
    """Picks `floor(x + bias)`, or the pixel after it where the fraction is past `up_above`."""

    rule: str
    bias: Quantity = 0
    up_above: Quantity | None = None
    picks = True
    overshoots = False

    def __str__(self) -> str:
        return f"nearest({self.rule})"

    def taps(self, in_length: Quantity, out_length: Quantity) -> Quantity:
        return 1

    def at(self, sample: Sample) -> Footprint:
        last = sample.in_length - 1
        end = sample.real(last)
        # PyTorch floors a float32 even when the coordinate is a double.
        x = cast(sample.coordinates(sample.output) + self.bias, np.float32)
        pixel = floor(x)
        if self.up_above is not None:
            pixel = select(x - pixel > self.up_above, ceil(x), pixel)
        return _OnePixel(sample, cast(clamp(sample.real(pixel), 0, end), int), last)


class _OnePixel(Footprint):
    def _weight(self, tap: Quantity) -> Quantity:
        return np.float32(1)


# onnxruntime counts a fraction within 1e-6 of a half as a tie. The thresholds are the float32
# values at which that test turns.
_BELOW_TIE, _LAST_TIE = 0.5 - 34 * 2**-25, 0.5 + 16 * 2**-24
# A threshold that no fraction passes.
_NEVER = np.float32(1)

FLOOR = Nearest("floor")
CEIL = Nearest("ceil", up_above=0)
ROUND_PREFER_FLOOR = Nearest("round_prefer_floor", up_above=_LAST_TIE)
ROUND_PREFER_CEIL = Nearest("round_prefer_ceil", up_above=_BELOW_TIE)


def ceil_when(shrinking: Condition) -> Nearest:
    """ONNX before opset 11: 5 × 0.6 reads 0, 2, 4, but an enlargement floors."""
    return Nearest("ceil if shrinking", up_above=select(shrinking, np.float32(0), _NEVER))


@dataclass(frozen=True)
class Filtered:
    """Input `i` weighs `filter(|i − x| / widening)`."""

    filter: Filter
    widening: Quantity | None = None
    """Antialiasing widens the filter by this factor, which is at least 1."""
    border: Literal["clamp", "exclude"] = "clamp"
    """Taps past an end read the last pixel, or are dropped and the rest renormalised."""
    picks = False

    def __str__(self) -> str:
        notes = ["antialiased"] * (self.widening is not None)
        notes += ["outside excluded"] * (self.border == "exclude")
        return ", ".join([self.filter.name, *notes])

    @property
    def overshoots(self) -> bool:
        return self.filter.overshoots

    def taps(self, in_length: Quantity, out_length: Quantity) -> Quantity:
        width = 2 * self.filter.radius
        return width if self.widening is None else cast(ceil(self.widening * width), int)

    def at(self, sample: Sample) -> Footprint:
        return _UnderFilter(self, sample)


class _UnderFilter(Footprint):
    def __init__(self, window: Filtered, sample: Sample) -> None:
        self._window, self._end = window, sample.in_length - 1
        self.normalises = window.widening is not None or window.border == "exclude"
        end, x = sample.real(self._end), sample.coordinates(sample.output)
        reach = window.filter.radius * (1 if window.widening is None else window.widening)
        self._beyond_reach = x - end - reach
        x = clamp(x, -reach, end + reach)
        if window.widening is None:
            start, last = floor(x) - (reach - 1), self._end
        else:
            # Spare taps stay inside the filter, where their zero weight meets no foreign Inf.
            start = floor(x - reach) + 1
            last = clamp(cast(ceil(x + reach), int) - 1, 0, self._end)
        super().__init__(sample, cast(start, int), last)
        self._offset = start - x

    def _weight(self, tap: Quantity) -> Quantity:
        window, distance = self._window, abs(self._offset + self._sample.real(tap))
        if window.widening is not None:
            distance = distance / window.widening
        weight = window.filter.weight(distance)
        if window.border == "exclude":
            index = self._start + tap
            weight = select((index >= 0) & (index <= self._end), weight, 0)
        return weight

    def is_noise(self, total: Quantity) -> Condition:
        is_exact = (self._offset % 1 == 0) & (total == 0) & self._window.filter.has_exact_zeros
        is_noise: Condition = (abs(total) < 1e-4) & (self._beyond_reach < 1e-3) & ~is_exact
        return is_noise


@dataclass(frozen=True)
class Box:
    """Output `o` is the mean of the inputs from ⌊o · in / out⌋ up to ⌈(o + 1) · in / out⌉."""

    picks = False
    overshoots = False

    def __str__(self) -> str:
        return "area"

    def taps(self, in_length: Quantity, out_length: Quantity) -> Quantity:
        return minimum(ceil_div(in_length, maximum(out_length, 1)) + 1, in_length)

    def at(self, sample: Sample) -> Footprint:
        inputs, outputs = sample.in_length, sample.out_length
        stop = ceil_div((sample.output + 1) * inputs, outputs)
        return _Mean(sample, sample.output * inputs // outputs, stop - 1)


class _Mean(Footprint):
    def _weight(self, tap: Quantity) -> Quantity:
        share = 1 / self._sample.real(self._last - self._start + 1)
        return select(self._start + tap <= self._last, share, 0)


@dataclass(frozen=True, eq=False)
class Listed:
    """Taps that were worked out before, for a static axis: each output's first, and its weights."""

    first: Any
    weights: Any
    picks = False
    overshoots = True

    def __str__(self) -> str:
        return "shifted sum"

    def taps(self, in_length: Quantity, out_length: Quantity) -> Quantity:
        return int(self.weights.shape[1])

    def at(self, sample: Sample) -> Footprint:
        return _InList(self, sample)


class _InList(Footprint):
    def __init__(self, window: Listed, sample: Sample) -> None:
        super().__init__(sample, window.first[sample.output], sample.in_length - 1)
        self._weights = window.weights

    def _weight(self, tap: Quantity) -> Quantity:
        weight: Quantity = self._weights[self._sample.output, tap]
        return weight
