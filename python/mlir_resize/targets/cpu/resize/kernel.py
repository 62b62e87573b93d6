"""Resizes as a producer. Each workgroup runs one loop nest for each of the region's resizes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import Value
from mlir_resize.language.expressions import Expression
from mlir_resize.language.region import Region
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.frame.access import Access, Position, RowAxes
from mlir_resize.targets.cpu.frame.endings import ending_of
from mlir_resize.targets.cpu.frame.endings.store import Planes, Put
from mlir_resize.targets.cpu.frame.kernel import Kernel, Producer
from mlir_resize.targets.cpu.frame.source import Source
from mlir_resize.targets.cpu.frame.sweep import Store
from mlir_resize.targets.cpu.frame.tiles import Patch, PatchBuffer, unravel
from mlir_resize.targets.cpu.resize import records
from mlir_resize.targets.cpu.resize.layout import RowLayout
from mlir_resize.targets.cpu.resize.schedule import Nest, Schedule
from mlir_resize.targets.cpu.resize.source import InputRows
from mlir_resize.targets.cpu.resize.tiles import Grid, GridLimits
from mlir_resize.targets.plan import Resolver
from resize_core.quantities import Quantity, ceil_div, equal, maximum, select


@dataclass(frozen=True)
class _Work:
    layouts: tuple[RowLayout, ...]
    grid: Grid

    @property
    def axes(self) -> RowAxes:
        return self.layouts[-1].axes


@dataclass(frozen=True)
class ResizeKernel(Producer[_Work]):
    schedules: tuple[Schedule, ...]
    """A schedule for each of the region's resizes."""
    patch: tuple[int, int] | None
    """The most rows and elements of a row that a workgroup makes, where they go on the stack."""
    shared_planes: int
    cost: float
    """Instructions per element of the body, but for elementwise work, which is done anyway."""
    declined: tuple[str, ...]

    def __str__(self) -> str:
        return f"kernel ({'; '.join(map(str, self.schedules))})"

    def work_of(self, region: Region, resolve: Resolver) -> tuple[_Work, list[Quantity]]:
        layouts, last = resolve(tuple(each.layout for each in self.schedules)), self.schedules[-1]
        passes = math.prod(region.shape[axis] for axis in ending_of(region).REDUCED_AXES)
        most_rows = self.patch and self.patch[0]
        limits = GridLimits(
            last.caches_rows, last.block_rows, most_rows, self.shared_planes, passes
        )
        planes = layouts[-1].out_planes // maximum(passes, 1)
        grid = Grid.of(layouts[-1], last.tiling, planes, limits)
        return _Work(layouts, grid), [grid.tiles, grid.bands, grid.groups]

    def workgroups_per_thread(self, work: _Work) -> None:
        return None

    def tables(self, work: _Work, resolve: Resolver) -> list[Tensor]:
        pairs = zip(self.schedules, work.layouts, strict=True)
        recorded = [
            each for schedule, layout in pairs for each in schedule.recorded(layout).values()
        ]
        return [records.computed(step, format_) for step, format_ in recorded if not step.table]

    def produce(self, kernel: Kernel, work: _Work) -> None:
        layout, last = work.layouts[-1], self.schedules[-1]
        *earlier, final = kernel.region.resizes
        tile, rows, span = work.grid.place(kernel.number, layout)
        patch = Patch(rows, last.tiling.tile(layout, tile).outputs, self.patch or (0, 0))
        nests = list(self._nests(kernel, work, tile))
        kept = [PatchBuffer(each.arithmetic.stored, patch) for each in self.schedules[:-1]]
        body, output, rows_ahead = kernel.body(), kernel.output(), self._rows_ahead(work.grid)

        def ahead(access: Access) -> Quantity:
            in_row = costs.OUTPUT_BYTES_AHEAD * 8 // access.buffer.memory.element.width
            return select(equal(rows_ahead, 0), in_row, rows_ahead * access.row_stride)

        def position(plane: Quantity, row: Quantity) -> Position:
            return (*unravel(plane, tuple(each.out_length for each in layout.planes)), row)

        def keeping(buffer: PatchBuffer, schedule: Schedule, row: Quantity) -> Store:
            return lambda at, vector: buffer.store(row, at, schedule.arithmetic.encode(vector))

        def finish(put: Put, place: Position, offset: Quantity, vector: Value) -> None:
            """The last resize's vectors meet those of the others as they are made."""
            lanes = vector.lanes or 1
            produced: dict[Expression, Value] = {final: last.arithmetic.encode(vector)}
            for term, buffer in zip(earlier, kept, strict=True):
                produced[term] = buffer.load(place[-1], offset, lanes)
            for access in body.accesses.values():
                access.prefetch(place, offset, lanes, ahead(access))
            put(place, offset, body.load(place, offset, lanes, produced))

        def make(plane: Quantity, put: Put) -> None:
            for nest, buffer, schedule in zip(nests, kept, self.schedules, strict=False):
                nest.emit(plane, rows, partial(keeping, buffer, schedule))
            nests[-1].emit(plane, rows, lambda row: partial(finish, put, position(plane, row)))

        planes = Planes(span, work.grid.planes, patch, position, make)
        store = partial(output.store, ahead=ahead(output))
        ending_of(kernel.region).collect(kernel.memory, planes, store)

    def _nests(self, kernel: Kernel, work: _Work, tile: Quantity) -> Iterator[Nest]:
        tables = iter(kernel.tables)
        for term, schedule, layout in zip(
            kernel.region.resizes, self.schedules, work.layouts, strict=True
        ):
            source = Source(term.source, term.resize.in_shape, layout.axes, kernel.memory.inputs)
            rows = InputRows(source, layout, schedule.arithmetic)
            own = schedule.tiling.tile(layout, tile)
            found = {
                name: records.Records(step, format_, None if step.table else next(tables))
                for name, (step, format_) in schedule.recorded(layout).items()
            }
            yield schedule.nest(layout, own, rows, found)

    def _rows_ahead(self, grid: Grid) -> Quantity:
        """Where rows are cut, or made in blocks, what the workgroup needs next is further down."""
        if (last := self.schedules[-1]).block_rows > 1:
            return last.block_rows
        return select(
            equal(grid.tiles, 1), 0, ceil_div(costs.OUTPUT_BYTES_AHEAD // 4, last.tiling.widest)
        )
