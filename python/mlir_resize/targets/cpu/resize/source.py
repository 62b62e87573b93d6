"""The rows that a nest reads: the resize's source, in the nest's arithmetic."""

import math

from mlir_resize.builder.value import Value
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.frame.access import Position
from mlir_resize.targets.cpu.frame.source import Source
from mlir_resize.targets.cpu.frame.tiles import unravel
from mlir_resize.targets.cpu.resize.arithmetic import Arithmetic
from mlir_resize.targets.cpu.resize.layout import RowLayout
from mlir_resize.targets.cpu.resize.taps import Taps, taps_of
from resize_core.quantities import Quantity, ceil_div, maximum


class InputRows:
    def __init__(self, source: Source, layout: RowLayout, arithmetic: Arithmetic) -> None:
        self._source, self._layout, self._arithmetic = source, layout, arithmetic
        self.prefetch = source.prefetch

    def plane_taps(self, plane: Quantity) -> list[Taps]:
        """What one plane of the output reads."""
        extents = self._layout.planes
        return list(
            map(taps_of, extents, unravel(plane, tuple(each.out_length for each in extents)))
        )

    def load(
        self, row: Position, offset: Quantity, lanes: int, whole_pixels: bool = False
    ) -> Value:
        return self._arithmetic.decode(self._source.load(row, offset, lanes, {}, whole_pixels))

    def prefetch_below(self, row: Position, offset: Quantity, lanes: int) -> None:
        """Fetches what the next row of the output will read here."""
        rows = self._layout.rows
        distance = ceil_div(rows.in_length, maximum(rows.out_length, 1))
        distance = math.ceil(1 / rows.growth) if rows.table else distance
        for view, access in self._source.accesses.items():
            least = costs.INPUT_BYTES_AHEAD * 8 // max(view.element.bits, 8)
            access.prefetch(row, offset, lanes, maximum(access.row_stride * distance, least))
