"""Whether the column nest can make a resize, and at what cost."""

import numpy as np

from mlir_resize.targets.cpu.arithmetic import Arithmetic, Copy
from mlir_resize.targets.cpu.columns.fixed_point import FixedPoint
from mlir_resize.targets.cpu.columns.nest import Sizes
from mlir_resize.targets.cpu.columns.sums import FloatSums, Sums
from mlir_resize.targets.cpu.layout import Layout
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.cpu.schedule import ColumnSchedule
from mlir_resize.targets.cpu.source import SourceCosts
from mlir_resize.targets.cpu.tiles import WIDEST_TILE, Room, Tiling
from resize_core.failure import MatchFailure
from resize_core.quantities import ceil_div, is_int
from resize_core.steps import Step

# Past these, 16-bit weights are too coarse, or a row between the passes overflows.
_MAX_FIXED_TAPS, _MAX_GAIN = 4096, 1.9
_MAX_CHANNELS = 7


def plan(
    layout: Layout, machine: Machine, arithmetic: Arithmetic, source: SourceCosts, room: Room
) -> ColumnSchedule:
    steps = [each.step for each in (layout.rows, layout.pixels) if each.step]
    if arithmetic.is_order_visible:
        raise MatchFailure("it would round the passes in another order")
    if layout.pixels.step and layout.channels > _MAX_CHANNELS:
        raise MatchFailure(f"a pixel has more than {_MAX_CHANNELS} channels")
    if any(step.table and step.table.has_empty_rows for step in steps):
        raise MatchFailure("some outputs have no taps")
    sums: Sums = FloatSums(arithmetic.element)
    if arithmetic.element.bits == 8 and _suits_integers(layout, steps):
        saturates = any(step.sampling.window.overshoots for step in steps)
        sums = FixedPoint(arithmetic.element, machine, len(steps) > 1, saturates)
    elif isinstance(arithmetic, Copy):
        raise MatchFailure("it multiplies, which nearest must not")
    elif layout.pixels.step is None:
        raise MatchFailure("the rows need no transpose")
    sizes, cost = (
        Sizes.of(machine, sums, layout.channels, room.stack_bytes),
        _cost(layout, machine, sums, source),
    )
    return ColumnSchedule(
        layout, room.tiling(layout) or Tiling(WIDEST_TILE), machine, sums, cost, sizes
    )


def _suits_integers(layout: Layout, steps: list[Step]) -> bool:
    def is_tame(step: Step) -> bool:
        if step.table is None:
            return len(steps) == 1 or not step.sampling.window.overshoots
        gain = np.abs(step.table.weights).sum(axis=1).max()
        return step.taps <= _MAX_FIXED_TAPS and gain <= _MAX_GAIN

    return not any(each.step for each in layout.planes) and all(map(is_tame, steps))


def _cost(layout: Layout, machine: Machine, sums: Sums, source: SourceCosts) -> float:
    """Instructions per element of the output, in the units of the row forms."""
    height, pixels = min(machine.lanes(), 8), sums.PIXELS
    planes = int(np.prod([extent.taps for extent in layout.planes]))
    converts = sums.element.bits != 32
    across = ceil_div(layout.rows.taps, pixels) * planes * (3 if converts else 1.5) + 1
    if isinstance(sums, FixedPoint):
        across = layout.rows.taps * (0.9 if sums.saturates else 0.65) + 0.5
    across += (source.load - 1) * layout.rows.taps * planes
    if layout.pixels.step is None:
        return across / height
    along = ceil_div(layout.pixels.taps + pixels - 1, pixels) * (1.5 + 1 / layout.channels)
    inputs = (across + 4 / pixels) / layout.pixels.growth
    cost = (inputs + along + 1 + 4 / layout.channels + 5 / sums.OUTPUTS) / height
    rows, width = layout.rows.out_length, layout.out_width
    if is_int(rows):
        cost *= ceil_div(rows, height) * height / rows
    return cost + (24 / width if is_int(width) else 0)
