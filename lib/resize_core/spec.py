"""A resize as readers describe it and targets consume it, with no trace of its framework."""

from dataclasses import dataclass

import numpy as np

from resize_core.coordinates import CoordinateMap
from resize_core.elements import Element
from resize_core.failure import MatchFailure
from resize_core.quantities import (
    Condition,
    Quantity,
    cast,
    certainly,
    equal,
    is_known,
    is_settled,
    known,
)
from resize_core.windows import Footprint, Sample, Window


@dataclass(frozen=True)
class Sampling:
    """How the outputs along one axis are made from its inputs."""

    coordinates: CoordinateMap
    window: Window
    crops: bool = False
    """Outputs that are sampled outside the input get the resize's `fill`."""
    copies: Condition = False
    """When this holds, the framework skips the axis whatever the rest says."""
    ideal: CoordinateMap | None = None
    """`coordinates` in f64 throughout, where nothing in them waits for the run."""

    def __str__(self) -> str:
        return f"{self.window}{', cropped' * self.crops}"


@dataclass(frozen=True)
class Axis:
    """A plain `Axis` passes through as it is."""

    in_length: Quantity
    out_length: Quantity

    @property
    def is_static(self) -> bool:
        """Whether its table can be made at compile time."""
        return is_settled(self)


@dataclass(frozen=True)
class SampledAxis(Axis):
    sampling: Sampling
    transposed: bool = False
    """Whether this is a gradient, whose `sampling` goes from `out_length` to `in_length`."""
    sliced: tuple[Quantity, Quantity] | None = None
    """Where only a slice of the outputs is wanted: its start, and how many there are in all."""

    @property
    def whole_length(self) -> Quantity:
        return self.out_length if self.sliced is None else self.sliced[1]

    @property
    def first_output(self) -> Quantity:
        return 0 if self.sliced is None else self.sliced[0]

    @property
    def forward(self) -> "SampledAxis":
        return (
            SampledAxis(self.out_length, self.in_length, self.sampling) if self.transposed else self
        )

    @property
    def taps(self) -> Quantity:
        return self.sampling.window.taps(self.in_length, self.whole_length)

    def footprint(self, output: Quantity) -> Footprint:
        sampling, lengths = self.sampling, (self.in_length, self.whole_length)
        output = output + self.first_output
        return sampling.window.at(Sample(output, sampling.coordinates, *lengths, sampling.copies))

    def is_outside(self, output: Quantity) -> Condition:
        """Whether a crop samples this output beyond the first or the last pixel."""
        coordinates = self.sampling.coordinates
        x = coordinates(output)
        return (x < 0) | (x > cast(self.in_length - 1, coordinates.precision))

    def inside_range(self) -> range:
        """A static crop's outputs that are not outside. They adjoin: the map is monotonic."""
        inside = np.flatnonzero(~np.asarray(self.is_outside(np.arange(known(self.out_length)))))
        return range(inside[0], inside[-1] + 1) if len(inside) else range(0)


@dataclass(frozen=True)
class RunTimeCheck:
    """A condition on run-time values, and the error when it does not hold."""

    holds: Condition
    message: str


def checks_of(holds: Condition, subject: str, rule: str) -> tuple[RunTimeCheck, ...]:
    """Refuses an op now if `holds` is known to fail. Gives a check if only the run can tell."""
    if not is_known(holds):
        return (RunTimeCheck(holds, f"{subject}: {rule}"),)
    if not holds:
        raise MatchFailure(rule)
    return ()


@dataclass(frozen=True)
class Resize:
    axes: tuple[Axis, ...]
    element: Element
    fill: float = 0.0
    rounds_between_passes: bool = False
    """The last axis goes first, and each pass is rounded and saturated to `element`."""
    checks: tuple[RunTimeCheck, ...] = ()

    @property
    def in_shape(self) -> tuple[Quantity, ...]:
        return tuple(axis.in_length for axis in self.axes)

    @property
    def out_shape(self) -> tuple[Quantity, ...]:
        return tuple(axis.out_length for axis in self.axes)

    @property
    def is_empty(self) -> bool:
        return any(certainly(equal(length, 0)) for length in self.out_shape)

    @property
    def resized_axes(self) -> dict[int, SampledAxis]:
        return {
            dimension: axis
            for dimension, axis in enumerate(self.axes)
            if isinstance(axis, SampledAxis) and not certainly(axis.sampling.copies)
        }

    @property
    def cropped_axes(self) -> dict[int, SampledAxis]:
        """The axes along which some outputs may get `fill`."""
        return {d: axis for d, axis in self.resized_axes.items() if axis.sampling.crops}

    def __str__(self) -> str:
        before, after = ("x".join(map(str, shape)) for shape in (self.in_shape, self.out_shape))
        axes = [
            f"axis {index}: {'gradient of ' if axis.transposed else ''}{axis.sampling}"
            for index, axis in self.resized_axes.items()
        ]
        return "; ".join([f"{self.element.name} {before} -> {after}", *axes])
