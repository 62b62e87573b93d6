"""The taps of one output, whether they come from a constant table, a record or the formula."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from mlir_resize.builder.control import Variable, loop
from mlir_resize.builder.tensors import Tensor, entry
from mlir_resize.builder.value import Type, Value, constant, float_type, vector_type
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.resize.layout import AxisLengths
from mlir_resize.targets.cpu.resize.records import Records
from resize_core.quantities import Quantity, equal, minimum, select
from resize_core.steps import Step
from resize_core.tables import Array
from resize_core.windows import normalised

Tap = tuple[Quantity, Quantity]
"""An input and its weight."""


@dataclass(frozen=True)
class Taps:
    """The inputs from `first` to `last`. With neither `listed` nor `tap`, the first is copied."""

    first: Quantity
    last: Quantity
    listed: Sequence[Tap] = ()
    """Few taps are read once, and written out."""
    tap: Callable[[Quantity], Tap] | None = None
    """Many are read one by one, in a loop up to `count`."""
    count: Quantity = 1
    may_be_empty: bool = False

    @property
    def sums(self) -> bool:
        return bool(self.listed or self.tap)

    def blend(self, read: Callable[[Quantity], Value], lanes: int) -> Value:
        def term(tap: Tap) -> Value:
            return read(tap[0]) * tap[1]

        if (each := self.tap) is not None:
            return _sum(self.count, lambda tap: term(each(tap)), vector_type(lanes, float_type()))
        if not self.listed:
            return read(self.first)
        first, *others = map(term, self.listed)
        total = sum(others, first)
        return select(equal(self.listed[0][1], 0), 0, total) if self.may_be_empty else total


def taps_of(extent: AxisLengths, output: Quantity, records: Records | None = None) -> Taps:
    """The taps of one output. Without `records`, a dynamic extent works them out on the spot."""
    step, table = extent.step, extent.table
    if step is None:
        return Taps(output, output)
    first: Quantity
    last: Quantity
    if records:
        record = records[output]
        first, last, weight = record.first, record.last, record.weight
    elif table:
        first, last = entry(table.first, output), entry(table.last, output)
        weight = partial(_weight_in, table.weights.astype(np.float32), output)
    else:
        return _from_formula(step, extent.taps, output)
    if step.is_selection:
        return Taps(first, last)
    if extent.taps > costs.UNROLLED_TAPS:
        count = entry(table.count, output) if table and not records else last - first + 1
        return Taps(first, last, tap=lambda tap: (first + tap, weight(tap)), count=count)
    # A spare tap repeats the last one, so that its zero weight meets no foreign Inf.
    unclamped = ((first + tap, weight(tap)) for tap in range(extent.taps))
    listed = [(minimum(index, last), factor) for index, factor in unclamped]
    return Taps(first, last, listed, may_be_empty=bool(table and table.has_empty_rows))


def _weight_in(weights: Array, output: Quantity, tap: Quantity) -> Value:
    return Tensor.of(weights)[output, tap]


def _from_formula(step: Step, count: int, output: Quantity) -> Taps:
    window = step.axis.footprint(output)
    first, last = window.index(0), window.index(step.taps - 1)
    if step.is_selection:
        return Taps(first, last)
    if count <= costs.UNROLLED_TAPS:
        return Taps(
            first, last, [(window.index(t), w) for t, w in enumerate(window.weights(count))]
        )
    scale = normalised(1, _sum(step.taps, window.raw_weight, float_type()))
    return Taps(
        first, last, (), lambda t: (window.index(t), window.raw_weight(t) * scale), step.taps
    )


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
