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
from mlir_resize.builder.value import Value, coerce, constant, float_type, int_type
from mlir_resize.builder.vectors import Buffer
from mlir_resize.targets.cpu.frame.dispatch import Workgroup, dispatch
from mlir_resize.targets.cpu.resize.layout import MAX_UNROLLED_TAPS
from resize_core.quantities import (
    Condition,
    Quantity,
    cast,
    ceil_div,
    certainly,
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
_OUTPUTS_PER_WORKGROUP = 4096
_FEW_TAPS = 24

USUAL_SHIFT = 14
"""With few taps and no lobes, this serves every output."""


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
        """At run time, weights are summed as floats in the place where they end up."""
        return _HEADER + self.words(step) * (2 if self.most_bits and not step.table else 1)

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
class Record:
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
        return is_int(self.words) and self.words <= MAX_UNROLLED_TAPS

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

    def __getitem__(self, output: Quantity) -> Record:
        at, read = output * self._pitch, self._read
        first, last = read(at).to_index(), read(at + 1).to_index()
        shift = USUAL_SHIFT if certainly(self._is_usual) else read(at + 2)
        return Record(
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
        start = workgroup.number * _OUTPUTS_PER_WORKGROUP
        with loop(start, minimum(start + _OUTPUTS_PER_WORKGROUP, step.axis.out_length)) as output:
            record = Buffer(workgroup.output.memory, output * format_.pitch(step))
            _compute(step, format_, output, record)

    outputs = step.axis.out_length
    size, workgroups = (
        maximum(outputs, 1) * format_.pitch(step),
        ceil_div(outputs, _OUTPUTS_PER_WORKGROUP),
    )
    return dispatch([], (size,), int_type(32), workgroups, step, body)


def _compute(step: Step, format_: Format, output: Quantity, record: Buffer) -> None:
    footprint, real = step.axis.footprint(output), float_type()
    first, count = format_.align(footprint.index(0)), format_.pitch(step) - _HEADER
    record.store_scalar(0, first)
    record.store_scalar(1, footprint.index(step.taps - 1))

    def weight(place: Quantity) -> Value:
        return record.scalar(_HEADER + place).convert("arith.bitcast", real)

    def set_weight(place: Quantity, value: Value) -> None:
        record.store_scalar(_HEADER + place, value.convert("arith.bitcast", int_type(32)))

    total, largest = Variable(constant(0, real)), Variable(constant(0, real))
    with loop(0, count) as place:
        record.store_scalar(_HEADER + place, 0)
    # A clamped border sends several taps to one input.
    with loop(0, step.taps, carrying=[total, largest]) as tap:
        place, raw = footprint.index(tap) - first, coerce(footprint.raw_weight(tap), real)
        set_weight(place, merged := weight(place) + raw)
        total.value, largest.value = total.value + raw, maximum(largest.value, abs(merged))
    factor = normalised(1, total.value) if footprint.normalises else 1
    if not format_.most_bits:
        with loop(0, count) as place:
            set_weight(place, weight(place) * factor)
        return

    shift, scale = format_.scaling(step, largest.value * abs(factor))
    record.store_scalar(2, shift)
    running, given = Variable(constant(0, real)), Variable(constant(0, int_type(32)))

    def next_weight(place: Quantity) -> Value:
        """Running totals are rounded, and not single weights, so that a flat image stays flat."""
        running.value = running.value + weight(place) * (factor * scale)
        before, whole = given.value, cast(floor(running.value + 0.5), int)
        given.value = coerce(whole, int_type(32))
        return given.value - before

    with loop(0, format_.words(step), carrying=[running, given]) as word:
        low, high = next_weight(2 * word), next_weight(2 * word + 1)
        record.store_scalar(_HEADER + word, (low & 0xFFFF) | (high << 16))
