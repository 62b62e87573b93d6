"""What the column nest needs of an arithmetic, and the f32 one. `fixed_point` has the other."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from mlir_resize.builder.control import Variable, loop
from mlir_resize.builder.value import (
    Type,
    Value,
    constant,
    float_type,
    vector_type,
)
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.resize.arithmetic import Arithmetic, Float
from mlir_resize.targets.cpu.resize.records import Format, TapRecord
from resize_core.quantities import Quantity, certainly, equal, is_int, known

Read = Callable[[Quantity], Value]


def accumulate(
    totals: Sequence[Variable],
    count: Quantity,
    add: Callable[[Quantity], None],
    unroll: int = 1,
) -> None:
    """Calls `add` with each number up to `count`, in a loop unless there are few."""
    whole = 0 if certainly(count <= costs.UNROLLED_TAPS) else count // unroll * unroll
    if not certainly(equal(whole, 0)):
        with loop(0, whole, unroll, carrying=totals) as counter:
            for number in range(unroll):
                add(counter + number)
    if is_int(count):
        for number in range(known(whole), count):
            add(number)
    elif unroll > 1:
        with loop(whole, count, carrying=totals) as counter:
            add(counter)


@dataclass(frozen=True)
class ColumnArithmetic(Arithmetic):
    """A lane of a column has 32 bits, and holds `PIXELS` neighbouring pixels of one channel."""

    PIXELS: ClassVar[int]
    OUTPUTS: ClassVar[int]
    """The finished elements that fit a lane."""
    PREFIX: ClassVar[str] = ""
    """What this arithmetic puts before the form's name."""

    def blend_cost(self, taps: int) -> float:
        return taps * (costs.FLOAT_BLEND if self.element.bits == 32 else costs.CONVERTING_BLEND) + 1

    @property
    def staged_bits(self) -> int:
        return 32

    @property
    @abstractmethod
    def staged(self) -> Type:
        """The element type of a row between the two passes."""

    @property
    @abstractmethod
    def widened(self) -> Type:
        """The type of a column's elements."""

    @property
    @abstractmethod
    def lane(self) -> Type: ...

    @abstractmethod
    def format(self, along_row: bool) -> Format: ...

    @abstractmethod
    def blend_rows(self, record: TapRecord | None, read: Read, lanes: int) -> Value:
        """The pass across rows. With no record it only converts row 0."""

    @abstractmethod
    def column(self, vector: Callable[[int], Value], slot: int, channels: int) -> Value:
        """Makes a column from staged rows, whose transposed 32-bit words `vector` gives."""

    @abstractmethod
    def start(self, record: TapRecord, lanes: int) -> Value: ...

    @abstractmethod
    def multiply_add(self, total: Value, column: Value, word: Value) -> Value: ...

    @abstractmethod
    def finish(self, total: Value, record: TapRecord) -> Value: ...

    @abstractmethod
    def packed(self, columns: Sequence[Value]) -> Value:
        """`OUTPUTS` finished columns in one."""


@dataclass(frozen=True)
class FloatColumns(Float, ColumnArithmetic):
    PIXELS = OUTPUTS = 1

    @property
    def staged(self) -> Type:
        return float_type()

    widened = lane = staged

    def format(self, along_row: bool) -> Format:
        return Format()

    def blend_rows(self, record: TapRecord | None, read: Read, lanes: int) -> Value:
        if record is None:
            return read(0)
        total = Variable(self.start(record, lanes))

        def add(tap: Quantity) -> None:
            row = read(record.input(tap))
            total.value = self.multiply_add(total.value, row, record.word(tap))

        accumulate([total], record.words if record.is_unrolled else record.span, add)
        return total.value

    def column(self, vector: Callable[[int], Value], slot: int, channels: int) -> Value:
        return vector(slot)

    def start(self, record: TapRecord, lanes: int) -> Value:
        # Adding to this changes no number, so LLVM drops the first addition.
        return constant(-0.0, vector_type(lanes, float_type()))

    def multiply_add(self, total: Value, column: Value, word: Value) -> Value:
        return total + column * word.convert("arith.bitcast", float_type())

    def finish(self, total: Value, record: TapRecord) -> Value:
        return total

    def packed(self, columns: Sequence[Value]) -> Value:
        return columns[0]
