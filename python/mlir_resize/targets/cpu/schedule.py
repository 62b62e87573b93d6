"""The choices that make one kernel."""

from dataclasses import dataclass

from mlir_resize.targets.cpu.forms import RowForm
from mlir_resize.targets.cpu.tiles import Tiling

SLACK = 64
"""Elements after each row on the stack, into which a last vector may reach."""


def padded(length: int) -> int:
    """The room that a row takes on the stack. Whole cache lines keep the next one aligned."""
    return -(-(length + SLACK) // SLACK) * SLACK


@dataclass(frozen=True)
class Schedule:
    form: RowForm
    tiling: Tiling
    lanes: int
    """In a register of floats."""
    caches_rows: bool
    """Each input row is resampled once, and kept for the output rows that share it.

    Otherwise rows are blended first, and each output row is resampled.
    """
    stages: bool
    """What the form reads is made once, on the stack, and not at each load."""
    cost: float

    def __str__(self) -> str:
        order = "cached rows" if self.caches_rows else "rows blended first"
        return ", ".join([self.form.name, order, *["staged"] * self.stages])
