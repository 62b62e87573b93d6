"""Where a kernel's rows go: encoded, into the output in memory."""

from mlir_resize.builder.value import Value
from mlir_resize.builder.vectors import Buffer
from mlir_resize.targets.cpu.arithmetic import Arithmetic
from mlir_resize.targets.cpu.layout import Layout
from mlir_resize.targets.cpu.sweep import Store
from resize_core.quantities import Quantity


class Sink:
    """The last vector of a row overlaps its neighbour, so an element may be stored twice."""

    def __init__(
        self, buffer: Buffer, layout: Layout, arithmetic: Arithmetic, write_ahead: Quantity
    ) -> None:
        self._buffer, self._layout, self._arithmetic = buffer, layout, arithmetic
        self._write_ahead = write_ahead

    def row(self, plane: Quantity, row: Quantity) -> Store:
        start = (plane * self._layout.rows.out_length + row) * self._layout.out_width

        def store(offset: Quantity, vector: Value) -> None:
            ahead = start + self._write_ahead + offset
            self._buffer.prefetch(ahead, vector.lanes or 1, to_write=True)
            self._buffer.store(start + offset, self._arithmetic.encode(vector))

        return store
