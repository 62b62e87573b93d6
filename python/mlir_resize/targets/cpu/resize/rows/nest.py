"""The schedule of the row nest, and its loops."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from mlir_resize.builder.control import Variable, loop
from mlir_resize.builder.value import Value, constant, index, vector_type
from mlir_resize.builder.vectors import Buffer
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.frame.access import Position
from mlir_resize.targets.cpu.frame.sweep import Load, Span, Store, sweep
from mlir_resize.targets.cpu.frame.tiles import padded
from mlir_resize.targets.cpu.resize.layout import RowLayout
from mlir_resize.targets.cpu.resize.records import Format, Records
from mlir_resize.targets.cpu.resize.rows.forms import RowForm
from mlir_resize.targets.cpu.resize.schedule import Nest, Schedule
from mlir_resize.targets.cpu.resize.source import InputRows
from mlir_resize.targets.cpu.resize.taps import Taps, blended, taps_of
from mlir_resize.targets.cpu.resize.tiles import Tile
from resize_core.quantities import Quantity, is_int, maximum, select
from resize_core.steps import Step


@dataclass(frozen=True)
class Order:
    caches_rows: bool
    """Each input row is resampled once, and kept for the output rows that share it.

    Otherwise rows are blended first, and each output row is resampled.
    """
    stages: bool
    """What the form reads is made once, on the stack, and not at each load."""


@dataclass(frozen=True)
class RowSchedule(Schedule):
    form: RowForm
    order: Order
    lanes: int
    period: int
    """A stage is filled this many elements at a time, or a multiple."""

    def __str__(self) -> str:
        order = "cached rows" if self.order.caches_rows else "rows blended first"
        return ", ".join([self.form.name, order, *["staged"] * self.order.stages])

    @property
    def caches_rows(self) -> bool:
        return self.order.caches_rows

    stores_in_bursts = caches_rows

    def recorded(self, layout: RowLayout) -> dict[str, tuple[Step, Format]]:
        rows = layout.rows.step
        return {"rows": (rows, Format())} if rows and not (rows.table or rows.is_selection) else {}

    def nest(
        self, layout: RowLayout, tile: Tile, rows: InputRows, records: Mapping[str, Records]
    ) -> Nest:
        return RowNest(self, layout, tile, rows, records.get("rows"))


class RowNest:
    def __init__(
        self,
        schedule: RowSchedule,
        layout: RowLayout,
        tile: Tile,
        source: InputRows,
        records: Records | None,
    ) -> None:
        self._schedule, self._layout, self._tile = schedule, layout, tile
        self._source, self._arithmetic = source, schedule.arithmetic
        self._records, self._inputs_per_256 = records, round(256 / layout.pixels.growth)
        self._stage = self._new_stage() if schedule.order.stages else None
        self._cache, self._cached_width = None, padded(schedule.tiling.widest)
        if schedule.order.caches_rows:
            length = layout.rows.taps * self._cached_width
            self._cache = Buffer.on_stack(length, self._arithmetic.working)
        self._resample = schedule.form.prepare(layout, tile)

    def _new_stage(self) -> Buffer:
        schedule, form = self._schedule, self._schedule.form
        element = self._arithmetic.working
        length = padded(schedule.tiling.widest_input + form.overrun)
        stage = Buffer.on_stack(length, element)
        if form.overrun:
            # What is read past a row gets a weight of zero, and must not be a NaN.
            sweep(
                Span(0, length),
                schedule.lanes,
                lambda _, n: constant(0, vector_type(n, element)),
                stage.store,
            )
        return stage

    def emit(self, plane: Quantity, rows: Span, target: Callable[[Quantity], Store]) -> None:
        axes = self._source.plane_taps(plane)
        if self._cache is not None:
            self._cache_rows(self._cache, axes, rows, target)
            return
        with loop(rows.start, rows.stop) as row:
            taps = taps_of(self._layout.rows, row, self._records)
            self._resample(self._row([*axes, taps]), target(row))

    def _cache_rows(
        self, cache: Buffer, axes: Sequence[Taps], rows: Span, target: Callable[[Quantity], Store]
    ) -> None:
        """Input row `r` is kept in slot `r % taps`. Those from `low` up to `high` are there."""
        low, high = Variable(index(0)), Variable(index(0))
        with loop(rows.start, rows.stop, carrying=[low, high]) as row:
            taps = taps_of(self._layout.rows, row, self._records)
            continues = (taps.first >= low.value) & (taps.first <= high.value)
            missing = index(select(continues, high.value, taps.first))
            with loop(missing, taps.last + 1) as source:
                load = self._row(axes, source)
                self._resample(load, self._keep(cache, source, axes))
            high.value = maximum(missing, taps.last + 1)
            oldest = index(select(continues, low.value, taps.first))
            low.value = maximum(oldest, high.value - self._layout.rows.taps)
            recall = partial(self._recall, cache, taps)
            sweep(self._tile.outputs, self._schedule.lanes, recall, target(row))

    def _slot(self, row: Quantity) -> Quantity:
        return row % self._layout.rows.taps * self._cached_width - self._tile.outputs.start

    def _keep(self, cache: Buffer, row: Quantity, axes: Sequence[Taps]) -> Store:
        slot, layout, source = self._slot(row), self._layout, self._source

        def store(offset: Quantity, vector: Value) -> None:
            if self._stage is not None:
                # Staging is one burst of loads, so the next row is fetched while the form works.
                below = (*(taps.first for taps in axes), row + 1)
                count = min(
                    math.ceil((vector.lanes or 1) / layout.pixels.growth), costs.MOST_PREFETCHED
                )
                source.prefetch(below, self._input_at(offset), count)
            cache.store(slot + offset, self._arithmetic.between_passes(vector))

        return store

    def _input_at(self, offset: Quantity) -> Quantity:
        """Roughly where in the row an output reads."""
        outputs, inputs = self._tile.outputs, self._tile.inputs
        return inputs.start + (offset - outputs.start) * self._inputs_per_256 // 256

    def _recall(self, cache: Buffer, taps: Taps, offset: Quantity, lanes: int) -> Value:
        return taps.blend(lambda row: cache.load(self._slot(row) + offset, lanes), lanes)

    def _row(self, axes: Sequence[Taps], *row: Quantity) -> Load:
        """The row that the form reads: a blend of the source's rows along `axes`, at `row`."""
        source, lines = self._source, set[int]()

        def load(offset: Quantity, lanes: int) -> Value:
            # Straight-line code loads from one cache line several times.
            line = offset * self._arithmetic.element.bits // 512 if is_int(offset) else None
            is_new_line = line not in lines or lanes > self._schedule.lanes
            lines.update([] if line is None else [line])

            def read(position: Position) -> Value:
                if is_new_line and lanes > 1 and (self._stage is None or self._cache is None):
                    source.prefetch_below((*position, *row), offset, lanes)
                return source.load((*position, *row), offset, lanes, self._stage is not None)

            return blended(axes, read, lanes, self._arithmetic.between_passes)

        stage, span = self._stage, self._tile.inputs
        if stage is None:
            return load
        lanes = self._schedule.lanes * self._schedule.period
        sweep(
            span,
            lanes,
            load,
            lambda at, vector: stage.store(at - span.start, vector),
            4 // self._schedule.period or 1,
        )
        return lambda offset, lanes: stage.load(offset - span.start, lanes)
