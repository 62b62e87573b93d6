"""8-bit data in integers from load to store: 16-bit weights, two taps at a time, 32-bit sums.

    output = (Σ_t input_t · round(weight_t · 2^shift) + 2^(shift − 1)) >> shift

Between two passes a row keeps `FRACTION_BITS` bits after the point, so it is rounded only once.
No op is special to a CPU. Each is written in the shape from which LLVM makes the instruction meant.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

from mlir_resize.builder.control import Variable, branch
from mlir_resize.builder.value import Type, Value, coerce, constant, int_type, vector_type
from mlir_resize.builder.vectors import bitcast, from_lanes, part, shuffle
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.cpu.resize.columns.arithmetic import ColumnArithmetic, Read, accumulate
from mlir_resize.targets.cpu.resize.records import USUAL_SHIFT, Format, TapRecord
from resize_core.quantities import Quantity, clamp, minimum

# `_blend_in_16_bits` multiplies byte · 2^8 by weight · 2^14 and keeps the upper 16 bits of the
# product. That leaves this many bits after the point, so every blend keeps as many.
FRACTION_BITS = USUAL_SHIFT - 8


@dataclass(frozen=True)
class FixedPoint(ColumnArithmetic):
    machine: Machine
    has_two_passes: bool
    saturates: bool

    PIXELS, OUTPUTS, PREFIX = 2, 4, "fixed-point "

    def blend_cost(self, taps: int) -> float:
        return taps * (costs.SATURATING_BLEND if self.saturates else costs.FIXED_BLEND) + 0.5

    @property
    def working(self) -> Type:
        return self.stored

    @property
    def working_bits(self) -> int:
        return 8

    @property
    def staged_bits(self) -> int:
        return 16 if self.has_two_passes else 8

    @property
    def staged(self) -> Type:
        return int_type(self.staged_bits)

    @property
    def widened(self) -> Type:
        return int_type(16)

    @property
    def lane(self) -> Type:
        return int_type(32)

    @property
    def _fraction_bits(self) -> int:
        return FRACTION_BITS * self.has_two_passes

    def decode(self, vector: Value) -> Value:
        return vector

    def encode(self, vector: Value) -> Value:
        return vector

    def format(self, along_row: bool) -> Format:
        # An input's 8 bits and its fraction, times a row of weights with its lobes, fit 31 bits.
        return Format(21 - self._fraction_bits * along_row, starts_even=along_row)

    def blend_rows(self, record: TapRecord | None, read: Read, lanes: int) -> Value:
        if record is None:
            return read(0)
        is_x86 = self.machine.multiplies_pairs and lanes % 16 == 0
        may_be_short = is_x86 and self.element.kind == "unsigned" and not self.saturates
        row = Variable(constant(0, vector_type(lanes, self.staged)))

        def by(method: Callable[[TapRecord, Read, int], Value]) -> Callable[[], None]:
            return lambda: setattr(row, "value", method(record, read, lanes))

        exact = self._blend_in_place if is_x86 else self._blend_widened
        branch(may_be_short and record.is_usual, by(self._blend_in_16_bits), by(exact), [row])
        return row.value

    def _each_pair(
        self,
        record: TapRecord,
        read: Read,
        totals: Sequence[Variable],
        add: Callable[[Value, Value, Value], None],
    ) -> None:
        def add_word(word: Quantity) -> None:
            upper = record.input(2 * word)
            add(read(upper), read(minimum(upper + 1, record.last)), record.word(word))

        count = record.words if record.is_unrolled else (record.last - record.first) // 2 + 1
        accumulate(totals, count, add_word)

    def _blend_in_16_bits(self, record: TapRecord, read: Read, lanes: int) -> Value:
        """A blend for few taps and no lobes, in which each product loses under 1/64 of a level.

        Two bytes are one 16-bit number, odd · 256 + even. Its sum is that of the odd bytes, once
        1/256 of the sum of the even ones is taken off.
        """
        type_ = vector_type(lanes // 2, self.widened)
        # Products are truncated, by half a unit each on average.
        bias = coerce(coerce(record.span // 2, self.widened), type_)
        even, both = totals = Variable(bias), Variable(bias)

        def add(upper: Value, lower: Value, word: Value) -> None:
            pair = bitcast(from_lanes([word]), self.widened)
            for number, row in enumerate((upper, lower)):
                words, factor = (
                    bitcast(row, self.widened),
                    shuffle(pair, pair, [number] * (lanes // 2)),
                )
                even.value += _high_product(words << 8, factor)
                both.value += _high_product(words, factor)

        self._each_pair(record, read, totals, add)
        halves = even.value, both.value - (even.value >> 8)
        if self.has_two_passes:
            return shuffle(*halves, [n // 2 + n % 2 * lanes // 2 for n in range(lanes)])
        low, high = ((each + 2 ** (FRACTION_BITS - 1)) >> FRACTION_BITS for each in halves)
        return bitcast(low | (high << 8), self.stored)

    def _blend_widened(self, record: TapRecord, read: Read, lanes: int) -> Value:
        shift = record.shift - self._fraction_bits
        total = Variable(self._half_unit(shift, lanes))

        def add(upper: Value, lower: Value, word: Value) -> None:
            pairs = self._widen(self._paired(upper, lower, range(lanes), range(lanes)))
            total.value = self.multiply_add(total.value, pairs, word)

        self._each_pair(record, read, [total], add)
        return self._between_passes(total.value >> shift).convert("arith.trunci", self.staged)

    def _blend_in_place(self, record: TapRecord, read: Read, lanes: int) -> Value:
        """Nothing leaves its 128 bits: of 16 bytes, the first 8 and the last 8 go even and odd."""
        shift = record.shift - self._fraction_bits
        totals = [Variable(self._half_unit(shift, lanes // 4)) for _ in range(4)]

        def add(upper: Value, lower: Value, word: Value) -> None:
            upper, lower = bitcast(upper, self.widened), bitcast(lower, self.widened)
            for half in (0, 1):
                places = [n for n in range(lanes // 2) if n % 8 // 4 == half]
                words = self._paired(upper, lower, places, places)
                if self.element.kind == "signed":
                    groups = (words << 8) >> 8, words >> 8
                else:
                    groups = words & 0xFF, (words >> 8) & 0xFF
                for total, pairs in zip(totals[2 * half :], groups, strict=False):
                    total.value = self.multiply_add(total.value, pairs, word)

        self._each_pair(record, read, totals, add)
        sums = [self._between_passes(total.value >> shift) for total in totals]
        low, high = (
            bitcast((even & 0xFFFF) | (odd << 16), self.widened)
            for even, odd in (sums[:2], sums[2:])
        )
        order = [n // 16 * 8 + n % 8 + n % 16 // 8 * (lanes // 2) for n in range(lanes)]
        return shuffle(low, high, order).convert("arith.trunci", self.staged)

    def column(self, vector: Callable[[int], Value], slot: int, channels: int) -> Value:
        per_lane, left = 32 // self.staged_bits, slot // channels * 2 * channels + slot % channels
        (first, i), (second, j) = divmod(left, per_lane), divmod(left + channels, per_lane)
        a, b = vector(first), vector(second)
        if self.machine.multiplies_pairs and self.staged_bits == 8:
            words = bitcast(_byte(a, i, 0) | _byte(b, j, 2), self.widened)
            return (words << 8) >> 8 if self.element.kind == "signed" else words
        places = (range(n, per_lane * a.type.shape[0], per_lane) for n in (i, j))
        return self._widen(self._paired(bitcast(a, self.staged), bitcast(b, self.staged), *places))

    def start(self, record: TapRecord, lanes: int) -> Value:
        return self._half_unit(record.shift + self._fraction_bits, lanes)

    def multiply_add(self, total: Value, column: Value, word: Value) -> Value:
        lanes = total.type.shape[0]
        if not (self.machine.multiplies_pairs and lanes > 1):
            for half, weight in enumerate(((word << 16) >> 16, word >> 16)):
                inputs = part(column, half * lanes, lanes)
                total += inputs.convert("arith.extsi", self.lane) * weight
            return total
        pair = bitcast(from_lanes([word]), self.widened)
        weights = shuffle(pair, pair, [0, 1] * lanes).convert("arith.extsi", self.lane)
        products = column.convert("arith.extsi", self.lane) * weights
        even, odd = (shuffle(products, products, range(n, 2 * lanes, 2)) for n in (0, 1))
        return total + (even + odd)

    def finish(self, total: Value, record: TapRecord) -> Value:
        return self._saturated(total >> (record.shift + self._fraction_bits))

    def packed(self, columns: Sequence[Value]) -> Value:
        if self.element.kind == "signed":
            columns = [column & 0xFF for column in columns]
        return reduce(or_, (column << 8 * place for place, column in enumerate(columns)))

    def _paired(self, a: Value, b: Value, from_a: Sequence[int], from_b: Sequence[int]) -> Value:
        """Pairs are side by side for x86's pmaddwd, and in two halves for NEON's smlal."""
        from_b = [a.type.shape[0] + n for n in from_b]
        if self.machine.multiplies_pairs:
            return shuffle(a, b, [n for pair in zip(from_a, from_b, strict=True) for n in pair])
        return shuffle(a, b, [*from_a, *from_b])

    def _widen(self, vector: Value) -> Value:
        extend = "arith.extsi" if self.element.kind == "signed" else "arith.extui"
        return vector.convert(extend, self.widened)

    def _half_unit(self, shift: Value | int, lanes: int) -> Value:
        unit = 1 << (shift - 1)
        return coerce(unit, vector_type(lanes, self.lane))

    def _between_passes(self, vector: Value) -> Value:
        return vector if self.has_two_passes else self._saturated(vector)

    def _saturated(self, vector: Value) -> Value:
        return clamp(vector, *self.element.range) if self.saturates else vector


def _byte(vector: Value, source: int, target: int) -> Value:
    """One byte of each lane, alone and in another place."""
    distance = 8 * (target - source)
    return (vector << distance if distance > 0 else vector >> -distance) & (0xFF << 8 * target)


def _high_product(a: Value, b: Value) -> Value:
    """The upper 16 bits of unsigned products: x86's pmulhuw."""
    product = a.convert("arith.extui", int_type(32)) * b.convert("arith.extui", int_type(32))
    return (product >> 16).convert("arith.trunci", int_type(16))
