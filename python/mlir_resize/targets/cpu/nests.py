"""Makes the loop nest that a schedule asks for, and the run-time tables that it reads."""

from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.vectors import Buffer
from mlir_resize.targets.cpu import records
from mlir_resize.targets.cpu.columns.nest import ColumnNest
from mlir_resize.targets.cpu.layout import Layout
from mlir_resize.targets.cpu.row_nest import RowNest
from mlir_resize.targets.cpu.schedule import RowSchedule, Schedule
from mlir_resize.targets.cpu.source import Source
from mlir_resize.targets.cpu.tiles import Tile
from resize_core.steps import Step


def caches_rows(schedule: Schedule) -> bool:
    return isinstance(schedule, RowSchedule) and schedule.order.caches_rows


def block_rows(schedule: Schedule) -> int:
    """The rows that the nest makes at once."""
    if isinstance(schedule, RowSchedule) or schedule.layout.pixels.step is None:
        return 1
    return schedule.sizes.height


def tables(schedule: Schedule, layout: Layout) -> list[Tensor]:
    recorded = _recorded(schedule, layout).values()
    return [records.computed(step, format_) for step, format_ in recorded if not step.table]


def nest(
    schedule: Schedule, layout: Layout, tile: Tile, source: Source, buffers: list[Buffer]
) -> RowNest | ColumnNest:
    """Takes its `tables` from the front of `buffers`."""
    found = {
        name: records.Records(step, format_, None if step.table else buffers.pop(0))
        for name, (step, format_) in _recorded(schedule, layout).items()
    }
    if isinstance(schedule, RowSchedule):
        return RowNest(schedule, layout, tile, source, found.get("rows"))
    both = found.get("rows"), found.get("pixels")
    return ColumnNest(schedule.sizes, schedule.arithmetic, layout, tile.outputs, source, both)


def _recorded(schedule: Schedule, layout: Layout) -> dict[str, tuple[Step, records.Format]]:
    """The axes whose tables the nest reads as records."""
    rows, pixels = layout.rows.step, layout.pixels.step
    if isinstance(schedule, RowSchedule):
        is_computed = rows and not (rows.table or rows.is_selection)
        return {"rows": (rows, records.Format())} if rows and is_computed else {}
    return {
        name: (step, schedule.arithmetic.format(along_row=name == "pixels"))
        for name, step in {"rows": rows, "pixels": pixels}.items()
        if step
    }
