"""One dispatch. Each workgroup runs a loop nest for each resize, from its source to the sink."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from mlir_resize.builder import tensors
from mlir_resize.builder.casts import stored_type
from mlir_resize.builder.control import branch, loop
from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import Value
from mlir_resize.builder.vectors import Buffer
from mlir_resize.targets.cpu import borders, nests
from mlir_resize.targets.cpu.access import Access, Position
from mlir_resize.targets.cpu.design import Design, output_view, result_shape
from mlir_resize.targets.cpu.dispatch import Workgroup, dispatch
from mlir_resize.targets.cpu.formula import Formula
from mlir_resize.targets.cpu.layout import Layout
from mlir_resize.targets.cpu.sink import Band, Contest, Output
from mlir_resize.targets.cpu.source import Source, SourceCosts
from mlir_resize.targets.cpu.sweep import Span, Store, sweep
from mlir_resize.targets.cpu.tiles import Grid, Shares, unravel
from mlir_resize.targets.plan import Resolver
from resize_core.expressions import Expression, Given, View, leaves
from resize_core.quantities import Quantity, ceil_div, equal, maximum, select
from resize_core.region import Concatenation, Padding, Reduction, Region

# A store waits for its cache line, and the hardware's own prefetch stops at each page.
_PREFETCH_BYTES = 4096

_Take = Callable[[Position, Quantity, Value], None]


@dataclass(frozen=True)
class _Captures:
    """Everything that holds run-time values, which a kernel has to be handed as arguments."""

    region: Region
    layouts: tuple[Layout, ...]
    grid: Grid
    output: View


def emit(design: Design, source: Callable[[int], Tensor], resolve: Resolver) -> Tensor:
    region, layouts = resolve((design.region, tuple(each.layout for each in design.schedules)))
    layout, element = layouts[-1], stored_type(_stored(region).element)
    passes = region.shape[0] if isinstance(region.ending, Reduction) else 1
    planes = layout.out_planes // maximum(passes, 1)
    grid = Grid.of(layout, design.schedules[-1].tiling, planes, _shares(design, passes))
    into, start = _with_other_parts(region, source)
    shape = into.shape if into else result_shape(region)

    numbers = sorted({view.source for each in _expressions(region) for view in leaves(each, View)})
    tables = [
        t for each in zip(design.schedules, layouts, strict=True) for t in nests.tables(*each)
    ]

    def body(workgroup: Workgroup, inside: _Captures) -> None:
        inputs = dict(zip(numbers, workgroup.inputs, strict=False))
        padding, extra = inside.region.ending, workgroup.number - inside.grid.size

        def run() -> None:
            _Kernel(design, inside, workgroup, inputs, workgroup.inputs[len(numbers) :]).emit()

        if isinstance(padding, Padding):
            place = (
                inside.output.shape,
                inside.layouts[-1],
                extra,
                design.schedules[0].machine.lanes(),
            )
            branch(extra < 0, run, partial(borders.fill, padding, *place, inputs, workgroup.output))
        else:
            run()

    workgroups = grid.size + borders.WORKGROUPS * isinstance(region.ending, Padding)
    captures = _Captures(region, layouts, grid, output_view(region, shape, start))
    return dispatch(
        [*map(source, numbers), *tables], shape, element, workgroups, captures, body, into
    )


def _stored(region: Region) -> Expression:
    return region.ending.after if isinstance(region.ending, Reduction) else region.body


def _expressions(region: Region) -> list[Expression]:
    return [region.body, _stored(region), *(term.source for term in region.terms)]


def _shares(design: Design, passes: Quantity) -> Shares:
    last, term = design.schedules[-1], design.region.terms[-1]
    return Shares(
        nests.caches_rows(last),
        nests.block_rows(last),
        design.band and design.band[0],
        SourceCosts.of(term, last.layout).shared_planes,
        passes,
    )


def _with_other_parts(
    region: Region, source: Callable[[int], Tensor]
) -> tuple[Tensor | None, Quantity]:
    """For a concatenation: its result, all but the kernel's part of it, and where that starts."""
    if not isinstance(ending := region.ending, Concatenation):
        return None, 0
    parts = [None if number is None else source(number) for number in ending.parts]
    lengths = [(part or region).shape[ending.axis] for part in parts]
    shape = (*region.shape[: ending.axis], sum(lengths), *region.shape[ending.axis + 1 :])
    into = tensors.empty(shape, stored_type(region.body.element))
    for number, part in enumerate(parts):
        into = tensors.inserted(part, into, ending.axis, sum(lengths[:number])) if part else into
    return into, sum(lengths[: ending.parts.index(None)])


class _Kernel:
    def __init__(
        self,
        design: Design,
        inside: _Captures,
        workgroup: Workgroup,
        inputs: dict[int, Buffer],
        tables: list[Buffer],
    ) -> None:
        region, layout, last = inside.region, inside.layouts[-1], design.schedules[-1]
        self._design, self._region, self._layout, self._inputs = design, region, layout, inputs
        number, self._rows, self._planes = inside.grid.place(workgroup.number, layout)
        self._outputs, self._stored_planes = (
            last.tiling.tile(layout, number).outputs,
            inside.grid.planes,
        )
        self._nests = []
        for term, schedule, own in zip(region.terms, design.schedules, inside.layouts, strict=True):
            formula = Formula(term.source, term.resize.in_shape, own, inputs)
            source, tile = (
                Source(formula, own, schedule.arithmetic),
                schedule.tiling.tile(own, number),
            )
            self._nests.append(nests.nest(schedule, own, tile, source, tables))
        self._bands = [Band(each.arithmetic.stored, *self._band) for each in design.schedules[:-1]]
        self._body = Formula(region.body, region.shape, layout, inputs)
        access = Access(inside.output, region.shape, layout, workgroup.output)
        self._rows_ahead = self._how_far_ahead(inside.grid)
        self._output = Output(access, self._ahead(access))

    def _ahead(self, access: Access) -> Quantity:
        in_row = _PREFETCH_BYTES * 8 // access.buffer.memory.element.width
        return select(equal(self._rows_ahead, 0), in_row, self._rows_ahead * access.row_stride)

    @property
    def _band(self) -> tuple[Span, Span, tuple[int, int]]:
        return self._rows, self._outputs, self._design.band or (0, 0)

    def _how_far_ahead(self, grid: Grid) -> Quantity:
        """Where rows are cut, or made in blocks, what the workgroup needs next is further down."""
        last = self._design.schedules[-1]
        if (height := nests.block_rows(last)) > 1:
            return height
        return select(equal(grid.tiles, 1), 0, ceil_div(_PREFETCH_BYTES // 4, last.tiling.widest))

    def emit(self) -> None:
        region = self._region
        if not isinstance(reduction := region.ending, Reduction):
            with loop(self._planes.start, self._planes.stop) as plane:
                self._make(plane, self._output.store)
            return
        contest, lanes = (
            Contest(reduction.best, *self._band),
            self._design.schedules[0].machine.lanes(),
        )
        after = Formula(reduction.after, region.shape, self._layout, self._inputs)
        (given,) = leaves(reduction.after, Given)
        with loop(self._planes.start, self._planes.stop) as plane:
            with loop(0, region.shape[0]) as channel:
                self._make(
                    channel * self._stored_planes + plane,
                    lambda at, offset, scores: contest.enter(channel, at[-1], offset, scores),
                )
            with loop(self._rows.start, self._rows.stop) as row:
                position = self._position(plane, row)

                def load(offset: Quantity, lanes: int) -> Value:
                    return after(
                        position, offset, lanes, {given: contest.winners(row, offset, lanes)}
                    )

                sweep(self._outputs, lanes, load, partial(self._output.store, position))

    def _position(self, plane: Quantity, row: Quantity) -> Position:
        return (*unravel(plane, tuple(each.out_length for each in self._layout.planes)), row)

    def _make(self, plane: Quantity, take: _Take) -> None:
        """One plane of the body. The last resize's vectors meet the others' as they are made."""
        *earlier, last = self._region.terms
        encoders = [each.arithmetic.encode for each in self._design.schedules]

        def keeping(band: Band, encode: Callable[[Value], Value], row: Quantity) -> Store:
            return lambda offset, vector: band.store(row, offset, encode(vector))

        for nest, band, encode in zip(self._nests, self._bands, encoders, strict=False):
            nest.emit(plane, self._rows, partial(keeping, band, encode))

        def finishing(row: Quantity) -> Store:
            position = self._position(plane, row)

            def store(offset: Quantity, vector: Value) -> None:
                lanes = vector.lanes or 1
                given: dict[Expression, Value] = {last: encoders[-1](vector)}
                for term, band in zip(earlier, self._bands, strict=True):
                    given[term] = band.load(row, offset, lanes)
                for access in self._body.accesses.values():
                    access.prefetch(position, offset, lanes, self._ahead(access))
                take(position, offset, self._body(position, offset, lanes, given))

            return store

        self._nests[-1].emit(plane, self._rows, finishing)
