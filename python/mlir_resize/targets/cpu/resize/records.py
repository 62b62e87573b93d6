"""A tap table as records of 32-bit words: first input, last input, shift, and then the weights.

A static axis has them as a constant. A dynamic one gets them from a small dispatch of its own, once
per call. The kernel reads both alike.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlir_resize.builder.control import Variable, loop
from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import (
    Value,
    coerce,
    constant,
    float_type,
    int_type,
    vector_constant,
)
from mlir_resize.builder.vectors import Buffer, bitcast, filled, reduced, shuffle
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.frame.dispatch import Workgroup, dispatch
from resize_core.quantities import (
    Condition,
    Quantity,
    cast,
    ceil_div,
    certainly,
    equal,
    floor,
    is_int,
    maximum,
    minimum,
    select,
)
from resize_core.steps import StaticStep, Step
from resize_core.tables import Array
from resize_core.windows import normalised

_HEADER = 3
_LANES = 8
_FEW_TAPS = 24

USUAL_SHIFT = 14
"""The shift of the weights that serves every output, where there are few taps and no lobes."""


@dataclass(frozen=True)
class Format:
    """A word is one f32 weight or, with `most_bits`, two 16-bit weights in units of 2^-shift."""

    most_bits: int = 0
    starts_even: bool = False
    """`first` is rounded down to an even input, for a kernel that holds its inputs in pairs."""

    def align(self, first: Quantity) -> Any:
        return first // 2 * 2 if self.starts_even else first

    def words(self, step: Step) -> Any:
        if not self.most_bits:
            return step.taps
        if step.table:
            return max(int((step.table.last - self.align(step.table.first)).max()) // 2 + 1, 1)
        return ceil_div(step.taps + self.starts_even, 2)

    def pitch(self, step: Step) -> Any:
        """The words from one record to the next. Run-time weights fill whole vectors."""
        unit = 1 if step.table else _LANES // 2 if self.most_bits else _LANES
        return _HEADER + ceil_div(self.words(step), unit) * unit

    def scaling(self, step: Step, largest: Quantity) -> tuple[Any, Any]:
        """The greatest shift at which the `largest` weight fits 16 bits, and 2 to that power."""
        usual = USUAL_SHIFT, np.float32(2**USUAL_SHIFT)
        if certainly(is_usual := _is_usual(step)):
            return usual
        shift: Quantity = 0
        scale: Quantity = np.float32(1)
        for bits in (16, 8, 4, 2, 1):
            fits = (largest * scale * 2**bits < 32766) & (shift + bits <= self.most_bits)
            shift, scale = select(fits, shift + bits, shift), select(fits, scale * 2**bits, scale)
        return select(is_usual, usual[0], shift), select(is_usual, usual[1], scale)


def _is_usual(step: Step) -> Condition:
    return not step.sampling.window.overshoots and step.taps <= _FEW_TAPS


@dataclass(frozen=True)
class TapRecord:
    first: Value
    last: Value
    shift: Value | int
    is_usual: Condition
    """Whether the whole table has the usual shift."""
    words: Quantity
    word: Callable[[Quantity], Value]

    @property
    def span(self) -> Quantity:
        return self.last - self.first + 1

    @property
    def is_unrolled(self) -> bool:
        """Whether the words are so few that all are written out, the spare ones too."""
        return is_int(self.words) and self.words <= costs.UNROLLED_TAPS

    def input(self, tap: Quantity) -> Quantity:
        """A spare tap repeats the last one, so that its zero weight meets no foreign Inf."""
        return minimum(self.first + tap, self.last) if self.is_unrolled else self.first + tap

    def weight(self, tap: Quantity) -> Value:
        """Where the words are floats."""
        return self.word(tap).convert("arith.bitcast", float_type())


class Records:
    """Reads one axis's table inside a kernel."""

    def __init__(self, step: Step, format_: Format, buffer: Buffer | None) -> None:
        self._pitch, self.words = format_.pitch(step), format_.words(step)
        self._is_usual = _is_usual(step)
        if step.table:
            table = Tensor.of(_constant(step, format_).ravel())
            self._read: Callable[[Quantity], Value] = lambda at: table[[at]]
        elif buffer:
            self._read = buffer.scalar

    def __getitem__(self, output: Quantity) -> TapRecord:
        at, read = output * self._pitch, self._read
        first, last = read(at).to_index(), read(at + 1).to_index()
        shift = USUAL_SHIFT if certainly(self._is_usual) else read(at + 2)
        return TapRecord(
            first, last, shift, self._is_usual, self.words, lambda word: read(at + _HEADER + word)
        )


def _constant(step: StaticStep, format_: Format) -> Array:
    table, first = step.table, format_.align(step.table.first)
    records = np.zeros((table.out_length, format_.pitch(step)), np.int32)
    records[:, 0], records[:, 1] = first, table.last
    if not format_.most_bits:
        records[:, _HEADER:] = table.weights.astype(np.float32).view(np.int32)
        return records
    weights = np.zeros((table.out_length, 2 * format_.words(step) + 2))
    places = (table.first - first)[:, None] + np.arange(table.taps)
    np.put_along_axis(weights, places, table.weights, axis=1)
    records[:, 2], scale = format_.scaling(step, np.abs(weights).max(axis=1))
    totals = np.floor(weights[:, :-2].cumsum(axis=1) * np.reshape(scale, (-1, 1)) + 0.5)
    records[:, _HEADER:] = np.diff(totals, axis=1, prepend=0).astype("<i2").view("<i4")
    return records


def computed(step: Step, format_: Format) -> Tensor:
    """The records of a dynamic axis, whose run-time values have been resolved."""

    def body(workgroup: Workgroup, step: Step) -> None:
        start = workgroup.number * costs.RECORDS_PER_WORKGROUP
        with loop(
            start, minimum(start + costs.RECORDS_PER_WORKGROUP, step.axis.out_length)
        ) as output:
            record = Buffer(workgroup.output.memory, output * format_.pitch(step))
            _compute(step, format_, output, record)

    outputs = step.axis.out_length
    size, workgroups = (
        maximum(outputs, 1) * format_.pitch(step),
        ceil_div(outputs, costs.RECORDS_PER_WORKGROUP),
    )
    return dispatch([], (size,), int_type(32), workgroups, step, body)


def _compute(step: Step, format_: Format, output: Quantity, record: Buffer) -> None:
    footprint = step.axis.footprint(output)
    low, high = footprint.index(0), footprint.index(step.taps - 1)
    first, lanes = format_.align(low), vector_constant(np.arange(_LANES), int_type(32))
    record.store_scalar(0, first)
    record.store_scalar(1, high)

    # A clamped border sends several taps to one input. Each input between those two has one tap.
    zeros = filled(0, _LANES)
    total, at_low, at_high, largest = sums = [Variable(zeros) for _ in range(4)]
    on_low = Variable(constant(0, lanes.type))
    with loop(0, step.taps, _LANES, carrying=[*sums, on_low]) as start:
        tap = lanes + start
        raw = select(tap < step.taps, coerce(footprint.raw_weight(tap), zeros.type), 0)
        is_low, is_high = (equal(footprint.index(tap), each) for each in (low, high))
        total.value += raw
        at_low.value += select(is_low, raw, 0)
        at_high.value += select(is_high, raw, 0)
        on_low.value = select(is_low, tap, on_low.value)
        largest.value = maximum(largest.value, abs(raw))
    ends = [reduced("add", each.value) for each in (at_low, at_high)]
    first_tap = reduced("maxsi", on_low.value).to_index() + (first - low)
    factor = normalised(1, reduced("add", total.value)) if footprint.normalises else 1

    def weights(start: Quantity) -> Value:
        place = lanes + start
        raw = coerce(footprint.raw_weight(place + first_tap), zeros.type)
        for index, end in zip((low, high), ends, strict=True):
            raw = select(equal(place, index - first), end, raw)
        is_inside: Value = (place >= low - first) & (place <= high - first)
        return select(is_inside, raw * factor, 0)

    if format_.most_bits:
        most = maximum(reduced("maximumf", largest.value), maximum(*map(abs, ends)))
        _store_pairs(step, format_, weights, most * abs(factor), record)
    else:
        with loop(0, step.taps, _LANES) as start:
            record.store(_HEADER + start, bitcast(weights(start), int_type(32)))


def _store_pairs(
    step: Step,
    format_: Format,
    weights: Callable[[Quantity], Value],
    largest: Quantity,
    record: Buffer,
) -> None:
    """Running totals are rounded, and not single weights, so that a flat image stays flat."""
    shift, scale = format_.scaling(step, largest)
    record.store_scalar(2, shift)
    zeros = filled(0, _LANES)
    totals = Variable(zeros)

    def moved(before: Value, vector: Value, by: int) -> Value:
        return shuffle(before, vector, range(_LANES - by, 2 * _LANES - by))

    with loop(0, 2 * format_.words(step), _LANES, carrying=[totals]) as start:
        running, before = weights(start) * scale, totals.value
        for by in (1, 2, 4):
            running += moved(zeros, running, by)
        totals.value = running + shuffle(before, before, [_LANES - 1] * _LANES)
        earlier, now = (cast(floor(each + 0.5), int) for each in (before, totals.value))
        halves = (now - moved(earlier, now, 1)).convert("arith.trunci", int_type(16))
        record.store(_HEADER + start // 2, bitcast(halves, int_type(32)))
