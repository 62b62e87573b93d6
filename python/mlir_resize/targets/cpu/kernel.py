"""The loops of a kernel: over a workgroup's planes and rows, around one row form."""

import math
from functools import partial

from mlir_resize.builder.control import Variable, loop
from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import Value, constant, index, vector_type
from mlir_resize.targets.cpu.dispatch import Workgroup, dispatch
from mlir_resize.targets.cpu.elements import Codec
from mlir_resize.targets.cpu.layout import Layout
from mlir_resize.targets.cpu.rows import Taps, blended
from mlir_resize.targets.cpu.schedule import Schedule, padded
from mlir_resize.targets.cpu.sweep import Load, Span, Store, sweep
from mlir_resize.targets.cpu.tiles import Grid, unravel
from mlir_resize.targets.cpu.vectors import Buffer
from mlir_resize.targets.plan import Resolver, Steps
from resize_core.arithmetic import Quantity, ceil_div, equal, maximum, select
from resize_core.spec import Resize
from resize_core.steps import needs_rounding_between

# A store waits for its cache line, and the hardware's own prefetch stops at each page.
_PREFETCH_BYTES = 4096
_MAX_PREFETCH = 256

_Axes = list[tuple[Taps, Quantity]]


def emit(schedule: Schedule, resize: Resize, steps: Steps, x: Tensor, resolve: Resolver) -> Tensor:
    layout, resize = resolve((schedule.layout, resize))
    grid = Grid.of(layout, schedule.tiling)
    codec = Codec(resize.element, sums=not all(step.is_selection for step in steps))
    rounds = needs_rounding_between(resize, steps)

    def body(workgroup: Workgroup, inside: tuple[Layout, Grid]) -> None:
        _Kernel(schedule, codec, rounds, workgroup, *inside).emit()

    return dispatch(x, resize.out_shape, codec.stored, grid.size, (layout, grid), body)


class _Kernel:
    def __init__(
        self,
        schedule: Schedule,
        codec: Codec,
        rounds: bool,
        workgroup: Workgroup,
        layout: Layout,
        grid: Grid,
    ) -> None:
        form, tiling = schedule.form, schedule.tiling
        self._layout, self._workgroup, self._codec, self._rounds = layout, workgroup, codec, rounds
        self._lanes, self._reads_stored = schedule.lanes, form.reads_stored
        number, self._rows, self._planes = grid.place(workgroup.number, layout)
        self._tile = tiling.tile(layout, number)

        # Where rows are cut, what comes next for this workgroup is a row further down.
        ahead = _PREFETCH_BYTES * 8 // codec.element.bits
        rows_down = layout.out_width * ceil_div(ahead, tiling.widest)
        self._write_ahead = select(equal(grid.tiles, 1), ahead, rows_down)
        rows_per_output = ceil_div(layout.rows.in_length, maximum(layout.rows.out_length, 1))
        self._read_ahead = maximum(layout.in_width * rows_per_output, ahead // 2)

        self._stage = self._new_stage(schedule) if schedule.order.stages else None
        self._cache, self._cached_width = None, padded(tiling.widest)
        if schedule.order.caches_rows:
            self._cache = Buffer.on_stack(layout.rows.taps * self._cached_width, codec.working)
        self._resample = form.prepare(layout, self._tile)

    def _new_stage(self, schedule: Schedule) -> Buffer:
        element = self._codec.stored if self._reads_stored else self._codec.working
        length = padded(schedule.tiling.widest_input + schedule.form.overrun)
        stage = Buffer.on_stack(length, element)
        if schedule.form.overrun:
            # What is read past a row gets a weight of zero, and must not be a NaN.
            sweep(
                Span(0, length),
                self._lanes,
                lambda _, n: constant(0, vector_type(n, element)),
                stage.store,
            )
        return stage

    def emit(self) -> None:
        with loop(self._planes.start, self._planes.stop) as plane:
            (self._blend_first if self._cache is None else self._cache_rows)(plane)

    def _blend_first(self, plane: Quantity) -> None:
        axes = self._plane_axes(plane)
        with loop(self._rows.start, self._rows.stop) as row:
            rows = Taps(self._layout.rows, row), self._layout.in_width
            self._resample(self._source([*axes, rows]), self._target(plane, row))

    def _cache_rows(self, plane: Quantity) -> None:
        """Input row `r` is kept in slot `r % taps`. Those from `low` up to `high` are there."""
        axes, layout = self._plane_axes(plane), self._layout
        low, high = Variable(index(0)), Variable(index(0))
        with loop(self._rows.start, self._rows.stop, carrying=[low, high]) as row:
            taps = Taps(layout.rows, row)
            continues = (taps.first >= low.value) & (taps.first <= high.value)
            missing = select(continues, high.value, taps.first)
            with loop(missing, taps.last + 1) as source:
                self._resample(
                    self._source(axes, source * layout.in_width), self._keep(source, axes)
                )
            high.value = maximum(missing, taps.last + 1)
            oldest = select(continues, low.value, taps.first)
            low.value = maximum(oldest, high.value - layout.rows.taps)
            recall = partial(self._recall, taps)
            sweep(self._tile.outputs, self._lanes, recall, self._target(plane, row))

    def _slot(self, row: Quantity) -> Quantity:
        return row % self._layout.rows.taps * self._cached_width - self._tile.outputs.start

    def _keep(self, row: Quantity, axes: _Axes) -> Store:
        cache, slot, layout = self._cache, self._slot(row), self._layout
        assert cache is not None

        def store(offset: Quantity, vector: Value) -> None:
            if self._stage is not None:
                # Staging is one burst of loads, so the next row is fetched while the form works.
                below = sum(
                    (taps.first * stride for taps, stride in axes), (row + 1) * layout.in_width
                )
                count = math.ceil((vector.lanes or 1) / layout.pixels.growth)
                at = below + offset * layout.in_width // layout.out_width
                self._workgroup.input.prefetch(at, min(count, _MAX_PREFETCH), to_write=False)
            cache.store(slot + offset, self._between_passes(vector))

        return store

    def _recall(self, taps: Taps, offset: Quantity, lanes: int) -> Value:
        cache = self._cache
        assert cache is not None
        return taps.blend(lambda row: cache.load(self._slot(row) + offset, lanes), lanes)

    def _plane_axes(self, plane: Quantity) -> _Axes:
        extents = self._layout.planes
        positions = unravel(plane, tuple(extent.out_length for extent in extents))
        axes, stride = [], self._layout.rows.in_length * self._layout.in_width
        for extent, position in zip(extents[::-1], positions[::-1], strict=True):
            axes.append((Taps(extent, position), stride))
            stride = stride * extent.in_length
        return axes[::-1]

    def _source(self, axes: _Axes, start: Quantity = 0) -> Load:
        """The row that the form reads."""
        source = self._workgroup.input

        def load(offset: Quantity, lanes: int) -> Value:
            def read(row: Quantity) -> Value:
                if lanes > 1 and (self._stage is None or self._cache is None):
                    source.prefetch(row + self._read_ahead + offset, lanes, to_write=False)
                vector = source.load(row + offset, lanes)
                return vector if self._reads_stored else self._codec.decode(vector)

            return blended(axes, read, lanes, self._between_passes, start)

        stage, span = self._stage, self._tile.inputs
        if stage is None:
            return load
        lanes = self._lanes * (4 if self._reads_stored else 1)
        sweep(span, lanes, load, lambda at, vector: stage.store(at - span.start, vector))
        return lambda offset, lanes: stage.load(offset - span.start, lanes)

    def _target(self, plane: Quantity, row: Quantity) -> Store:
        output = self._workgroup.output
        start = (plane * self._layout.rows.out_length + row) * self._layout.out_width

        def store(offset: Quantity, vector: Value) -> None:
            output.prefetch(start + self._write_ahead + offset, vector.lanes or 1, to_write=True)
            output.store(start + offset, self._codec.encode(vector))

        return store

    def _between_passes(self, vector: Value) -> Value:
        return self._codec.decode(self._codec.encode(vector)) if self._rounds else vector
