"""A workgroup's tile of the output, and loops that carry it."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from mlir_resize.builder import control
from mlir_resize.builder.control import Variable
from mlir_resize.builder.value import Value
from resize_core.arithmetic import Quantity, is_known, minimum

Load = Callable[[Quantity, int], Value]
"""Gives this many elements of a row, from an offset."""
Store = Callable[[Quantity, Value], None]
"""Puts elements into a row, at an offset."""

# Vectors per iteration of a sweep: enough independent sums to hide their latency.
_UNROLL = 4


@dataclass(frozen=True)
class Span:
    """A range of a row."""

    start: Quantity
    stop: Quantity
    at_least: int = 0
    """A bound on its length, where that is known only at run time."""


@dataclass(frozen=True)
class Workspace:
    tile: Variable
    lanes: int

    def loop(
        self, start: Quantity, stop: Quantity, step: Quantity = 1, also: Sequence[Variable] = ()
    ) -> AbstractContextManager[Quantity]:
        return control.loop(start, stop, step, [self.tile, *also])

    def branch(
        self,
        condition: Quantity,
        if_true: Callable[[], None],
        if_false: Callable[[], None] = lambda: None,
    ) -> None:
        control.branch(condition, if_true, if_false, [self.tile])

    def copy(self, span: Span, load: Load, store: Store) -> None:
        """Sweeps a span with vectors. The last one overlaps its neighbour and ends on the edge."""
        lanes, start, stop = self.lanes, span.start, span.stop

        def sweep(first: Quantity, last: Quantity, width: int, overlaps: bool = True) -> None:
            with self.loop(first, last, width) as offset:
                offset = minimum(offset, stop - width) if overlaps else offset
                store(offset, load(offset, width))

        if is_known(start, stop):
            wide = _UNROLL * lanes
            tail = stop - (stop - start) % wide
            if tail > start:
                sweep(start, tail, wide, overlaps=False)
            for offset in range(tail, stop, lanes):
                sweep(offset, offset + 1, min(lanes, stop - start))
        elif span.at_least >= 4 * _UNROLL * lanes:
            sweep(start, stop, _UNROLL * lanes)
        elif span.at_least >= lanes:
            sweep(start, stop, lanes)
        else:
            self.branch(
                stop - start >= lanes,
                lambda: sweep(start, stop, lanes),
                lambda: sweep(start, stop, 1, overlaps=False),
            )
