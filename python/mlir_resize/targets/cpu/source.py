"""Where a nest's rows come from: the ops before the resize, applied as their inputs are loaded."""

import math
from dataclasses import dataclass

from mlir_resize.builder.value import Value
from mlir_resize.targets.cpu.access import COSTS, Addressing, Position
from mlir_resize.targets.cpu.arithmetic import Arithmetic
from mlir_resize.targets.cpu.formula import Formula
from mlir_resize.targets.cpu.layout import Layout
from mlir_resize.targets.cpu.rows import Taps
from mlir_resize.targets.cpu.tiles import unravel
from resize_core.expressions import Apply, Resized, View, leaves
from resize_core.quantities import Quantity, ceil_div, known, maximum

_PREFETCH_BYTES = 2048


@dataclass(frozen=True)
class SourceCosts:
    """What planning has to know of a source. Costs are instructions for one vector."""

    load: float
    staged_load: float
    """A stage is filled in whole pixels, which a planar source can interleave with shuffles."""
    period: int
    """The elements of such a pixel."""
    shared_planes: int
    """How many planes lie interleaved in memory, and so are best made by one workgroup."""
    is_plain: bool

    @staticmethod
    def of(term: Resized, layout: Layout) -> "SourceCosts":
        views = [Addressing(v, term.resize.in_shape, layout) for v in leaves(term.source, View)]
        work = sum(1 for _ in leaves(term.source, Apply))
        return SourceCosts(
            work + sum(COSTS["gather" if each.kind == "planar" else each.kind] for each in views),
            work + sum(COSTS[each.kind] for each in views),
            math.lcm(*(each.period for each in views if each.kind == "planar")),
            max((known(each.along(1)) for each in views if each.kind == "strided"), default=1),
            isinstance(term.source, View) and term.source.is_whole,
        )


class Source:
    def __init__(self, formula: Formula, layout: Layout, arithmetic: Arithmetic) -> None:
        self._formula, self._layout, self._arithmetic = formula, layout, arithmetic

    def plane_taps(self, plane: Quantity) -> list[Taps]:
        """What one plane of the output reads."""
        extents = self._layout.planes
        return list(map(Taps, extents, unravel(plane, tuple(each.out_length for each in extents))))

    def load(
        self, row: Position, offset: Quantity, lanes: int, whole_pixels: bool = False
    ) -> Value:
        return self._arithmetic.decode(self._formula(row, offset, lanes, {}, whole_pixels))

    def prefetch(self, row: Position, offset: Quantity, lanes: int) -> None:
        for access in self._formula.accesses.values():
            access.prefetch(row, offset, lanes, 0)

    def prefetch_below(self, row: Position, offset: Quantity, lanes: int) -> None:
        """Fetches what the next row of the output will read here."""
        rows = self._layout.rows
        distance = ceil_div(rows.in_length, maximum(rows.out_length, 1))
        distance = math.ceil(1 / rows.growth) if rows.table else distance
        for view, access in self._formula.accesses.items():
            least = _PREFETCH_BYTES * 8 // max(view.element.bits, 8)
            access.prefetch(row, offset, lanes, maximum(access.row_stride * distance, least))
