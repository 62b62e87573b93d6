"""The selections for any backend. These are right, and leave speed to the CPU's kernels."""

from dataclasses import replace

from mlir_resize.builder import tensors
from mlir_resize.builder.control import Variable, repeat
from mlir_resize.builder.tensors import Position, Tensor, tabulated
from mlir_resize.builder.value import Value, constant, index, int_type
from mlir_resize.language.keys import entry_of, key_of, place_of
from mlir_resize.torch_ir import bridge, ops
from mlir_resize.torch_ir.tensors import TorchTensor
from resize_core.elements import ELEMENTS, Element
from resize_core.quantities import Quantity, equal, maximum, minimum, select
from resize_core.suppression import Overlap

# These two states of a box are less than any entry.
_GONE, _PICKED = -(2**63), 1 - 2**63


def top(rows: Tensor, element: Element, count: Quantity, largest: bool) -> Tensor:
    """Sorts by 32 bits of the keys at a time, from the lowest on, and keeps equals in order."""
    order = tabulated(rows.shape, int_type(64), lambda _, place: place)
    for shift in range(0, max(element.bits, 32), 32):

        def entry(row: Value, place: Value, order: Tensor = order, shift: int = shift) -> Value:
            key = key_of(rows[row, order[row, place].to_index()], element, largest)
            key = key - 2**31 if element.bits > 32 and not shift else key >> shift
            return entry_of(key.convert("arith.trunci", int_type(32)), place)

        entries = _sorted(tabulated(rows.shape, int_type(64), entry))

        def moved(
            row: Value, place: Value, order: Tensor = order, entries: Tensor = entries
        ) -> Value:
            return order[row, place_of(entries[row, place]).to_index()]

        order = tabulated(rows.shape, int_type(64), moved)
    return tensors.sliced(order, 1, 0, count)


def _sorted(rows: Tensor) -> Tensor:
    x = TorchTensor(bridge.to_torch(rows, "si64")).sorted_downwards()
    return Tensor(bridge.to_builtin(x.value), rows.shape)


def places(mask: Tensor) -> Tensor:
    """Each result searches the running counts for the first that is greater than its number."""
    (length,) = mask.shape
    flags = tensors.mapped(mask, int_type(32), lambda x: x.convert("arith.extui", int_type(32)))
    flags = tensors.inserted(flags, tensors.zeros((length + 1,), int_type(32)), 0, 1)
    sums = TorchTensor(bridge.to_torch(flags, "si32")).apply("cumsum", 0, ops.SCALAR_TYPES["si32"])
    counts = Tensor(bridge.to_builtin(sums.value), flags.shape)

    def search(number: Value) -> Value:
        place = index(0)
        for bit in reversed(range(31)):
            further = minimum(place + 2**bit, length)
            place = select(counts[(further,)].to_index() <= number, further, place)
        return place

    return tabulated((counts[(length,)].to_index(),), int_type(64), search)


def suppress(boxes: Tensor, scores: Tensor, rule: Overlap) -> Tensor:
    """In each turn, every class picks its best box that is left, and drops what that suppresses."""
    classes = scores.shape[1]

    def entry(image: Value, kind: Value, place: Value) -> Quantity:
        own = entry_of(key_of(score := scores[image, kind, place], ELEMENTS["f32"]), place)
        return own if rule.least_score is None else select(score > rule.least_score, own, _GONE)

    def bounds(image: Value, place: Value) -> list[Quantity]:
        return rule.bounds([boxes[image, place, n] for n in range(4)])

    entries = tabulated(scores.shape, int_type(64), entry)
    left, turn, goes_on = (
        Variable(entries.value),
        Variable(index(0)),
        Variable(constant(1, int_type(1))),
    )
    with repeat(lambda: goes_on.value & (turn.value < rule.most), [left, turn, goes_on]):
        best = _greatest(state := replace(entries, value=left.value), 1)

        def surviving(image: Value, kind: Value, place: Value) -> Value:
            own = state[image, kind, place]
            pick = select(own > _PICKED, place_of(best[image, kind]).to_index(), place)
            goes = rule.suppresses(bounds(image, pick), bounds(image, place))
            later = select(equal(pick, place), _PICKED, select(goes, _GONE, own))
            return select(own > _PICKED, later, own)

        left.value = tabulated(scores.shape, int_type(64), surviving).value
        turn.value, goes_on.value = turn.value + 1, _greatest(best, 2)[()] > _PICKED

    def picked(*at: Value) -> Quantity:
        return select(equal(replace(entries, value=left.value)[at], _PICKED), entries[at], _GONE)

    rows = tensors.collapsed(tabulated(scores.shape, int_type(64), picked), [2, 1])
    table = tensors.sliced(_sorted(rows), 1, 0, rule.most)
    flat = tensors.collapsed(table, [2])
    found, most = (
        places(tensors.mapped(flat, int_type(1), lambda x: x > _GONE)),
        maximum(rule.most, 1),
    )

    def column(number: Value, which: Value) -> Value:
        row, kinds = (place := found[(number,)].to_index()) // most, maximum(classes, 1)
        others = select(which < 1, row // kinds, row % kinds)
        return select(which < 2, others, place_of(flat[(place,)]).to_index())

    return tabulated((*found.shape, 3), int_type(64), column)


def _greatest(x: Tensor, axes: int) -> Tensor:
    """The maximum along so many last axes."""

    def body(_: Position, item: Value, best: Value) -> Value:
        return maximum(item, best)

    start = tabulated(x.shape[:-axes], int_type(64), lambda *_: _GONE)
    return tensors.generic(start, [(x, range(len(x.shape)))], body, axes)
