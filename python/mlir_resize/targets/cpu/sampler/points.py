"""Samples one channel at a vector of points."""

from mlir_resize.builder.control import Variable, loop
from mlir_resize.builder.value import Value, int_type
from mlir_resize.builder.vectors import (
    Buffer,
    bitcast,
    filled,
    from_lanes,
    joined,
    lane,
    multiply_add,
    shuffle,
)
from mlir_resize.language import functions
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.sampler.table import TapTable
from mlir_resize.targets.sampling import masked
from resize_core.quantities import Quantity, clamp


def sampled(
    table: TapTable,
    plane: Buffer,
    later: Buffer | None,
    by_pairs: bool,
    point: Quantity,
    lanes: int,
) -> Value:
    """`by_pairs` promises that the two taps along the last axis lie side by side in memory.

    The same points of a `later` plane are fetched meanwhile or, without one, the rows below.
    """
    term, total = table.term, Variable(filled(0, lanes))
    by_pairs = by_pairs and lanes % 4 == 0

    def add(sample: Quantity, tap: Quantity, vector: Value) -> None:
        weights = table.weights(sample, tap, point, lanes)
        vector = masked(functions.loaded(vector, term.element), weights)
        total.value = multiply_add(vector, weights, total.value)

    with loop(0, term.points, carrying=[total]) as sample:
        if not table.has_one_offset:
            with loop(0, table.taps, carrying=[total]) as tap:
                offsets = [table.offset(sample, tap, point + n) for n in range(lanes)]
                add(sample, tap, from_lanes(list(map(plane.scalar, offsets))))
        else:
            offsets = [table.offset(sample, 0, point + n) for n in range(lanes)]
            below = table.distance(table.taps - 1)
            if later:
                later.prefetch(offsets[0], 1, False)
                later.prefetch(offsets[-1] + below, 1, False)
            else:
                rows = clamp(term.lengths[0] // costs.HEIGHT_PER_ROW_AHEAD, 2, costs.ROWS_AHEAD)
                plane.prefetch(offsets[0] + below * rows, 1, False)
            for tap in range(0, table.taps, 1 + by_pairs):
                row = plane.at(table.distance(tap))
                vectors = (
                    _pairs(row, offsets)
                    if by_pairs
                    else [from_lanes(list(map(row.scalar, offsets)))]
                )
                for n, vector in enumerate(vectors):
                    add(sample, tap + n, vector)
    return total.value


def _pairs(row: Buffer, offsets: list[Value]) -> list[Value]:
    """The element at each offset, and the one after it. No lane leaves its 128 bits."""
    element, lanes = row.memory.element, len(offsets)
    pairs = [row.load(offset, 2) for offset in offsets]
    if element.width == 16:
        words = [lane(bitcast(pair, int_type(32)), 0) for pair in pairs]
        halves = [bitcast(from_lanes(_half(words, n)), element) for n in (0, 1)]
    else:
        # As f64 scalars these pairs would need a flag of `iree-compile` to stay whole.
        halves = [joined(_half(pairs, n)) for n in (0, 1)]
    firsts = [n // 4 * 4 + n % 2 * 2 + n // 2 % 2 * lanes for n in range(lanes)]
    return [shuffle(halves[0], halves[1], [n + second for n in firsts]) for second in (0, 1)]


def _half(pairs: list[Value], number: int) -> list[Value]:
    return [pair for n, pair in enumerate(pairs) if n // 2 % 2 == number]
