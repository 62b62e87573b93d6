"""The taps of one output: the formula behind constant tables and run-time ones alike."""

from collections.abc import Sequence

import numpy as np

from resize_core.arithmetic import (
    Quantity,
    cast,
    ceil,
    clamp,
    equal,
    floor,
    select,
)
from resize_core.filters import LANCZOS3, Filter
from resize_core.spec import Axis, Sampling


def tap_count(sampling: Sampling) -> Quantity:
    if not isinstance(sampling.filter, Filter):
        return 1
    width = 2 * sampling.filter.radius
    return width if sampling.stretch is None else cast(ceil(sampling.stretch * width), int)


def is_outside(axis: Axis, output: Quantity) -> Quantity:
    """Whether a crop samples this output beyond the first or the last pixel."""
    assert axis.sampling is not None
    x = axis.sampling.coordinates(output)
    return (x < 0) | (x > cast(axis.in_length - 1, axis.sampling.coordinates.precision))


def inside_range(axis: Axis) -> range:
    """The outputs of a static crop that are not outside. The map is monotonic, so they adjoin."""
    inside = np.flatnonzero(~is_outside(axis, np.arange(axis.out_length)))
    return range(inside[0], inside[-1] + 1) if len(inside) else range(0)


class Window:
    """The inputs that `output` reads. No index leaves the axis, whatever the coordinate is."""

    def __init__(self, axis: Axis, output: Quantity) -> None:
        assert axis.sampling is not None
        self._sampling = sampling = axis.sampling
        self._output = output
        self._end = axis.in_length - 1
        end = self._real(self._end)
        x = sampling.coordinates(output)

        if not isinstance(sampling.filter, Filter):
            self._start = cast(clamp(self._real(sampling.filter.pick(x)), 0, end), int)
            self._last = self._end
            return
        reach = sampling.filter.radius * (1 if sampling.stretch is None else sampling.stretch)
        self._beyond_reach = x - end - reach
        x = clamp(x, -reach, end + reach)
        if sampling.stretch is None:
            start, self._last = floor(x) - (reach - 1), self._end
        else:
            # Spare taps stay inside the filter, where their zero weight meets no foreign Inf.
            start = floor(x - reach) + 1
            self._last = clamp(cast(ceil(x + reach), int) - 1, 0, self._end)
        self._start, self._offset = cast(start, int), start - x

    def _real(self, x: Quantity) -> Quantity:
        return cast(x, self._sampling.coordinates.precision)

    @property
    def needs_normalising(self) -> bool:
        return self._sampling.stretch is not None or self._sampling.border == "exclude"

    def index(self, tap: Quantity) -> Quantity:
        """Never decreases from one tap to the next."""
        return select(self._sampling.copies, self._output, clamp(self._start + tap, 0, self._last))

    def raw_weight(self, tap: Quantity) -> Quantity:
        sampling = self._sampling
        assert isinstance(sampling.filter, Filter)
        distance = abs(self._offset + self._real(tap))
        if sampling.stretch is not None:
            distance = distance / sampling.stretch
        weight = sampling.filter.weight(distance)
        if sampling.border == "exclude":
            index = self._start + tap
            weight = select((index >= 0) & (index <= self._end), weight, 0)
        if sampling.copies is False:
            return weight
        return select(sampling.copies, select(equal(tap, 0), self._real(1), self._real(0)), weight)

    def is_noise(self, total: Quantity) -> Quantity:
        """Whether a window that grazes the input would blow rounding errors up into weights."""
        sampling = self._sampling
        assert isinstance(sampling.filter, Filter)
        # A polynomial filter is exactly 0 at whole distances, in any framework.
        is_exact = (self._offset % 1 == 0) & (total == 0) & (sampling.filter is not LANCZOS3)
        grazes = (abs(total) < 1e-4) & (self._beyond_reach < 1e-3)
        return grazes & ~is_exact & (not sampling.crops)

    def weights(self, taps: int) -> Sequence[Quantity]:
        raw = [self.raw_weight(tap) for tap in range(taps)]
        if not self.needs_normalising:
            return raw
        total = sum(raw[1:], raw[0])
        return [normalised(weight, total) for weight in raw]


def normalised(weight: Quantity, total: Quantity) -> Quantity:
    """A window that lies wholly outside the input keeps its zero weights, as in PyTorch."""
    return weight / select(equal(total, 0), 1, total)
