"""The loops of a kernel: over a workgroup's planes and rows, around one row form."""

import math
from functools import partial

from mlir_resize.builder.control import Variable
from mlir_resize.builder.elements import narrow, widen
from mlir_resize.builder.tensors import Tensor, empty
from mlir_resize.builder.value import Value, constant, index, scalar_type, vector_type
from mlir_resize.targets.cpu import vectors
from mlir_resize.targets.cpu.choose import lanes_for
from mlir_resize.targets.cpu.dispatch import Workgroup, dispatch, reshaped
from mlir_resize.targets.cpu.layout import Layout
from mlir_resize.targets.cpu.rows import Taps, blended
from mlir_resize.targets.cpu.schedule import Schedule, padded
from mlir_resize.targets.cpu.tiles import Grid, unravel
from mlir_resize.targets.cpu.vectors import Scratch
from mlir_resize.targets.cpu.workspace import Load, Span, Store, Workspace
from mlir_resize.targets.linalg.crop import fill_outside
from mlir_resize.targets.plan import Steps
from resize_core.arithmetic import Quantity, maximum, select
from resize_core.spec import Resize
from resize_core.steps import needs_rounding_between

_Axes = list[tuple[Taps, Quantity]]


def emit(schedule: Schedule, resize: Resize, steps: Steps, x: Tensor) -> Tensor:
    layout = Layout.of(resize, steps, schedule.lanes)
    grid = Grid.of(layout, schedule.tiling)

    def body(workgroup: Workgroup, inside: tuple[Layout, Grid]) -> tuple[Tensor, list[Quantity]]:
        return _Kernel(schedule, resize, steps, workgroup, *inside).emit()

    flat = reshaped(x, [math.prod(x.shape)])
    shape = layout.out_planes, layout.rows.out_length, layout.out_width
    result = dispatch(flat, shape, grid.size, (layout, grid), body)
    return fill_outside(resize, reshaped(result, resize.out_shape))


class _Kernel:
    def __init__(
        self,
        schedule: Schedule,
        resize: Resize,
        steps: Steps,
        workgroup: Workgroup,
        layout: Layout,
        grid: Grid,
    ) -> None:
        self._layout, self._input, self._element = layout, workgroup.input, resize.element
        self._sums = not all(step.is_selection for step in steps)
        self._rounds = needs_rounding_between(resize, steps)
        number, self._rows, self._planes = grid.place(workgroup.number, layout)
        self._tile = schedule.tiling.tile(layout, number)
        self._spans = self._planes, self._rows, self._tile.outputs
        self._result = empty([span.stop - span.start for span in self._spans], self._input.element)
        lanes = lanes_for(resize, steps, schedule.lanes)
        self._workspace = Workspace(Variable(self._result.value), lanes)

        working = scalar_type("f32") if self._sums else self._input.element
        self._stage = self._cache = None
        if schedule.stages:
            length = padded(schedule.tiling.widest_input + schedule.form.overrun)
            self._stage = Scratch.of(length, working)
            if schedule.form.overrun:
                self._workspace.copy(
                    Span(0, length), lambda _, n: constant(0, vector_type(n, working)), self._stage.store
                )
        self._cached_width = padded(schedule.tiling.widest)
        if schedule.caches_rows:
            self._cache = Scratch.of(layout.rows.taps * self._cached_width, working)
        self._resample = schedule.form.prepare(self._workspace, layout, self._tile.outputs)

    def emit(self) -> tuple[Tensor, list[Quantity]]:
        with self._workspace.loop(self._planes.start, self._planes.stop) as plane:
            (self._blend_first if self._cache is None else self._cache_rows)(plane)
        tile = Tensor(self._workspace.tile.value, self._result.shape)
        return tile, [span.start for span in self._spans]

    def _blend_first(self, plane: Quantity) -> None:
        axes = self._plane_axes(plane)
        with self._workspace.loop(self._rows.start, self._rows.stop) as row:
            rows = Taps(self._layout.rows, row), self._layout.in_width
            self._resample(self._source([*axes, rows]), partial(self._write, plane, row))

    def _cache_rows(self, plane: Quantity) -> None:
        """Input row `r` is kept in slot `r % taps`. Those from `low` up to `high` are there."""
        axes, layout, workspace = self._plane_axes(plane), self._layout, self._workspace
        low, high = Variable(index(0)), Variable(index(0))
        with workspace.loop(self._rows.start, self._rows.stop, also=[low, high]) as row:
            taps = Taps(layout.rows, row)
            continues = (taps.first >= low.value) & (taps.first <= high.value)
            missing = select(continues, high.value, taps.first)
            with workspace.loop(missing, taps.last + 1) as source:
                self._resample(self._source(axes, source * layout.in_width), self._keep(source))
            high.value = maximum(missing, taps.last + 1)
            low.value = maximum(select(continues, low.value, taps.first), high.value - layout.rows.taps)
            workspace.copy(self._tile.outputs, partial(self._recall, taps), partial(self._write, plane, row))

    def _slot(self, row: Quantity) -> Quantity:
        return row % self._layout.rows.taps * self._cached_width - self._tile.outputs.start

    def _keep(self, row: Quantity) -> Store:
        cache, slot = self._cache, self._slot(row)
        assert cache is not None
        return lambda offset, vector: cache.store(slot + offset, self._between_passes(vector))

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

        def load(offset: Quantity, lanes: int) -> Value:
            def read(row: Quantity) -> Value:
                vector = vectors.read(self._input, [row + offset], lanes)
                return widen(vector, self._element) if self._sums else vector

            return blended(axes, read, lanes, self._between_passes, start)

        stage, span = self._stage, self._tile.inputs
        if stage is None:
            return load
        self._workspace.copy(span, load, lambda at, vector: stage.store(at - span.start, vector))
        return lambda offset, lanes: stage.load(offset - span.start, lanes)

    def _between_passes(self, vector: Value) -> Value:
        return widen(narrow(vector, self._element), self._element) if self._rounds else vector

    def _write(self, plane: Quantity, row: Quantity, offset: Quantity, vector: Value) -> None:
        position = [at - span.start for at, span in zip((plane, row, offset), self._spans, strict=True)]
        tile = self._workspace.tile
        tile.value = vectors.written(narrow(vector, self._element), tile.value, position)
