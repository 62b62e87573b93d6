"""Splits a resize into one step per axis that changes, in the cheapest legal order."""

from collections.abc import Sequence
from dataclasses import dataclass

from resize_core.arithmetic import Quantity, is_known
from resize_core.filters import Filter
from resize_core.spec import Axis, Resize, Sampling
from resize_core.tables import Table, build_table
from resize_core.windows import tap_count


@dataclass(frozen=True)
class Step:
    dimension: int
    axis: Axis
    table: Table | None
    """Absent where the table depends on run-time values."""
    taps: Quantity

    @property
    def sampling(self) -> Sampling:
        assert self.axis.sampling is not None
        return self.axis.sampling

    @property
    def is_selection(self) -> bool:
        """Whether it only copies elements, so that any type passes through it unchanged."""
        if self.table:
            return self.table.is_selection
        return not isinstance(self.sampling.filter, Filter)

    @property
    def growth(self) -> float:
        """Outputs per input, or a guess where only the run will tell."""
        axis = self.axis
        if is_known(axis.in_length, axis.out_length):
            return float(axis.out_length / axis.in_length)
        step = self.sampling.coordinates.step
        # Images of any size are mostly shrunk to a fixed one, and feature maps enlarged.
        return 1 / abs(step) if step else 0.5 if is_known(axis.out_length) else 2.0


def needs_rounding_between(resize: Resize, steps: Sequence[Step]) -> bool:
    """Whether a result would differ by more than one level if only the last pass were rounded."""
    filters = [step.sampling.filter for step in steps if not step.is_selection]
    overshoots = any(isinstance(each, Filter) and each.overshoots for each in filters)
    return resize.rounds_between_passes and len(filters) > (1 if overshoots else 2)


def split_into_steps(resize: Resize) -> tuple[Step, ...]:
    steps = [
        make_step(dimension, axis)
        for dimension, axis in enumerate(resize.axes)
        if axis.is_resized and not resize.is_empty
    ]
    steps = [step for step in reversed(steps) if not (step.table and step.table.is_identity)]
    if needs_rounding_between(resize, steps):
        return tuple(steps)
    # Shrink early and enlarge late. Inner axes vectorise worst, so they get the smaller image.
    shrinking = [step for step in reversed(steps) if step.growth < 1]
    return (*shrinking, *(step for step in steps if step.growth >= 1))


def make_step(dimension: int, axis: Axis) -> Step:
    assert axis.sampling is not None
    table = build_table(axis) if axis.is_static else None
    return Step(dimension, axis, table, table.taps if table else tap_count(axis.sampling))
