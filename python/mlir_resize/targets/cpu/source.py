"""Where a kernel's rows come from: the input in memory, decoded into working numbers."""

from mlir_resize.builder.value import Value
from mlir_resize.builder.vectors import Buffer
from mlir_resize.targets.cpu.arithmetic import Arithmetic
from mlir_resize.targets.cpu.layout import Layout
from mlir_resize.targets.cpu.rows import Taps
from mlir_resize.targets.cpu.tiles import unravel
from resize_core.quantities import Quantity, ceil_div, maximum

_PREFETCH_BYTES = 2048

Axes = list[tuple[Taps, Quantity]]
"""The taps along some outer axes, each with the distance in memory between its inputs."""


class Source:
    """A row is known by the offset of its first element."""

    def __init__(self, buffer: Buffer, layout: Layout, arithmetic: Arithmetic) -> None:
        self._buffer, self._layout, self._arithmetic = buffer, layout, arithmetic
        self.row_stride = layout.in_width
        rows_per_output = ceil_div(layout.rows.in_length, maximum(layout.rows.out_length, 1))
        least = _PREFETCH_BYTES * 8 // arithmetic.element.bits
        self.read_ahead = maximum(layout.in_width * rows_per_output, least)

    def plane_axes(self, plane: Quantity) -> Axes:
        """What one plane of the output reads."""
        extents = self._layout.planes
        positions = unravel(plane, tuple(extent.out_length for extent in extents))
        axes, stride = [], self._layout.rows.in_length * self.row_stride
        for extent, position in zip(extents[::-1], positions[::-1], strict=True):
            axes.append((Taps(extent, position), stride))
            stride = stride * extent.in_length
        return axes[::-1]

    def row_start(self, row: Quantity) -> Quantity:
        return row * self.row_stride

    def load(self, row: Quantity, offset: Quantity, lanes: int) -> Value:
        return self._arithmetic.decode(self._buffer.load(row + offset, lanes))

    def prefetch(self, row: Quantity, offset: Quantity, lanes: int) -> None:
        self._buffer.prefetch(row + offset, lanes, to_write=False)
