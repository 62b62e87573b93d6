"""A resize as frontends describe it and targets consume it, with no trace of its framework."""

from dataclasses import dataclass
from typing import Literal

from resize_core.arithmetic import Quantity, certainly, is_known, substitute
from resize_core.coordinates import CoordinateMap
from resize_core.elements import Element
from resize_core.filters import Filter, Rounding


@dataclass(frozen=True)
class Sampling:
    """How the outputs along one axis are made from its inputs."""

    coordinates: CoordinateMap
    filter: Filter | Rounding
    stretch: Quantity | None = None
    """Antialiasing widens the filter by this factor, which is at least 1."""
    border: Literal["clamp", "exclude"] = "clamp"
    """Taps past an end read the last pixel, or are dropped and the rest renormalised."""
    crops: bool = False
    """Outputs that are sampled outside the input get the resize's `fill`."""
    copies: Quantity = False
    """When this holds, the framework skips the axis whatever the rest says."""
    ideal: CoordinateMap | None = None
    """`coordinates` in f64 throughout, where nothing in them waits for the run."""

    def __str__(self) -> str:
        notes = (
            self.stretch is not None and "antialiased",
            self.border == "exclude" and "outside excluded",
            self.crops and "cropped",
        )
        return ", ".join([self.filter.name, *(note for note in notes if note)])


@dataclass(frozen=True)
class Axis:
    in_length: Quantity
    out_length: Quantity
    sampling: Sampling | None = None
    transposed: bool = False
    """Set for a gradient: `sampling` then describes the resize from `out_length` to `in_length`."""

    @property
    def is_resized(self) -> bool:
        return self.sampling is not None and not certainly(self.sampling.copies)

    @property
    def is_static(self) -> bool:
        """Whether its table can be made at compile time."""
        unknown: list[Quantity] = []
        substitute(self, unknown.append)
        return not unknown


@dataclass(frozen=True)
class Check:
    """A condition on run-time values, and the error when it does not hold."""

    holds: Quantity
    message: str


@dataclass(frozen=True)
class Resize:
    axes: tuple[Axis, ...]
    element: Element
    fill: float = 0.0
    rounds_between_passes: bool = False
    """The last axis goes first, and each pass is rounded and saturated to `element`."""
    checks: tuple[Check, ...] = ()

    @property
    def in_shape(self) -> tuple[Quantity, ...]:
        return tuple(axis.in_length for axis in self.axes)

    @property
    def out_shape(self) -> tuple[Quantity, ...]:
        return tuple(axis.out_length for axis in self.axes)

    @property
    def is_empty(self) -> bool:
        return any(is_known(length) and length == 0 for length in self.out_shape)

    @property
    def cropped_axes(self) -> dict[int, Axis]:
        """The axes along which some outputs may get `fill`."""
        return {
            dimension: axis
            for dimension, axis in enumerate(self.axes)
            if axis.sampling is not None and axis.sampling.crops and axis.is_resized
        }

    def __str__(self) -> str:
        before, after = ("x".join(map(str, shape)) for shape in (self.in_shape, self.out_shape))
        axes = [
            f"axis {index}: {'gradient of ' if axis.transposed else ''}{axis.sampling}"
            for index, axis in enumerate(self.axes)
            if axis.is_resized
        ]
        return "; ".join([f"{self.element.name} {before} -> {after}", *axes])
