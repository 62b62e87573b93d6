"""The choices that make one kernel."""

from dataclasses import dataclass

from mlir_resize.targets.cpu.arithmetic import Arithmetic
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
class Schedule:
    layout: Layout
    form: RowForm
    order: Order
    tiling: Tiling
    machine: Machine
    arithmetic: Arithmetic

    @property
    def lanes(self) -> int:
        """Working elements in a register."""
        return self.machine.lanes(self.arithmetic.working_bits)

    def __str__(self) -> str:
        order = "cached rows" if self.order.caches_rows else "rows blended first"
        return ", ".join([self.form.name, order, *["staged"] * self.order.stages])
