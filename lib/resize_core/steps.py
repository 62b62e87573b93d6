"""Splits a resize into one step per axis that changes, in the cheapest legal order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from resize_core.failure import MatchFailure
from resize_core.quantities import Quantity, is_int
from resize_core.spec import Resize, SampledAxis, Sampling
from resize_core.tables import Table, build_table


@dataclass(frozen=True)
class _Step:
    dimension: int
    axis: SampledAxis
    taps: Quantity
    rounds: bool
    """Whether the step's result is rounded to the element type, even if another step follows."""

    @property
    def sampling(self) -> Sampling:
        return self.axis.sampling

    @property
    def growth(self) -> float:
        """Outputs per input, or a guess where only the run will tell."""
        axis = self.axis
        if is_int(axis.in_length) and is_int(axis.whole_length):
            return axis.whole_length / axis.in_length
        step = self.sampling.coordinates.step
        # Images of any size are mostly shrunk to a fixed one, and feature maps enlarged.
        return 1 / abs(step) if step else 0.5 if is_int(axis.whole_length) else 2.0


@dataclass(frozen=True)
class StaticStep(_Step):
    taps: int
    table: Table

    @property
    def is_selection(self) -> bool:
        """Whether it only copies elements, so that any type passes through it unchanged."""
        return self.table.is_selection


@dataclass(frozen=True)
class DynamicStep(_Step):
    """A step whose table depends on run-time values."""

    table: None = None

    @property
    def is_selection(self) -> bool:
        return self.sampling.window.picks


Step: TypeAlias = StaticStep | DynamicStep


def static(step: Step) -> StaticStep:
    if isinstance(step, DynamicStep):
        raise MatchFailure(f"the weights of axis {step.dimension} are known only at run time")
    return step


def static_step(dimension: int, axis: SampledAxis) -> StaticStep:
    table = build_table(axis)
    return StaticStep(dimension, axis, table.taps, False, table)


def split_into_steps(resize: Resize) -> tuple[Step, ...]:
    axes = {} if resize.is_empty else resize.resized_axes
    steps = [
        static_step(d, axis) if axis.is_static else DynamicStep(d, axis, axis.taps, False)
        for d, axis in axes.items()
    ]
    steps = [step for step in reversed(steps) if not (step.table and step.table.is_identity)]
    if resize.rounds_between_passes and _rounding_shows(steps):
        return tuple(replace(step, rounds=True) for step in steps)
    # Shrink early and enlarge late. Inner axes vectorise worst, so they get the smaller image.
    shrinking = [step for step in reversed(steps) if step.growth < 1]
    return (*shrinking, *(step for step in steps if step.growth >= 1))


def _rounding_shows(steps: Sequence[Step]) -> bool:
    """Whether a result would differ by more than one level if only the last pass were rounded."""
    windows = [step.sampling.window for step in steps if not step.is_selection]
    return len(windows) > (1 if any(each.overshoots for each in windows) else 2)
