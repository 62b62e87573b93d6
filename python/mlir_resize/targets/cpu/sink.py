"""Where a kernel's rows go: into the output in memory, or into a band on the stack.

The last vector of a row overlaps its neighbour, so an element may arrive twice. So no sink adds
in place.
"""

from collections.abc import Callable

from mlir_resize.builder import pointwise
from mlir_resize.builder.control import branch
from mlir_resize.builder.value import Type, Value, coerce, float_type, int_type, vector_type
from mlir_resize.builder.vectors import Buffer
from mlir_resize.targets.cpu.access import Access, Position
from mlir_resize.targets.cpu.schedule import padded
from mlir_resize.targets.cpu.sweep import Span
from resize_core.expressions import Best
from resize_core.quantities import Quantity, equal, select


class Output:
    def __init__(self, access: Access, write_ahead: Quantity) -> None:
        self._access, self._write_ahead = access, write_ahead

    def store(self, position: Position, offset: Quantity, vector: Value) -> None:
        buffer, at = self._access.buffer, self._access.start(position) + offset
        buffer.prefetch(at + self._write_ahead, vector.lanes or 1, to_write=True)
        buffer.store(at, vector)


class Band:
    """One element for each that a workgroup makes of a plane."""

    def __init__(self, element: Type, rows: Span, outputs: Span, size: tuple[int, int]) -> None:
        self._pitch, self._top, self._left = padded(size[1]), rows.start, outputs.start
        self._buffer = Buffer.on_stack(size[0] * self._pitch, element)

    def _place(self, row: Quantity, offset: Quantity) -> Quantity:
        return (row - self._top) * self._pitch - self._left + offset

    def load(self, row: Quantity, offset: Quantity, lanes: int) -> Value:
        return self._buffer.load(self._place(row, offset), lanes)

    def store(self, row: Quantity, offset: Quantity, vector: Value) -> None:
        self._buffer.store(self._place(row, offset), vector)


class Contest:
    """Keeps the best score so far, and its channel. The scores themselves are never stored."""

    def __init__(self, best: Best, rows: Span, outputs: Span, size: tuple[int, int]) -> None:
        self._best, self._element = best, best.inner.element
        score = float_type() if self._element.is_float else int_type(32)
        self._scores = Band(score, rows, outputs, size)
        self._labels = Band(int_type(32), rows, outputs, size) if best.gives == "index" else None

    def enter(self, channel: Quantity, row: Quantity, offset: Quantity, vector: Value) -> None:
        score, lanes = pointwise.loaded(vector, self._element), vector.lanes or 1
        label = coerce(channel, vector_type(lanes, int_type(32)))

        def put(pick: Callable[[Value, Band], Value]) -> None:
            for band, value in ((self._scores, score), (self._labels, label)):
                if band:
                    band.store(row, offset, pick(value, band))

        def challenge() -> None:
            leader = self._scores.load(row, offset, lanes)
            wins = pointwise.wins(score, leader, self._best.beats, self._best.nan_wins)
            put(lambda value, band: select(wins, value, band.load(row, offset, lanes)))

        branch(equal(channel, 0), lambda: put(lambda value, _: value), challenge)

    def winners(self, row: Quantity, offset: Quantity, lanes: int) -> Value:
        """As they are stored."""
        vector = (self._labels or self._scores).load(row, offset, lanes)
        return pointwise.stored(vector, self._best.element)
