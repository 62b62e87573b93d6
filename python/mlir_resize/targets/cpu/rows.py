"""Blends whole rows: the axes other than the innermost, applied with contiguous loads."""

from collections.abc import Callable, Sequence

import numpy as np

from mlir_resize.builder.control import Variable, loop
from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import (
    Type,
    Value,
    constant,
    float_type,
    vector_type,
)
from mlir_resize.targets.cpu.layout import MAX_UNROLLED_TAPS, Extent
from mlir_resize.targets.cpu.records import Records
from resize_core.quantities import Quantity, equal, known, minimum, select
from resize_core.tables import Array
from resize_core.windows import normalised


def entry(array: Array, *position: Quantity) -> Quantity:
    """Looks up a constant table of whole numbers."""
    if all(isinstance(each, int) for each in position):
        return int(array[tuple(map(known, position))])
    return Tensor.of(array.astype(np.int32))[position].to_index()


class Taps:
    """The inputs, from `first` to `last`, that one output of an extent reads."""

    def __init__(self, extent: Extent, output: Quantity, records: Records | None = None) -> None:
        """Without `records`, a dynamic extent works its taps out on the spot."""
        step, table = extent.step, extent.table
        self.sums = bool(step and not step.is_selection)
        self._has_empty_rows = bool(table and table.has_empty_rows)
        # Either every tap is listed, or a loop asks for each in turn.
        self._listed: list[tuple[Quantity, Quantity]] = []
        self._count: Quantity = 1
        self._tap: Callable[[Quantity], tuple[Quantity, Quantity]]
        is_listed = extent.taps <= MAX_UNROLLED_TAPS
        if step is None:
            self.first = self.last = output
        elif records:
            record = records[output]
            self.first, self.last = record.first, record.last
            self._tap = lambda tap: (self.first + tap, record.weight(tap))
            self._count = self.last - self.first + 1
            if is_listed:
                taps = map(self._tap, range(extent.taps))
                self._listed = [(minimum(index, self.last), weight) for index, weight in taps]
        elif table:
            weights = table.weights.astype(np.float32)
            self.first, self.last = entry(table.first, output), entry(table.last, output)
            self._tap = lambda tap: (self.first + tap, Tensor.of(weights)[output, tap])
            if is_listed and self.sums:
                taps = map(self._tap, range(table.taps))
                self._listed = [(minimum(index, self.last), weight) for index, weight in taps]
            elif self.sums:
                self._count = entry(table.count, output)
        else:
            window = step.axis.footprint(output)
            self.first, self.last = window.index(0), window.index(step.taps - 1)
            if is_listed and self.sums:
                self._listed = [
                    (window.index(t), w) for t, w in enumerate(window.weights(extent.taps))
                ]
            elif self.sums:
                total = _sum(step.taps, window.raw_weight, float_type())
                self._count, scale = step.taps, normalised(1, total)
                self._tap = lambda tap: (window.index(tap), window.raw_weight(tap) * scale)

    def blend(self, read: Callable[[Quantity], Value], lanes: int) -> Value:
        def term(index: Quantity, weight: Quantity) -> Value:
            product: Value = read(index) * weight
            return product

        if not self.sums:
            return read(self.first)
        if not self._listed:
            type_ = vector_type(lanes, float_type())
            return _sum(self._count, lambda tap: term(*self._tap(tap)), type_)
        first, *others = (term(*tap) for tap in self._listed)
        total: Value = sum(others, first)
        if self._has_empty_rows:
            total = select(equal(self._listed[0][1], 0), 0, total)
        return total


def _sum(count: Quantity, term: Callable[[Quantity], Value], type_: Type) -> Value:
    total = Variable(constant(0, type_))
    with loop(0, count, carrying=[total]) as tap:
        total.value = total.value + term(tap)
    result: Value = total.value
    return result


def blended(
    axes: Sequence[Taps],
    read: Callable[[tuple[Quantity, ...]], Value],
    lanes: int,
    after_each: Callable[[Value], Value] = lambda vector: vector,
    position: tuple[Quantity, ...] = (),
) -> Value:
    """Blends along each axis, the last one first. `read` gets an input's index on each."""
    if not axes:
        return read(position)
    taps, *inner = axes

    def read_inner(index: Quantity) -> Value:
        value = blended(inner, read, lanes, after_each, (*position, index))
        return after_each(value) if inner and inner[0].sums and taps.sums else value

    return taps.blend(read_inner, lanes)
