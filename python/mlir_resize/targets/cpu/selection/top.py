"""TopK. A heap holds the best so far with the worst of them on top, which few others beat."""

from dataclasses import dataclass

from mlir_resize.builder.control import branch, loop
from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import (
    Value,
    coerce,
    index,
    int_type,
)
from mlir_resize.builder.vectors import Buffer, lane
from mlir_resize.language.keys import entry_of, key_of, place_of
from mlir_resize.targets.cpu.frame.dispatch import Workgroup, dispatch, threads
from mlir_resize.targets.cpu.frame.tiles import share
from mlir_resize.targets.cpu.selection.scans import Heap, each_where
from resize_core.elements import Element
from resize_core.quantities import Condition, Quantity, minimum


def top(rows: Tensor, element: Element, count: Quantity, largest: bool) -> Tensor:
    def body(workgroup: Workgroup, given: tuple[Quantity, ...]) -> None:
        workgroups, height, length, count = given
        with loop(*share(workgroup.number, workgroups, height * minimum(count, 1))) as row:
            source, target = workgroup.inputs[0].at(row * length), workgroup.output.at(row * count)
            _of_a_row(_Keys(source, element, largest), length, target, count)

    workgroups = threads()
    given = workgroups, *rows.shape, count
    return dispatch([rows], (rows.shape[0], count), int_type(64), workgroups, given, body)


@dataclass(frozen=True)
class _Keys:
    """An entry of the heap is a key with its place. A key of 64 bits is looked up by its place."""

    row: Buffer
    element: Element
    largest: bool

    def load(self, offset: Quantity, lanes: int) -> Value:
        return key_of(self.row.load(offset, lanes), self.element, self.largest)

    def entry(self, place: Value) -> Value:
        if self.element.bits > 32:
            return coerce(place, int_type(64))
        return entry_of(lane(self.load(place, 1), 0), place)

    def key(self, entry: Value) -> Value:
        if self.element.bits > 32:
            return lane(self.load(entry.to_index(), 1), 0)
        return (entry >> 32).convert("arith.trunci", int_type(32))

    def is_worse(self, a: Value, b: Value) -> Condition:
        if self.element.bits <= 32:
            return a < b
        first, second = self.key(a), self.key(b)
        return (first < second) | ((first <= second) & (a > b))


def _of_a_row(keys: _Keys, length: Quantity, target: Buffer, count: Quantity) -> None:
    heap = Heap(target, keys.is_worse)
    with loop(0, count) as place:
        heap[place] = keys.entry(index(place))
    heap.arrange(count)

    def offer(place: Value) -> None:
        entry = keys.entry(place)
        branch(keys.is_worse(heap[0], entry), lambda: heap.sink(entry, 0, count))

    each_where(count, length, lambda at, lanes: keys.load(at, lanes) > keys.key(heap[0]), offer)
    with loop(0, count) as number:
        worst = heap.pop(count - number)
        heap[count - number - 1] = worst if keys.element.bits > 32 else place_of(worst)
