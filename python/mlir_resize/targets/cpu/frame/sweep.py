"""Rows as loads and stores, and the loop that carries one to the other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from mlir_resize.builder.control import branch, loop
from mlir_resize.builder.value import Value
from mlir_resize.builder.vectors import Buffer, filled, interleaved
from mlir_resize.targets.cpu import costs
from resize_core.quantities import Quantity, is_int, minimum

T = TypeVar("T")
Load = Callable[[Quantity, int], Value]
"""Gives this many elements of a row, from an offset."""
Store = Callable[[Quantity, Value], None]
"""Puts elements into a row, at an offset."""


@dataclass(frozen=True)
class Span:
    start: Quantity
    stop: Quantity
    at_least: int = 0
    at_most: int = 0
    """Bounds on a tile's length, where that is known only at run time."""


def copy_transposed(
    rows: Sequence[Value], target: Buffer, first: Quantity, pitch: Quantity
) -> None:
    """Stores the columns of a square of vectors as the rows of `target` from `first` on."""
    for number, column in enumerate(interleaved(rows)):
        target.store((first + number) * pitch, column)


def clear(target: Buffer, lanes: int, start: Quantity, stop: Quantity) -> None:
    """Stores zeros in whole vectors, of which the last may pass `stop`."""
    with loop(start, stop, lanes) as offset:
        target.store(offset, filled(0, lanes))


def sweep(
    span: Span,
    lanes: int,
    load: Callable[[Quantity, int], T],
    store: Callable[[Quantity, T], None],
    unroll: int = costs.SWEEP_VECTORS,
) -> None:
    """Copies a span. The last vector overlaps its neighbour, and so ends on the edge."""
    start, stop, wide = span.start, span.stop, unroll * lanes

    def by(
        width: int, first: Quantity = start, last: Quantity = stop, divides: bool = False
    ) -> None:
        with loop(first, last, width) as offset:
            offset = offset if divides else minimum(offset, stop - width)
            store(offset, load(offset, width))

    if is_int(start) and is_int(stop):
        tail = stop - (stop - start) % wide
        if tail > start:
            by(wide, start, tail, divides=True)
        for offset in range(tail, stop, lanes):
            by(min(lanes, stop - start), offset, offset + 1)
    elif span.at_least >= lanes:
        # The widest step that fits the tile, and whose overlap wastes little.
        widths = range(min(wide, span.at_least // lanes * lanes), lanes, -lanes)
        by(next((w for w in widths if -span.at_least % w <= span.at_least // 6), lanes))
    else:
        rest = stop - (stop - start) % wide
        by(wide, start, rest, divides=True)
        branch(stop - start >= lanes, lambda: by(lanes, rest), lambda: by(1, divides=True))
