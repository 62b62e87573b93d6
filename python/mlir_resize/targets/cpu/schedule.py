"""The choices that make one kernel. There is a kind of schedule for each of the two loop nests."""

from dataclasses import dataclass
from typing import TypeAlias

from mlir_resize.targets.cpu.arithmetic import Arithmetic
from mlir_resize.targets.cpu.columns.fixed_point import FixedPoint
from mlir_resize.targets.cpu.columns.nest import Sizes
from mlir_resize.targets.cpu.columns.sums import Sums
from mlir_resize.targets.cpu.forms import RowForm
from mlir_resize.targets.cpu.layout import Layout
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.cpu.tiles import Tiling

ALIGNMENT = 16
"""Rows on the stack are padded to a multiple of this many elements."""


def padded(length: int) -> int:
    return -(-length // ALIGNMENT) * ALIGNMENT


@dataclass(frozen=True)
class Order:
    caches_rows: bool
    """Each input row is resampled once, and kept for the output rows that share it.

    Otherwise rows are blended first, and each output row is resampled.
    """
    stages: bool
    """What the form reads is made once, on the stack, and not at each load."""


@dataclass(frozen=True)
class RowSchedule:
    layout: Layout
    tiling: Tiling
    machine: Machine
    arithmetic: Arithmetic
    cost: float
    """An estimate of the instructions per element of the output."""
    form: RowForm
    order: Order
    period: int
    """A stage is filled this many elements at a time, or a multiple."""

    @property
    def lanes(self) -> int:
        """Working elements in a register."""
        return self.machine.lanes(self.arithmetic.working_bits)

    def __str__(self) -> str:
        order = "cached rows" if self.order.caches_rows else "rows blended first"
        return ", ".join([self.form.name, order, *["staged"] * self.order.stages])


@dataclass(frozen=True)
class ColumnSchedule:
    layout: Layout
    tiling: Tiling
    machine: Machine
    arithmetic: Sums
    cost: float
    sizes: Sizes

    def __str__(self) -> str:
        name = "columns" if self.layout.pixels.step else "blend"
        return f"fixed-point {name}" if isinstance(self.arithmetic, FixedPoint) else name


Schedule: TypeAlias = RowSchedule | ColumnSchedule
