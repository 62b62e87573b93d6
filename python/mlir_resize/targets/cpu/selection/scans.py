"""What the selections share: a scan for the few elements that matter, and a heap."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mlir_resize.builder.control import Variable, branch, loop, repeat
from mlir_resize.builder.value import (
    Value,
    coerce,
    constant,
    emit,
    index,
    int_type,
    vector_type,
)
from mlir_resize.builder.vectors import Buffer, bitcast, lane
from mlir_resize.language.functions import negated
from resize_core.quantities import Condition, Quantity, minimum, select

_SCANNED = 32
"""So many elements are tested at once, since most tests find nothing."""


def each_where(
    start: Quantity,
    stop: Quantity,
    test: Callable[[Quantity, int], Value],
    act: Callable[[Value], None],
    carrying: Sequence[Variable] = (),
) -> None:
    """Calls `act` for each place that passes, in order. `test` takes an offset and a lane count."""
    whole = start + (stop - start) // _SCANNED * _SCANNED
    with loop(start, whole, _SCANNED, carrying) as offset:
        left = Variable(emit("llvm.bitcast", [test(offset, _SCANNED)], int_type(_SCANNED)))
        with repeat(lambda: negated(Value.apply("equal", left.value, 0)), [left, *carrying]):
            act(emit("math.cttz", [left.value], left.value.type).to_index() + offset)
            left.value = left.value & (left.value - 1)
    with loop(whole, stop, carrying=carrying) as place:
        branch(lane(test(place, 1), 0), lambda: act(index(place)), carrying=carrying)


@dataclass(frozen=True)
class Heap:
    """A binary heap of i64, in memory of any element type."""

    memory: Buffer
    is_above: Callable[[Value, Value], Condition]

    @property
    def _words(self) -> int:
        return 64 // self.memory.memory.element.width

    def __getitem__(self, place: Quantity) -> Value:
        return lane(bitcast(self.memory.load(place * self._words, self._words), int_type(64)), 0)

    def __setitem__(self, place: Quantity, entry: Value) -> None:
        vector = coerce(entry, vector_type(1, int_type(64)))
        self.memory.store(place * self._words, bitcast(vector, self.memory.memory.element))

    def arrange(self, size: Quantity) -> None:
        with loop(0, size // 2) as number:
            place = size // 2 - 1 - number
            self.sink(self[place], place, size)

    def sink(self, entry: Value, place: Quantity, size: Quantity) -> None:
        """Puts an entry in the place of another, and lets it sink to where it belongs."""
        at, sinks = Variable(index(place)), Variable(constant(1, int_type(1)))
        with repeat(lambda: sinks.value & (2 * at.value + 1 < size), [at, sinks]):
            left = 2 * at.value + 1
            right = minimum(left + 1, size - 1)
            takes_right = self.is_above(second := self[right], first := self[left])
            self[at.value] = child = select(takes_right, second, first)
            sinks.value = coerce(self.is_above(child, entry), int_type(1))
            at.value = select(sinks.value, select(takes_right, right, left), at.value)
        self[at.value] = entry

    def pop(self, size: Quantity) -> Value:
        """Takes the top off a heap of this size."""
        top = self[0]
        self.sink(self[size - 1], 0, size - 1)
        return top
