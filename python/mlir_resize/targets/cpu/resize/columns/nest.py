"""The loops: blend `height` rows, transpose them into columns, resample those, and transpose back.

for each block of `height` output rows:
    for each batch of outputs along the row:
        for each output pixel:
            if its window is not among the columns: refill them from there
            sum its taps
        transpose the batch, and hand its rows to the sink
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

from mlir_resize.builder.control import Variable, branch, loop, rarely
from mlir_resize.builder.value import Value, index
from mlir_resize.builder.vectors import Buffer, bitcast, joined, part, transposed_quads
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.frame.access import Position
from mlir_resize.targets.cpu.frame.sweep import Load, Span, Store, sweep
from mlir_resize.targets.cpu.frame.tiles import STACK_BYTES
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.cpu.resize.columns.arithmetic import ColumnArithmetic, accumulate
from mlir_resize.targets.cpu.resize.layout import RowLayout
from mlir_resize.targets.cpu.resize.records import Records, TapRecord
from mlir_resize.targets.cpu.resize.source import InputRows
from mlir_resize.targets.cpu.resize.taps import Taps, blended
from resize_core.failure import MatchFailure
from resize_core.quantities import Quantity, ceil_div, certainly, maximum, minimum, select


@dataclass(frozen=True)
class BlockSizes:
    """The sizes of the column nest's buffers, in elements of one row."""

    height: int
    vector: int
    """Blended at once."""
    block: int
    """Transposed at once."""
    stage: int
    capacity: int
    """Held as columns."""
    batch: int

    @staticmethod
    def of(
        machine: Machine, sums: ColumnArithmetic, layout: RowLayout, stack_bytes: int
    ) -> "BlockSizes":
        height, pixels, channels = min(machine.lanes(), 8), sums.PIXELS, layout.channels
        vector = 4 * height * pixels
        # Where only the run tells how many taps there are, their loop is slow to start. Twice the
        # rows then share it, if their sums fit the registers and their columns the stack.
        has_room = sums.staged_bits == 8 and channels <= 4 and stack_bytes > STACK_BYTES * 2 // 3
        if height == 8 and has_room and layout.pixels.has_wide_run_time_filter:
            height = 16
        block = math.lcm(128 // sums.staged_bits, 2 * channels if pixels > 1 else 1)
        unit, stage_bytes = math.lcm(vector, block), sums.staged_bits * height // 8
        stage = unit * max(stack_bytes // costs.STAGE_SHARE // stage_bytes // unit, 1)
        unit, batch_bytes = (
            math.lcm(height * sums.OUTPUTS, channels),
            height * (4 + 4 // sums.OUTPUTS),
        )
        batch = unit * max(min(costs.BATCH_ELEMENTS, stack_bytes // 4 // batch_bytes) // unit, 1)
        left = stack_bytes - (stage + vector) * stage_bytes - batch * batch_bytes
        capacity = stage * (left * pixels // (4 * height) // stage)
        if capacity < 4 * costs.UNROLLED_TAPS * channels:
            raise MatchFailure("its columns do not fit a workgroup's stack")
        return BlockSizes(height, vector, block, stage, capacity, batch)


class ColumnNest:
    def __init__(
        self,
        sizes: BlockSizes,
        sums: ColumnArithmetic,
        layout: RowLayout,
        outputs: Span,
        source: InputRows,
        tables: tuple[Records | None, Records | None],
    ) -> None:
        """`tables` are those of the rows and of the pixels, where they are resized."""
        self._sums, self._layout, self._outputs, self._source = sums, layout, outputs, source
        self._across, self._along = tables
        self._sizes = sizes
        if self._along:
            height = sizes.height
            # The last vector of a row may start before the stage does.
            self._pitch = sizes.vector + sizes.stage
            self._stage = Buffer.on_stack(height * self._pitch, sums.staged)
            self._columns = Buffer.on_stack(height * sizes.capacity, sums.widened)
            self._results = Buffer.on_stack(height * sizes.batch, sums.lane)
            self._rows = Buffer.on_stack(height * sizes.batch, sums.working)

    def emit(self, plane: Quantity, rows: Span, target: Callable[[Quantity], Store]) -> None:
        axes, sizes = self._source.plane_taps(plane), self._sizes
        if self._along is None:
            with loop(rows.start, rows.stop) as row:
                load = self._blend(axes, row)
                sweep(self._outputs, sizes.vector // 2, load, target(row), 2)
            return
        channels, outputs = self._layout.channels, self._outputs
        start, stop, step = (n // channels for n in (outputs.start, outputs.stop, sizes.batch))
        end = self._along[maximum(stop, 1) - 1].last
        with loop(rows.start, rows.stop, sizes.height) as top:
            held = _ColumnWindow(
                partial(self._fill, axes, top, rows.stop - 1), end, self._pixels_held
            )
            with loop(start, stop, step, carrying=held.variables) as first:
                count = minimum(stop - first, step)
                with loop(0, count, carrying=held.variables) as place:
                    record = self._along[first + place]
                    self._resample(record, held, place)
                    if self._across is None:
                        self._fetch_ahead(axes, top + place % sizes.height, record.first)
                block = Span(top, minimum(top + sizes.height, rows.stop))
                self._flush(block, first * channels, count * channels, target)

    @property
    def _pixels_held(self) -> int:
        return self._sizes.capacity // self._layout.channels // 2 * 2

    def _fetch_ahead(self, axes: Sequence[Taps], row: Quantity, pixel: Quantity) -> None:
        """A refill is one burst of loads, so each output fetches a little of the next one."""
        sizes, layout = self._sizes, self._layout
        growth = layout.pixels.growth if layout.pixels.table else costs.TYPICAL_GROWTH
        count = math.ceil(sizes.height * layout.channels / growth)
        start = (*(taps.first for taps in axes), row)
        self._source.prefetch(
            start, pixel * layout.channels + sizes.capacity, min(count, sizes.stage)
        )

    def _blend(self, axes: Sequence[Taps], row: Quantity) -> Load:
        source, record = self._source, self._across[row] if self._across else None
        ahead = costs.COLUMN_BYTES_AHEAD * 8 // self._sums.element.bits

        def load(offset: Quantity, lanes: int) -> Value:
            def read(number: Quantity, plane: Position) -> Value:
                if record and lanes >= self._sizes.vector // 2:
                    source.prefetch((*plane, number), offset + ahead, lanes)
                return source.load((*plane, number), offset, lanes)

            def read_row(number: Quantity) -> Value:
                return blended(axes, partial(read, number if record else row), lanes)

            return self._sums.blend_rows(record, read_row, lanes)

        return load

    def _fill(self, axes: Sequence[Taps], top: Quantity, bottom: Quantity, pixels: Span) -> None:
        """Rows past `bottom` repeat it."""
        sizes, channels, width = self._sizes, self._layout.channels, self._layout.in_width
        # Taps of no weight may lie past the row, and get whatever the columns hold.
        start, stop = (minimum(each * channels, width) for each in (pixels.start, pixels.stop))

        def transpose(left: Quantity, right: Quantity, rows: Sequence[Load]) -> None:
            with loop(left, right, sizes.block) as offset:
                self._transpose_in(rows, offset, (offset - start) // self._sums.PIXELS)

        def row(lane: Quantity) -> Load:
            return self._blend(axes, minimum(top + lane, bottom))

        # Rows that need no blending need no stage either, short of their last, partial block.
        staged_from = start
        if self._across is None and not any(taps.sums for taps in axes):
            blocks = minimum(ceil_div(stop - start, sizes.block), (width - start) // sizes.block)
            staged_from = start + blocks * sizes.block
            transpose(start, staged_from, [row(lane) for lane in range(sizes.height)])
        with loop(staged_from, stop, sizes.stage) as left:
            right = minimum(left + sizes.stage, stop)
            with loop(0, sizes.height) as lane:
                self._stage_row(row(lane), lane, left, right)
            transpose(left, right, [partial(self._staged, n, left) for n in range(sizes.height)])

    def _stage_row(self, load: Load, lane: Quantity, left: Quantity, right: Quantity) -> None:
        sizes, width = self._sizes, self._layout.in_width
        origin = lane * self._pitch + sizes.vector - left

        def by(lanes: int) -> None:
            with loop(left, right, lanes) as offset:
                offset = minimum(offset, width - lanes)
                self._stage.store(origin + offset, load(offset, lanes))

        short = 4 * self._sums.PIXELS**2
        narrow = partial(branch, width >= short, partial(by, short), partial(by, 1))
        branch(width >= sizes.vector, partial(by, sizes.vector), narrow)

    def _staged(self, lane: int, left: Quantity, offset: Quantity, lanes: int) -> Value:
        return self._stage.load(lane * self._pitch + self._sizes.vector - left + offset, lanes)

    def _transpose_in(self, rows: Sequence[Load], offset: Quantity, slot: Quantity) -> None:
        sizes, sums, quad = self._sizes, self._sums, 128 // self._sums.staged_bits

        @cache
        def transposed(number: int) -> list[Value]:
            words = [bitcast(load(offset + number * quad, quad), sums.lane) for load in rows]
            return transposed_quads([joined(words[n::4]) for n in range(4)])

        for number in range(sizes.block // sums.PIXELS):
            column = sums.column(lambda n: transposed(n // 4)[n % 4], number, self._layout.channels)
            self._columns.store((slot + number) * sizes.height * sums.PIXELS, column)

    def _resample(self, record: TapRecord, held: "_ColumnWindow", place: Quantity) -> None:
        sums, channels, height = self._sums, self._layout.channels, self._sizes.height
        totals = [Variable(sums.start(record, height)) for _ in range(channels)]
        size = height * sums.PIXELS
        # A float's spare taps must stay inside its window, where no foreign Inf is.
        is_padded = sums.PIXELS > 1
        words = record.words if is_padded or record.is_unrolled else record.span

        def add_words(start: Quantity, count: Quantity) -> None:
            first = record.first + start * sums.PIXELS
            origin = (first - held.low.value) // sums.PIXELS

            def add(word: Quantity) -> None:
                is_spare = record.is_unrolled and not is_padded
                slot = origin + (minimum(word, record.last - first) if is_spare else word)
                weights = record.word(start + word)
                for channel, total in enumerate(totals):
                    column = self._columns.load((slot * channels + channel) * size, size)
                    total.value = sums.multiply_add(total.value, column, weights)

            accumulate(totals, count, add, unroll=2)

        most = self._pixels_held // sums.PIXELS
        # A window that is wider than the columns goes in pieces, of which this is the last.
        rest = 0 if certainly(record.words <= most) else (maximum(words, 1) - 1) // most * most

        def refill() -> None:
            with loop(0, rest + 1, most, carrying=[*totals, *held.variables]) as start:
                count = minimum(words - start, most)
                held.refill(record.first + start * sums.PIXELS, count * sums.PIXELS)
                add_words(start, select(start < rest, most, 0))

        is_missing = held.lacks(record.first, words * sums.PIXELS)
        branch(rarely(is_missing), refill, carrying=[*totals, *held.variables])
        add_words(rest, words - rest)
        for channel, total in enumerate(totals):
            slot = place * channels + channel
            self._results.store(slot * height, sums.finish(total.value, record))

    def _flush(
        self, rows: Span, start: Quantity, count: Quantity, target: Callable[[Quantity], Store]
    ) -> None:
        sizes, sums = self._sizes, self._sums
        height, packing = sizes.height, sums.OUTPUTS
        with loop(0, count, 4 * packing) as offset:
            columns = [
                self._results.load((offset + n) * height, height) for n in range(4 * packing)
            ]
            words = [sums.packed(columns[n * packing : (n + 1) * packing]) for n in range(4)]
            for number, vector in enumerate(transposed_quads(words)):
                for quad in range(0, height, 4):
                    piece = bitcast(part(vector, quad, 4), sums.working)
                    self._rows.store((quad + number) * sizes.batch + offset, piece)
        with loop(rows.start, rows.stop) as row:
            origin = (row - rows.start) * sizes.batch - start
            sweep(
                Span(start, start + count),
                height * packing,
                lambda at, lanes: self._rows.load(origin + at, lanes),
                target(row),
            )


class _ColumnWindow:
    """The input pixels from `low` up to `high` are among the columns."""

    def __init__(self, fill: Callable[[Span], None], end: Quantity, capacity: int) -> None:
        """`end` is the last pixel that the tile is likely to need."""
        self._fill, self._end, self._capacity = fill, end, capacity
        self.low, self._high = self.variables = Variable(index(0)), Variable(index(0))

    def lacks(self, first: Value, count: Quantity) -> Value:
        return (first < self.low.value) | (first + count > self._high.value)

    def refill(self, first: Value, count: Quantity) -> None:
        wanted = maximum(self._end + 1, first) + count
        self.low.value, self._high.value = first, minimum(first + self._capacity, wanted)
        self._fill(Span(first, self._high.value))
