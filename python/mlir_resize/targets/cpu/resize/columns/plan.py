"""Whether the column nest can make a resize, and at what cost."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.resize.arithmetic import Copy
from mlir_resize.targets.cpu.resize.columns.arithmetic import ColumnArithmetic, FloatColumns
from mlir_resize.targets.cpu.resize.columns.fixed_point import FixedPoint
from mlir_resize.targets.cpu.resize.columns.nest import BlockSizes, ColumnNest
from mlir_resize.targets.cpu.resize.layout import RowLayout
from mlir_resize.targets.cpu.resize.records import Format, Records
from mlir_resize.targets.cpu.resize.schedule import Nest, Problem, Schedule
from mlir_resize.targets.cpu.resize.source import InputRows
from mlir_resize.targets.cpu.resize.tiles import Tile, Tiling
from resize_core.failure import MatchFailure
from resize_core.quantities import ceil_div, is_int
from resize_core.steps import Step

# With more taps, 16-bit weights are too coarse. With more gain, a row between the passes overflows.
_MAX_FIXED_TAPS, _MAX_GAIN = 4096, 1.9
_MAX_CHANNELS = 7


@dataclass(frozen=True)
class ColumnSchedule(Schedule):
    arithmetic: ColumnArithmetic
    sizes: BlockSizes

    def __str__(self) -> str:
        return self.arithmetic.PREFIX + ("columns" if self.layout.pixels.step else "blend")

    @property
    def block_rows(self) -> int:
        return self.sizes.height if self.layout.pixels.step else 1

    def recorded(self, layout: RowLayout) -> dict[str, tuple[Step, Format]]:
        steps = {"rows": layout.rows.step, "pixels": layout.pixels.step}
        return {
            n: (step, self.arithmetic.format(n == "pixels")) for n, step in steps.items() if step
        }

    def nest(
        self, layout: RowLayout, tile: Tile, rows: InputRows, records: Mapping[str, Records]
    ) -> Nest:
        both = records.get("rows"), records.get("pixels")
        return ColumnNest(self.sizes, self.arithmetic, layout, tile.outputs, rows, both)


def plan(problem: Problem) -> ColumnSchedule:
    layout, machine, arithmetic, budget = (
        problem.layout,
        problem.machine,
        problem.arithmetic,
        problem.budget,
    )
    steps = [each.step for each in (layout.rows, layout.pixels) if each.step]
    if arithmetic.is_order_visible:
        raise MatchFailure("it would round the passes in another order")
    if layout.pixels.step and layout.channels > _MAX_CHANNELS:
        raise MatchFailure(f"a pixel has more than {_MAX_CHANNELS} channels")
    if any(step.table and step.table.has_empty_rows for step in steps):
        raise MatchFailure("some outputs have no taps")
    sums: ColumnArithmetic = FloatColumns(arithmetic.element)
    if arithmetic.element.bits == 8 and _suits_integers(layout, steps):
        saturates = any(step.sampling.window.overshoots for step in steps)
        sums = FixedPoint(arithmetic.element, machine, len(steps) > 1, saturates)
    elif isinstance(arithmetic, Copy):
        raise MatchFailure("it multiplies, which nearest must not")
    elif layout.pixels.step is None:
        raise MatchFailure("the rows need no transpose")
    sizes = BlockSizes.of(machine, sums, layout, budget.stack_bytes)
    tiling = budget.tiling(layout) or Tiling(costs.WIDEST_TILE)
    return ColumnSchedule(layout, tiling, sums, _cost(problem, sums, min(sizes.height, 8)), sizes)


def _suits_integers(layout: RowLayout, steps: list[Step]) -> bool:
    def is_tame(step: Step) -> bool:
        if step.table is None:
            return len(steps) == 1 or not step.sampling.window.overshoots
        gain = np.abs(step.table.weights).sum(axis=1).max()
        return step.taps <= _MAX_FIXED_TAPS and gain <= _MAX_GAIN

    return not any(each.step for each in layout.planes) and all(map(is_tame, steps))


def _cost(problem: Problem, sums: ColumnArithmetic, height: int) -> float:
    layout, pixels = problem.layout, sums.PIXELS
    taps = layout.rows.taps * math.prod(extent.taps for extent in layout.planes)
    across = sums.blend_cost(taps) + (problem.source.load - 1) * taps
    if layout.pixels.step is None:
        return across / height
    words = ceil_div(layout.pixels.taps + pixels - 1, pixels)
    along = words * (costs.COLUMN_TAP + 1 / layout.channels) + 1 + costs.RECORD / layout.channels
    inputs = (across + costs.TRANSPOSE_IN / pixels) / layout.pixels.growth
    cost = (inputs + along + costs.TRANSPOSE_OUT / sums.OUTPUTS) / height
    rows, width = layout.rows.out_length, layout.out_width
    if is_int(rows):
        cost *= ceil_div(rows, height) * height / rows
    return cost + (costs.BLOCK_START / width if is_int(width) else 0)
