"""Non-maximum suppression. The boxes of a class that pass the threshold go onto a heap.

Each that comes off it is held against all that have been kept, a vector of those at a time.
"""

from mlir_resize.builder.control import Variable, loop, repeat
from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import (
    Value,
    coerce,
    constant,
    index,
    int_type,
    vector_type,
)
from mlir_resize.builder.vectors import Buffer, filled, reduced
from mlir_resize.language.functions import negated
from mlir_resize.language.keys import entry_of, key_of, place_of
from mlir_resize.targets.cpu.frame.dispatch import Workgroup, dispatch, threads
from mlir_resize.targets.cpu.frame.tiles import share
from mlir_resize.targets.cpu.selection.scans import Heap, each_where
from resize_core.elements import ELEMENTS
from resize_core.quantities import Quantity, select
from resize_core.suppression import Overlap

_LANES, _BOUNDS = 8, 5


def suppress(boxes: Tensor, scores: Tensor, rule: Overlap) -> Tensor:
    """A table first gets, for each class of each image, the number of its picks and then those."""
    (batch, classes, length), workgroups = scores.shape, threads()
    rows, pitch = batch * classes, rule.most + 1

    def pick(workgroup: Workgroup, given: tuple[tuple[Quantity, ...], Overlap]) -> None:
        (workgroups, rows, classes, length), rule = given
        assert workgroup.scratch is not None
        room = workgroup.scratch.at(workgroup.number * _room(length, rule.most))
        with loop(*share(workgroup.number, workgroups, rows)) as row:
            own = workgroup.inputs[0].at(row // classes * length * 4)
            target = workgroup.output.at(row * (rule.most + 1))
            _of_a_class(own, workgroup.inputs[1].at(row * length), length, rule, room, target)

    def count(workgroup: Workgroup, given: tuple[Quantity, Quantity]) -> None:
        total = Variable(constant(0, int_type(32)))
        with loop(0, given[0], carrying=[total]) as row:
            total.value += workgroup.inputs[0].scalar(row * given[1])
        workgroup.output.store_scalar(0, total.value)

    def write(workgroup: Workgroup, given: tuple[Quantity, ...]) -> None:
        (rows, pitch, classes), done = given, Variable(index(0))
        with loop(0, rows, carrying=[done]) as row:
            own = workgroup.inputs[0].at(row * pitch)
            with loop(0, count := own.scalar(0).to_index()) as number:
                found = row // classes, row % classes, own.scalar(number + 1).to_index()
                for column, each in enumerate(found):
                    workgroup.output.store_scalar((done.value + number) * 3 + column, each)
            done.value += count

    given, scratch = (
        ((workgroups, rows, classes, length), rule),
        workgroups * _room(length, rule.most),
    )
    table = dispatch(
        [boxes, scores], (rows, pitch), int_type(32), workgroups, given, pick, None, scratch
    )
    total = dispatch([table], (1,), int_type(32), 1, (rows, pitch), count)[(0,)].to_index()
    return dispatch([table], (total, 3), int_type(64), 1, (rows, pitch, classes), write)


def _room(length: Quantity, most: Quantity) -> Quantity:
    return 2 * length + _BOUNDS * (most + _LANES)


def _of_a_class(
    boxes: Buffer, scores: Buffer, length: Quantity, rule: Overlap, room: Buffer, target: Buffer
) -> None:
    heap, size, found = Heap(room, lambda a, b: a > b), Variable(index(0)), Variable(index(0))
    kept = [room.at(2 * length + n * (rule.most + _LANES)) for n in range(_BOUNDS)]

    def enter(place: Value) -> None:
        heap[size.value] = entry_of(key_of(scores.scalar(place), ELEMENTS["f32"]), place)
        size.value += 1

    if (least := rule.least_score) is None:
        with loop(0, length, carrying=[size]) as place:
            enter(index(place))
    else:
        each_where(0, length, lambda at, lanes: scores.load(at, lanes) > least, enter, [size])
    heap.arrange(size.value)
    with repeat(lambda: (size.value > 0) & (found.value < rule.most), [size, found]):
        place = place_of(heap.pop(size.value)).to_index()
        bounds = rule.bounds([boxes.scalar(place * 4 + n) for n in range(4)])
        at, stays = Variable(index(0)), Variable(constant(1, int_type(1)))
        # The lanes past the last box that is kept hold empty boxes, which suppress nothing.
        for each in kept:
            each.store(found.value, filled(0, _LANES))
        with repeat(lambda: stays.value & (at.value < found.value), [at, stays]):
            goes = rule.suppresses([each.load(at.value, _LANES) for each in kept], bounds)
            stays.value = negated(reduced("or", coerce(goes, vector_type(_LANES, int_type(1)))))
            at.value += _LANES
        # A box that goes is written too, and the next takes its place.
        for each, bound in zip(kept, bounds, strict=True):
            each.store_scalar(found.value, bound)
        target.store_scalar(found.value + 1, place)
        size.value, found.value = size.value - 1, found.value + select(stays.value, 1, 0)
    target.store_scalar(0, found.value)
