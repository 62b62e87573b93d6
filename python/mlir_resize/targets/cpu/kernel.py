"""One dispatch: each workgroup runs a loop nest over its planes, from a source to a sink."""

from functools import partial

from mlir_resize.builder.control import loop
from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.vectors import Buffer
from mlir_resize.targets.cpu import records
from mlir_resize.targets.cpu.columns.nest import ColumnNest, Sizes
from mlir_resize.targets.cpu.dispatch import Workgroup, dispatch
from mlir_resize.targets.cpu.layout import Layout
from mlir_resize.targets.cpu.row_nest import RowNest
from mlir_resize.targets.cpu.schedule import RowSchedule, Schedule
from mlir_resize.targets.cpu.sink import Sink
from mlir_resize.targets.cpu.source import Source
from mlir_resize.targets.cpu.tiles import Grid, Tile
from mlir_resize.targets.plan import Resolver
from resize_core.quantities import Quantity, ceil_div, equal, select
from resize_core.spec import Resize
from resize_core.steps import Step

# A store waits for its cache line, and the hardware's own prefetch stops at each page.
_PREFETCH_BYTES = 4096


def emit(schedule: Schedule, resize: Resize, x: Tensor, resolve: Resolver) -> Tensor:
    layout, resize = resolve((schedule.layout, resize))
    caches_rows = isinstance(schedule, RowSchedule) and schedule.order.caches_rows
    grid = Grid.of(layout, schedule.tiling, caches_rows, _block_rows(schedule))
    arithmetic = schedule.arithmetic

    def body(workgroup: Workgroup, inside: tuple[Layout, Grid]) -> None:
        layout, grid = inside
        number, rows, planes = grid.place(workgroup.number, layout)
        tile, (image, *tables) = schedule.tiling.tile(layout, number), workgroup.inputs
        sink = Sink(workgroup.output, layout, arithmetic, _write_ahead(schedule, layout, grid))
        nest = _nest(schedule, layout, tile, Source(image, layout, arithmetic), tables)
        with loop(planes.start, planes.stop) as plane:
            nest.emit(plane, rows, partial(sink.row, plane))

    inputs = [x, *_run_time_tables(schedule, layout)]
    return dispatch(inputs, resize.out_shape, x.element, grid.size, (layout, grid), body)


def _block_rows(schedule: Schedule) -> int:
    """The rows that the nest makes at once."""
    if isinstance(schedule, RowSchedule) or schedule.layout.pixels.step is None:
        return 1
    return Sizes.of(schedule.machine, schedule.arithmetic, schedule.layout.channels).height


def _write_ahead(schedule: Schedule, layout: Layout, grid: Grid) -> Quantity:
    """Where rows are cut, or made in blocks, what the workgroup writes next is further down."""
    ahead = _PREFETCH_BYTES * 8 // schedule.arithmetic.element.bits
    if (height := _block_rows(schedule)) > 1:
        return height * layout.out_width
    rows_down = layout.out_width * ceil_div(ahead, schedule.tiling.widest)
    return select(equal(grid.tiles, 1), ahead, rows_down)


def _recorded(schedule: Schedule, layout: Layout) -> dict[str, tuple[Step, records.Format]]:
    """The axes whose tables the nest reads as records."""
    rows, pixels = layout.rows.step, layout.pixels.step
    if isinstance(schedule, RowSchedule):
        is_computed = rows and not (rows.table or rows.is_selection)
        return {"rows": (rows, records.Format())} if rows and is_computed else {}
    steps = {"rows": rows, "pixels": pixels}
    return {
        name: (step, schedule.arithmetic.format(along_row=name == "pixels"))
        for name, step in steps.items()
        if step
    }


def _run_time_tables(schedule: Schedule, layout: Layout) -> list[Tensor]:
    return [
        records.computed(*each)
        for each in _recorded(schedule, layout).values()
        if not each[0].table
    ]


def _nest(
    schedule: Schedule, layout: Layout, tile: Tile, source: Source, tables: list[Buffer]
) -> RowNest | ColumnNest:
    """Takes the run-time tables that it needs from the front of `tables`."""
    found = {
        name: records.Records(step, format_, None if step.table else tables.pop(0))
        for name, (step, format_) in _recorded(schedule, layout).items()
    }
    if isinstance(schedule, RowSchedule):
        return RowNest(schedule, layout, tile, source, found.get("rows"))
    both = found.get("rows"), found.get("pixels")
    return ColumnNest(schedule.machine, schedule.arithmetic, layout, tile.outputs, source, both)
