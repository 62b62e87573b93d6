"""Blends whole rows: the axes other than the innermost, applied with contiguous loads."""

from collections.abc import Callable, Sequence

import numpy as np

from mlir_resize.builder.control import Variable, loop
from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import Value, constant, scalar_type, vector_type
from mlir_resize.targets.cpu.layout import Extent
from resize_core.arithmetic import Quantity, equal, select
from resize_core.tables import Array
from resize_core.windows import Window

MAX_UNROLLED_TAPS = 6


def entry(array: Array, *position: Quantity) -> Quantity:
    """Looks up a constant table of whole numbers."""
    if all(isinstance(each, int) for each in position):
        return int(array[position])
    return Tensor.of(array.astype(np.int32))[position].to_index()


class Taps:
    """The inputs, from `first` to `last`, that one output of an extent reads."""

    def __init__(self, extent: Extent, output: Quantity) -> None:
        step = extent.step
        self._output, self._table = output, step.table if step else None
        self._indices: Sequence[Quantity] = [output]
        self._weights: Sequence[Quantity] = []
        if step and step.table:
            taps = range(step.taps) if step.taps <= MAX_UNROLLED_TAPS else (0, step.taps - 1)
            self._indices = [entry(step.table.indices[:, tap], output) for tap in taps]
            if not step.is_selection and step.taps <= MAX_UNROLLED_TAPS:
                self._weights = [self._weight(tap) for tap in taps]
        elif step:
            window = Window(step.axis, output)
            self._indices = [window.index(tap) for tap in range(step.taps)]
            self._weights = [] if step.is_selection else window.weights(step.taps)
        self.first, self.last = self._indices[0], self._indices[-1]
        self.sums = bool(step and not step.is_selection)

    def blend(self, read: Callable[[Quantity], Value], lanes: int) -> Value:
        if not self.sums:
            return read(self.first)
        if not self._weights:
            return self._blend_in_a_loop(read, lanes)
        terms = [read(i) * weight for i, weight in zip(self._indices, self._weights, strict=True)]
        total: Value = sum(terms[1:], terms[0])
        if self._table and self._table.has_empty_rows:
            total = select(equal(self._weights[0], 0), 0, total)
        return total

    def _blend_in_a_loop(self, read: Callable[[Quantity], Value], lanes: int) -> Value:
        assert self._table is not None
        total: Variable = Variable(constant(0, vector_type(lanes, scalar_type("f32"))))
        with loop(0, entry(self._table.count, self._output), carrying=[total]) as tap:
            total.value = total.value + read(self.first + tap) * self._weight(tap)
        return total.value

    def _weight(self, tap: Quantity) -> Value:
        assert self._table is not None
        return Tensor.of(self._table.weights.astype(np.float32))[self._output, tap]


def blended(
    axes: Sequence[tuple[Taps, Quantity]],
    read: Callable[[Quantity], Value],
    lanes: int,
    after_each: Callable[[Value], Value],
    offset: Quantity = 0,
) -> Value:
    """Blends along each axis, given with its stride, the last one first."""
    if not axes:
        return read(offset)
    (taps, stride), *inner = axes

    def read_inner(index: Quantity) -> Value:
        value = blended(inner, read, lanes, after_each, offset + index * stride)
        return after_each(value) if inner and inner[0][0].sums and taps.sums else value

    return taps.blend(read_inner, lanes)
