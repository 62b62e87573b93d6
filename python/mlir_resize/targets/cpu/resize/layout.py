"""Any resize as planes of rows, where a row is contiguous in memory."""

import math
from collections.abc import Collection
from dataclasses import dataclass

from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.frame.access import RowAxes
from mlir_resize.targets.plan import Steps
from resize_core.quantities import Quantity, certainly, equal, is_int, known
from resize_core.spec import Resize
from resize_core.steps import Step
from resize_core.tables import Table


@dataclass(frozen=True)
class AxisLengths:
    """One resized axis, or a run of axes that are not."""

    in_length: Quantity
    out_length: Quantity
    dimensions: tuple[int, ...] = ()
    step: Step | None = None

    @property
    def taps(self) -> int:
        """Where only the run will tell, a count that stands for many."""
        if self.step is None:
            return 1
        return self.step.taps if is_int(self.step.taps) else costs.TYPICAL_TAPS

    @property
    def has_wide_run_time_filter(self) -> bool:
        return self.table is None and self.taps > costs.UNROLLED_TAPS

    @property
    def table(self) -> Table | None:
        return None if self.step is None else self.step.table

    @property
    def growth(self) -> float:
        return 1 if self.step is None else self.step.growth


@dataclass(frozen=True)
class RowLayout:
    planes: tuple[AxisLengths, ...]
    rows: AxisLengths
    pixels: AxisLengths
    channels: int
    """The elements of a pixel. Many channels make a row of their own, with nothing to resample."""
    channel_dimensions: tuple[int, ...] = ()

    @staticmethod
    def of(resize: Resize, steps: Steps, lanes: int, apart: Collection[int] = ()) -> "RowLayout":
        """The dimensions in `apart` are not merged with others, as if they were resized."""
        by_dimension = {step.dimension: step for step in steps}
        apart = {*apart, *by_dimension}
        extents: list[AxisLengths] = []

        def ends_in_a_run() -> bool:
            return bool(extents) and extents[-1].dimensions[0] not in apart

        for d, axis in enumerate(resize.axes):
            if d in apart:
                extents.append(
                    AxisLengths(axis.in_length, axis.out_length, (d,), by_dimension.get(d))
                )
            elif ends_in_a_run():
                run = extents.pop()
                length = run.in_length * axis.in_length
                extents.append(AxisLengths(length, length, (*run.dimensions, d)))
            elif not certainly(equal(axis.in_length, 1)):
                extents.append(AxisLengths(axis.in_length, axis.in_length, (d,)))
        has_channels = ends_in_a_run() and certainly(extents[-1].in_length < max(lanes, 8))
        channels = extents.pop() if has_channels else AxisLengths(1, 1)
        pixels = extents.pop()
        rows = extents.pop() if extents else AxisLengths(1, 1)
        return RowLayout(
            tuple(extents), rows, pixels, known(channels.in_length), channels.dimensions
        )

    @property
    def axes(self) -> RowAxes:
        outer = tuple(each.dimensions for each in (*self.planes, self.rows))
        return RowAxes(outer, (*self.pixels.dimensions, *self.channel_dimensions))

    @property
    def pixel_step(self) -> Step:
        """The step along the row, if there is one. In a kernel it holds the kernel's own values."""
        if self.pixels.step is None:
            raise TypeError("the row is not resampled")
        return self.pixels.step

    def with_rows_folded(self) -> "RowLayout":
        """Sees each plane as one row."""
        *planes, rows = self.planes or [AxisLengths(1, 1)]
        lengths = self.rows.in_length * self.in_width, self.rows.out_length * self.out_width
        dimensions = (*self.rows.dimensions, *self.axes.row)
        return RowLayout(tuple(planes), rows, AxisLengths(*lengths, dimensions), 1)

    @property
    def in_width(self) -> Quantity:
        return self.pixels.in_length * self.channels

    @property
    def out_width(self) -> Quantity:
        return self.pixels.out_length * self.channels

    @property
    def out_planes(self) -> Quantity:
        return math.prod(extent.out_length for extent in self.planes)
